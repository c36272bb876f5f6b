"""The agents at work. They run in processes of their own, so that one that hangs or crashes can be ended."""

from __future__ import annotations

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from garden_gym import AgentError, InputError, Turn
from garden_gym._core import Caller, ValueIds
from garden_gym._support import MissingExtraError, StrPath
from garden_gym.agents import Optimal

from .._shop import Shop
from .visit import Visit, new_dialogue

_PROCESSES = 4
"""For each agent, at most. All but the first start only when a move has waited for a second."""
_SECONDS_TO_START = 600


class Move(NamedTuple):
    """An agent's action or, if that is None, its `failure`."""

    action: int | None = None
    courteous: bool = False
    confidence: float | None = None
    failure: str = ""


def decide(caller: Caller, shop: Shop, seed: int, opening: ValueIds, turns: tuple[Turn, ...]) -> Move:
    """The agent's next move. One that is not pure is first taken through the dialogue again."""
    dialogue = new_dialogue(shop, opening, turns)
    views = dialogue.views()
    try:
        caller.notify("seed", seed)
        caller.notify("reset")
        for view in views[-1:] if caller.pure else views:
            action = caller.act(view, lambda _: dialogue)
        offers = action in shop.catalog.actions.recommendations
        return Move(action, caller.courteous, caller.confidence(view, lambda _: dialogue) if offers else None)
    except AgentError as error:
        return Move(failure=error.problem)


class Staff:
    """Starts the agents, whose files are named from `folder`, and gives each move `seconds`."""

    def __init__(self, shop: Shop, agents: Sequence[str], seconds: float, folder: StrPath = ".") -> None:
        self._shop, self._seconds, self._folder = shop, seconds, os.path.abspath(folder)
        self._threads = {agent: ThreadPoolExecutor(_PROCESSES) for agent in agents}
        self._idle = {agent: queue.LifoQueue[_Worker]() for agent in agents}
        self._workers: set[_Worker] = set()
        self._pending: set[tuple[int, int]] = set()
        self._lock, self._closed = threading.Lock(), False
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # They inherit it, so Ctrl-C is quiet at once.
        try:
            started = [(agent, self._start(agent)) for agent in agents]
        finally:
            signal.signal(signal.SIGINT, usual)
        try:
            for agent, worker in started:
                worker.hear(_SECONDS_TO_START)
                self._idle[agent].put(worker)
        except BaseException:
            self.close()
            raise

    def ask(self, visit: Visit, keep: Callable[[Move], None]) -> Future[None] | None:
        """Have the visit's agent move, and hand that to `keep`. None if it has been asked already."""
        with self._lock:
            if (visit.id, visit.step) in self._pending:
                return None
            self._pending.add((visit.id, visit.step))

        def work() -> None:
            try:
                move = self._move(visit)
                if not self._closed:  # Being stopped is no failure: it is asked again after the restart.
                    keep(move)
            finally:
                self._pending.remove((visit.id, visit.step))

        return self._threads[visit.agent].submit(work)

    def close(self) -> None:
        """End all the processes."""
        self._closed = True
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers):
            worker.end()

    def _start(self, agent: str) -> _Worker:
        self._workers.add(worker := _Worker(self._shop, agent, self._folder))
        if self._closed:
            worker.end()
        return worker

    def _move(self, visit: Visit) -> Move:
        try:
            try:
                worker = self._idle[visit.agent].get(timeout=1)
            except queue.Empty:
                worker = self._start(visit.agent)
                worker.hear(_SECONDS_TO_START)
            said = visit.dialogue
            move: Move = worker.hear(self._seconds, visit.seed, said.opening_ids, said.turns)
        except (InputError, MissingExtraError) as error:
            self._workers -= {worker for worker in list(self._workers) if worker.ended}
            return Move(failure=str(error).removeprefix(f"agent {visit.agent!r} "))
        self._idle[visit.agent].put(worker)
        return move


class _Worker:
    def __init__(self, shop: Shop, agent: str, folder: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, shop, agent, folder), daemon=True)
        self._agent, self.ended = agent, False
        self._process.start()
        theirs.close()

    def hear(self, seconds: float, *question: object) -> Any:
        """Its answer or, with no question, word that it is ready. Anything else ends it, and is raised."""
        try:
            if question:
                self._pipe.send(question)
            late = InputError(f"agent {self._agent!r} took more than {seconds:g} s")
            answer = self._pipe.recv() if self._pipe.poll(seconds) else late
        except (EOFError, OSError):
            answer = InputError(f"agent {self._agent!r} crashed")
        if isinstance(answer, Exception):
            self.end()
            raise answer
        return answer

    def end(self) -> None:
        self.ended = True
        self._process.kill()
        self._process.join()


def _work(pipe: Connection, shop: Shop, agent: str, folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    os.chdir(folder)
    try:
        caller = Caller(shop.policy(agent), agent)
        if isinstance(caller.policy, Optimal):
            decide(caller, shop, 0, (), ())  # It solves the shop now, and not while somebody waits.
    except (InputError, MissingExtraError) as error:
        return pipe.send(error)
    with suppress(EOFError, OSError):
        pipe.send(None)
        while True:
            pipe.send(decide(caller, shop, *pipe.recv()))


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
