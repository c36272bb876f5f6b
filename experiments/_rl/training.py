"""Training a baseline, with a learning curve of exact regret and checkpoints."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from gymnasium.vector import VectorEnv

from garden_gym import (
    Catalog,
    GardenShopGeneratedVectorEnv,
    GardenShopReturningVectorEnv,
    GardenShopVectorEnv,
    InputError,
    generate_shop,
)
from garden_gym._core import check_rules
from garden_gym._envs import MAX_VISITS, seeds_of
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET, shared_solver
from garden_gym._support import StrPath, check_count, require

from .._evaluate import Progress, no_progress
from .._output import check_output, save_plot
from .._salvage import Interrupted
from .._shop import Shop
from .curves import plot_curve
from .lessons import Lesson, lesson_in
from .measuring import FIGURES, measure, measure_mean
from .returning import WRAPPERS, measure_returning, returning_run
from .runs import (
    FILES,
    LOGS,
    PLOT,
    CurvePoint,
    GeneratedRun,
    ReturningRun,
    Run,
    TrainingRun,
    read_checkpoint,
    read_generated_checkpoint,
    save,
    stored_rules,
    stored_shops,
    stored_visits,
)
from .settings import DEFAULT_ALGO, GENERATED_RECIPES, IMITATION, Settings, changed, recipe

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

CHECKPOINTS, GENERATED_CHECKPOINTS = 20, 5
FIRST_VALIDATION_SEED, VALIDATION_SHOPS = 5_000, 10

_Run = TypeVar("_Run", bound=Run)


def make_sb3_env(
    n_envs: int,
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource | None = None,
    max_turns: int | None = None,
    rules: str | None = None,
    shops: str | Iterable[int] | None = None,
    visits: int | None = None,
    wrappers: Sequence[Callable[[VectorEnv[Any, Any, Any]], VectorEnv[Any, Any, Any]]] = (),
) -> VecEnv:
    """The batched environment as a Stable-Baselines3 `VecEnv`, inside any vector `wrappers`.

    With `shops`, a split or a list of seeds, it is `GardenShopGenerated-v1`.
    With `visits`, it is `GardenShopReturning`, where an episode is that many visits of one customer.
    """
    require("stable_baselines3", "rl")
    from .vec_env import ShopVecEnv

    envs: VectorEnv[Any, Any, Any]
    if shops is None:
        make = GardenShopVectorEnv if visits is None else partial(GardenShopReturningVectorEnv, visits=visits)
        envs = make(n_envs, catalog, population, max_turns=max_turns, rules=rules, autoreset_mode="SameStep")
    else:
        _refuse_own_shop(catalog, population, max_turns, rules, visits)
        envs = GardenShopGeneratedVectorEnv(n_envs, shops, autoreset_mode="SameStep")
    for wrapper in wrappers:
        envs = wrapper(envs)
    return ShopVecEnv(envs)


@overload
def train(out: StrPath, *, shops: None = None, **options: Any) -> TrainingRun: ...
@overload
def train(out: StrPath, *, shops: str | Iterable[int], **options: Any) -> GeneratedRun: ...
def train(  # type: ignore[misc]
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
    shops: str | Iterable[int] | None = None,
    visits: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    tensorboard: bool = False,
    budget: int = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> TrainingRun | GeneratedRun:
    """Train `algo` (default maskable-ppo) by its recipe, and keep the run in the folder `out`.

    `settings` changes the recipe. `resume` goes on from the folder's checkpoint, up to `steps` in all.
    With `shops`, a split or a list of seeds, it trains on generated shops a model that plays in any shop;
    `algo` is then imitation (the default) or maskable-ppo.
    With `visits`, it trains a personalizer for customers who come that many times.
    `tensorboard` also logs the curve and the learner's losses in `out`/tensorboard.
    Ctrl-C or SIGTERM ends the run at the next update, with a checkpoint, and raises `KeyboardInterrupt`.
    """
    folder = Path(out)
    _check_folder(folder, resume, overwrite, tensorboard)
    budget = check_count("budget", budget, 1)
    changes = dict(settings or {}) | {k: v for k, v in (("steps", steps), ("seed", seed)) if v is not None}
    if resume and shops is None:
        shops = stored_shops(folder)
    if shops is not None:
        _refuse_own_shop(catalog, population, max_turns, rules, visits)
        return _train_generated(
            folder, seeds_of(shops), algo, changes, resume, overwrite, tensorboard, budget, progress
        )
    if resume and population is None:
        rules = rules or stored_rules(folder)
    shop = Shop.load(catalog, population, max_turns, rules)
    rules = shop.population.rules
    if visits is not None:
        visits = check_count("visits", visits, 1, MAX_VISITS)
    if resume:
        visits = stored_visits(folder, visits)
        stored, curve = read_checkpoint(folder, shop)
        chosen = changed(stored, changes, shop.catalog, rules)
        _check_same_run(stored, replace(chosen, algo=algo or stored.algo), folder)
    else:
        chosen, curve = (
            changed(recipe(algo or DEFAULT_ALGO, shop.catalog, rules), changes, shop.catalog, rules),
            (),
        )

    _load_libraries(tensorboard, progress)
    progress("solving", 0, 1)
    run = _solved(folder, shop, chosen, budget, curve)
    run = returning_run(run, visits, budget) if visits else run
    if curve and run.finished:
        return replace(run, settings=stored)
    env = make_sb3_env(chosen.n_envs, **shop._asdict(), visits=visits, wrappers=WRAPPERS if visits else ())
    keeper = _Keeper(
        run,
        partial(measure_returning, run=run)
        if isinstance(run, ReturningRun)
        else partial(measure, run=run, budget=budget),
        CHECKPOINTS,
    )
    return _learn(keeper, env, shop.catalog, overwrite, tensorboard, progress)


def _train_generated(
    folder: Path,
    shops: tuple[int, ...],
    algo: str | None,
    changes: Mapping[str, object],
    resume: bool,
    overwrite: bool,
    tensorboard: bool,
    budget: int,
    progress: Progress,
) -> GeneratedRun:
    if algo not in (None, *GENERATED_RECIPES):
        raise InputError(f"on generated shops, --algo is {' or '.join(GENERATED_RECIPES)}, not {algo!r:.80}")
    stored, curve = (
        read_generated_checkpoint(folder, shops) if resume else (GENERATED_RECIPES[algo or IMITATION], ())
    )
    chosen = changed(stored, changes, None)
    if resume:
        _check_same_run(stored, replace(chosen, algo=algo or stored.algo), folder)
    _load_libraries(tensorboard, progress)
    taken, others = set(shops), []
    validation = tuple(
        islice((seed for seed in count(FIRST_VALIDATION_SEED) if seed not in taken), VALIDATION_SHOPS)
    )
    for done, seed in enumerate(validation):
        progress("solving", done, len(validation))
        others.append(_solved(folder, Shop.load(*generate_shop(seed), None), chosen, budget, ()))
    low, high = map(fmean, zip(*(other.optimum_bounds for other in others), strict=True))
    run = GeneratedRun(
        folder=folder,
        shops=shops,
        validation=validation,
        settings=chosen,
        optimum=high if low == high else None,
        optimum_bounds=(low, high),
        curve=curve,
    )
    if curve and run.finished:
        return replace(run, settings=stored)
    keeper = _Keeper(run, partial(measure_mean, runs=others, budget=budget), GENERATED_CHECKPOINTS)
    solved, lessons = shops[: chosen.solved_shops or 0], []
    for done, seed in enumerate(solved):
        progress("solving shops to imitate", done, len(solved))
        lessons.append(lesson_in(seed, chosen.n_envs, chosen.n_steps))
    env = make_sb3_env(chosen.n_envs, shops=solved[:1] or shops)  # Imitation only needs its spaces.
    return _learn(keeper, env, None, overwrite, tensorboard, progress, lessons)


def _load_libraries(tensorboard: bool, progress: Progress) -> None:
    progress("loading torch", 0, 1)
    for module in ("sb3_contrib", "matplotlib"):
        require(module, "rl")
    if tensorboard:
        require("tensorboard", "tensorboard")


def _solved(
    folder: Path, shop: Shop, settings: Settings, budget: int, curve: tuple[CurvePoint, ...]
) -> TrainingRun:
    solver = shared_solver(*shop, budget)
    return TrainingRun(
        folder=folder,
        **shop._asdict(),
        settings=settings,
        optimum=solver.optimum,
        optimum_bounds=solver.bounds,
        curve=curve,
    )


def _learn(
    keeper: _Keeper[_Run],
    env: VecEnv,
    catalog: Catalog | None,
    overwrite: bool,
    tensorboard: bool,
    progress: Progress,
    lessons: Sequence[Lesson] = (),
) -> _Run:
    from . import imitation, models

    folder, chosen, curve = keeper.run.folder, keeper.run.settings, keeper.run.curve
    with models.lean_torch(), _deferred_interrupt() as interrupted:
        if curve:
            model = models.load_model(keeper.run.model, chosen, env, curve[-1].steps)
        else:
            model = models.new_model(chosen, env, catalog)

        def go_on() -> bool:
            progress(f"{chosen.algo}{keeper.status()}", model.num_timesteps, chosen.steps)
            if keeper.due(model.num_timesteps):
                keeper.checkpoint(model)
            return not interrupted.is_set()

        if overwrite:
            for old in (folder / LOGS).glob("events.out.tfevents.*"):
                old.unlink()
        with models.logging(model, folder / LOGS if tensorboard else None):
            if lessons:
                imitation.imitate(model, chosen, go_on, lessons)
            else:
                models.learn(model, chosen, go_on)
            keeper.checkpoint(model)
        save_plot(plot_curve(keeper.run), folder / PLOT)
    if interrupted.is_set() and not keeper.run.finished:
        raise Interrupted(keeper.run)
    return keeper.run


class _Keeper(Generic[_Run]):
    """Measures the model as it learns, and keeps its checkpoints."""

    def __init__(self, run: _Run, measure: Callable[[BaseAlgorithm], CurvePoint], checkpoints: int) -> None:
        self.run, self._measure, self._checkpoints = run, measure, checkpoints

    def status(self) -> str:
        return f", regret {self.run.curve[-1].regret:.4f}" if self.run.curve else ""

    def due(self, steps: int) -> bool:
        curve, total = self.run.curve, self.run.settings.steps
        return not curve or steps * self._checkpoints // total > curve[-1].steps * self._checkpoints // total

    def checkpoint(self, model: BaseAlgorithm) -> None:
        run, steps = self.run, model.num_timesteps
        if run.curve and run.curve[-1].steps == steps:
            return
        self.run = replace(run, curve=(*run.curve, self._measure(model)))
        save(self.run, model)
        for name in FIGURES:
            model.logger.record(f"greedy/{name}", getattr(self.run.curve[-1], name))
        model.logger.dump(steps)
        (run.folder / PLOT).unlink(missing_ok=True)  # It is drawn at the end, and an old one would mislead.


def _refuse_own_shop(
    catalog: object, population: object, max_turns: int | None, rules: str | None, visits: int | None
) -> None:
    own = {
        "--visits": visits is not None,
        "--catalog": catalog != "garden",
        "--population": population is not None,
        "--max-turns": max_turns is not None,
        "--rules v0": check_rules(rules or "v1") != "v1",
    }
    if given := [flag for flag in own if own[flag]]:
        raise InputError(
            f"generated shops bring their own catalogs and v1 customers: leave out {' and '.join(given)}"
        )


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
