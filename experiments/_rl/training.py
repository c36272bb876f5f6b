"""Training a baseline, with a learning curve of exact regret and checkpoints."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gymnasium.vector import VectorEnv

from garden_gym import GardenShopVectorEnv, InputError
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, shared_solver
from garden_gym._support import StrPath, check_count, require

from .._evaluate import Progress, no_progress
from .._output import check_output, save_plot
from .._salvage import Interrupted
from .._shop import Shop
from .curves import plot_curve
from .measuring import measure
from .runs import FILES, LOGS, PLOT, TrainingRun, read_checkpoint, save, stored_rules
from .settings import DEFAULT_ALGO, Settings, changed, recipe

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

CHECKPOINTS = 20


def make_sb3_env(
    n_envs: int,
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    wrappers: Sequence[Callable[[VectorEnv[Any, Any, Any]], VectorEnv[Any, Any, Any]]] = (),
) -> VecEnv:
    """The batched environment as a Stable-Baselines3 `VecEnv`, inside any vector `wrappers`."""
    require("stable_baselines3", "rl")
    from .vec_env import ShopVecEnv

    envs: VectorEnv[Any, Any, Any] = GardenShopVectorEnv(
        n_envs, catalog, population, max_turns=max_turns, rules=rules, autoreset_mode="SameStep"
    )
    for wrapper in wrappers:
        envs = wrapper(envs)
    return ShopVecEnv(envs)


def train(
    out: StrPath,
    *,
    algo: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    tensorboard: bool = False,
    budget: int = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> TrainingRun:
    """Train `algo` (default maskable-ppo) by its recipe, and keep the run in the folder `out`.

    `settings` changes the recipe. `resume` goes on from the folder's checkpoint, up to `steps` in all.
    `tensorboard` also logs the curve and the learner's losses in `out`/tensorboard.
    Ctrl-C or SIGTERM ends the run at the next update, with a checkpoint, and raises `KeyboardInterrupt`.
    """
    folder = Path(out)
    _check_folder(folder, resume, overwrite, tensorboard)
    if resume and population is None:
        rules = rules or stored_rules(folder)
    shop = Shop.load(catalog, population, max_turns, rules)
    rules = shop.population.rules
    budget = check_count("budget", budget, 1)
    changes = dict(settings or {}) | {k: v for k, v in (("steps", steps), ("seed", seed)) if v is not None}
    if resume:
        stored, curve = read_checkpoint(folder, shop)
        chosen = changed(stored, changes, shop.catalog, rules)
        _check_same_run(stored, replace(chosen, algo=algo or stored.algo), folder)
    else:
        chosen, curve = (
            changed(recipe(algo or DEFAULT_ALGO, shop.catalog, rules), changes, shop.catalog, rules),
            (),
        )

    progress("loading torch", 0, 1)
    for module in ("sb3_contrib", "matplotlib"):
        require(module, "rl")
    if tensorboard:
        require("tensorboard", "tensorboard")
    from . import models

    progress("solving", 0, 1)
    solver = shared_solver(*shop, budget)
    run = TrainingRun(
        folder=folder,
        **shop._asdict(),
        settings=chosen,
        optimum=solver.optimum,
        optimum_bounds=solver.bounds,
        curve=curve,
    )
    if curve and run.finished:
        return replace(run, settings=stored)
    env = make_sb3_env(chosen.n_envs, **shop._asdict())
    with models.lean_torch(), _deferred_interrupt() as interrupted:
        if curve:
            model = models.load_model(run.model, chosen, env, curve[-1].steps)
        else:
            model = models.new_model(chosen, env, shop.catalog)
        keeper = _Keeper(run, model, budget)

        def go_on() -> bool:
            progress(f"{chosen.algo}{keeper.status()}", model.num_timesteps, chosen.steps)
            if keeper.due():
                keeper.checkpoint()
            return not interrupted.is_set()

        if overwrite:
            for old in (folder / LOGS).glob("events.out.tfevents.*"):
                old.unlink()
        with models.logging(model, folder / LOGS if tensorboard else None):
            models.learn(model, chosen, go_on)
            keeper.checkpoint()
        save_plot(plot_curve(keeper.run), folder / PLOT)
    if interrupted.is_set() and not keeper.run.finished:
        raise Interrupted(keeper.run)
    return keeper.run


class _Keeper:
    """Measures the model as it learns, and keeps its checkpoints."""

    def __init__(self, run: TrainingRun, model: BaseAlgorithm, budget: int) -> None:
        self.run, self._model, self._budget = run, model, budget

    def status(self) -> str:
        return f", regret {self.run.curve[-1].regret:.4f}" if self.run.curve else ""

    def due(self) -> bool:
        curve, total = self.run.curve, self.run.settings.steps
        return (
            not curve
            or self._model.num_timesteps * CHECKPOINTS // total > curve[-1].steps * CHECKPOINTS // total
        )

    def checkpoint(self) -> None:
        run, steps = self.run, self._model.num_timesteps
        if run.curve and run.curve[-1].steps == steps:
            return
        self.run = replace(run, curve=(*run.curve, measure(self._model, run, self._budget)))
        save(self.run, self._model)
        for name in ("satisfaction", "regret", "success", "questions"):
            self._model.logger.record(f"greedy/{name}", getattr(self.run.curve[-1], name))
        self._model.logger.dump(steps)
        (run.folder / PLOT).unlink(missing_ok=True)  # It is drawn at the end, and an old one would mislead.


def _check_folder(folder: Path, resume: bool, overwrite: bool, tensorboard: bool) -> None:
    if resume and overwrite:
        raise InputError("--resume keeps the run and --overwrite replaces it: give one of the two")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: --out names a folder")
    if (folder / LOGS).is_file() and tensorboard:
        raise InputError(f"{folder / LOGS} is a file, where --tensorboard needs a folder: give another --out")
    for name in FILES:
        check_output(folder / name)
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and not (resume or overwrite):
        raise InputError(
            f"{folder} already holds {taken[0]}: add --resume to go on with that run, "
            "--overwrite to replace it, or give another --out"
        )


def _check_same_run(stored: Settings, wanted: Settings, folder: Path) -> None:
    for name, value in stored.used().items():
        if name != "steps" and getattr(wanted, name) != value:
            raise InputError(
                f"the run in {folder} has {name} {value}, not {getattr(wanted, name)}: "
                "only --steps can change on --resume"
            )


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Note the first Ctrl-C or SIGTERM, so that no update is torn. A second one acts as usual."""
    noted = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(*_: object) -> None:
        noted.set()
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield noted
    finally:
        restore()
