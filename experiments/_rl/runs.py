"""What a training run returns, and the folder in which it is kept."""

from __future__ import annotations

import json
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from garden_gym import SPLITS, Catalog, InputError, Population
from garden_gym._core import check_rules
from garden_gym._envs import seeds_of
from garden_gym._support import atomic_path, check_count, check_version

from .._output import stamp, write_csv, write_json
from .._shop import Shop
from .._statistics import Interval
from .settings import GENERATED_RECIPES, Settings, recipes

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

RUN_VERSION = 2
"""Version 2 is of the v1 rules. A v0 run is still written as version 1."""
MODEL, SETTINGS, CURVE, PLOT = FILES = "model.zip", "settings.json", "curve.csv", "curve.png"
LOGS = "tensorboard"

_RECORD = "garden_gym_run"


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The greedy policy after `steps` steps. `method` says whether its figures are exact or sampled."""

    steps: int
    satisfaction: float
    regret: float
    regret_against: Literal["optimum", "upper bound"]
    success: float
    questions: float
    method: Literal["exact", "sampled"]

    @property
    def interval(self) -> Interval | None:
        """Of satisfaction, where one is kept."""
        return None


@dataclass(frozen=True, kw_only=True)
class ReturningPoint(CurvePoint):
    """Means for a visit. `margin` is half of the 95% interval of satisfaction, over the `customers`."""

    margin: float
    customers: int

    @property
    def interval(self) -> Interval:
        return self.satisfaction - self.margin, self.satisfaction + self.margin


@dataclass(frozen=True, kw_only=True)
class Run(ABC):
    """A run up to its last checkpoint. Where `optimum` is None, regret is against the upper of its bounds."""

    folder: Path
    settings: Settings
    optimum: float | None
    optimum_bounds: tuple[float, float]
    curve: tuple[CurvePoint, ...]

    @property
    def model(self) -> Path:
        """The model's file."""
        return self.folder / MODEL

    @property
    def finished(self) -> bool:
        """Whether it has taken all of its steps."""
        return self.curve[-1].steps >= self.settings.steps

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym train --json` prints: the stored record, and the last point of the curve."""
        return _record(self) | {"model": str(self.model), "finished": self.finished, **asdict(self.curve[-1])}

    @property
    @abstractmethod
    def place(self) -> str:
        """Where it trained, for a title."""

    @abstractmethod
    def _trained_in(self) -> dict[str, Any]:
        """The start of the record."""


@dataclass(frozen=True, kw_only=True)
class TrainingRun(Run):
    """A run in one shop."""

    catalog: Catalog
    population: Population
    max_turns: int

    @property
    def place(self) -> str:
        customers = self.population
        return f"{self.catalog.name:.30}, simulated {customers.name:.30} customers, {customers.rules}"

    def _trained_in(self) -> dict[str, Any]:
        return {
            "format_version": 1 if self.population.rules == "v0" else RUN_VERSION,
            **stamp(self.catalog, self.population, self.settings.seed),
            "max_turns": self.max_turns,
        }


@dataclass(frozen=True, kw_only=True)
class ReturningRun(TrainingRun):
    """A run with returning customers. The bounds are the optima without learning and with the type known."""

    visits: int

    @property
    def place(self) -> str:
        return f"{super().place}, {self.visits:,} visits"

    def _trained_in(self) -> dict[str, Any]:
        return super()._trained_in() | {"format_version": RUN_VERSION, "visits": self.visits}


@dataclass(frozen=True, kw_only=True)
class GeneratedRun(Run):
    """A run in generated `shops`. The optimum and the curve are means over the `validation` shops."""

    shops: tuple[int, ...]
    validation: tuple[int, ...]

    @property
    def place(self) -> str:
        used = self.shops[: self.settings.solved_shops]
        return f"{len(used):,} generated shops, measured on {len(self.validation)} others"

    def _trained_in(self) -> dict[str, Any]:
        split = next((name for name, seeds in SPLITS.items() if tuple(seeds) == self.shops), None)
        return {
            "format_version": RUN_VERSION,
            **stamp(None, None, self.settings.seed),
            "rules": "v1",
            "shops": split or list(self.shops),
            "validation": list(self.validation),
        }


def save(run: Run, model: BaseAlgorithm) -> None:
    """Write a checkpoint. The model holds the whole record, so that a crash cannot part the two."""
    record = _record(run)
    setattr(model, _RECORD, record)
    with atomic_path(run.model) as scratch, scratch.open("wb") as stream:
        model.save(stream)
    write_json(run.folder / SETTINGS, {key: value for key, value in record.items() if key != "curve"})
    write_csv(run.folder / CURVE, record["curve"])


def stored_rules(folder: Path) -> str:
    """The rules of the run in a folder."""
    with _opened(folder) as record:
        return check_rules(record.get("rules", "v0"))


def stored_visits(folder: Path, wanted: int | None = None) -> int | None:
    """The visits of each customer in a folder's run, if they return. Refuses others than its own."""
    with _opened(folder) as record:
        visits = check_count("visits", record["visits"], 1) if "visits" in record else None
    if wanted not in (None, visits):
        raise InputError(
            f"{folder / MODEL} was not trained with --visits {wanted}: leave that out to resume it"
        )
    return visits


def stored_shops(folder: Path) -> tuple[int, ...] | None:
    """The seeds of the run in a folder, if it is of generated shops."""
    with _opened(folder) as record:
        return seeds_of(record["shops"]) if "shops" in record else None


def read_generated_checkpoint(
    folder: Path, shops: tuple[int, ...]
) -> tuple[Settings, tuple[CurvePoint, ...]]:
    """The settings and the curve of a run in these generated shops."""
    if stored_shops(folder) != shops:
        raise InputError(f"{folder / MODEL} was not trained on these shops: leave out --shops to resume it")
    with _opened(folder) as record:
        return _progress(record, GENERATED_RECIPES)


def read_checkpoint(folder: Path, shop: Shop) -> tuple[Settings, tuple[CurvePoint, ...]]:
    """The settings and the curve of a run in this shop. No pickled code is run."""
    file, rules = folder / MODEL, stored_rules(folder)
    if rules != shop.population.rules:
        raise InputError(f"{file} was trained under the {rules} rules: resume with --rules {rules}")
    with _opened(folder) as record:
        for name, given in (("catalog", shop.catalog), ("population", shop.population)):
            if record[name]["fingerprint"] != given.fingerprint:
                raise InputError(
                    f"{file} was trained on another {name} ({record[name]['name']!r}): "
                    f"resume with the same --{name} and reading options"
                )
        if record["max_turns"] != shop.max_turns:
            raise InputError(
                f"{file} was trained with another limit: resume with --max-turns {record['max_turns']}"
            )
        return _progress(record, recipes(rules))


def _progress(
    record: dict[str, Any], known: Mapping[str, Settings]
) -> tuple[Settings, tuple[CurvePoint, ...]]:
    settings = Settings(**record["settings"])
    if settings.used().keys() != known[settings.algo].used().keys() or not record["curve"]:
        raise KeyError("settings")
    kind = ReturningPoint if "visits" in record else CurvePoint
    return settings, tuple(kind(**point) for point in record["curve"])


@contextmanager
def _opened(folder: Path) -> Iterator[dict[str, Any]]:
    """The record in a folder's model. Whatever goes wrong while it is read counts as damage."""
    file = folder / MODEL
    if not file.is_file():
        raise InputError(f"there is no {file} to resume: leave out --resume to start a run")
    try:
        with zipfile.ZipFile(file) as archive:
            record = json.loads(archive.read("data"))[_RECORD]
        check_version(record["format_version"], RUN_VERSION, file)
        yield record
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{file} is damaged, or garden-gym train did not write it: train in another --out"
        ) from error


def _record(run: Run) -> dict[str, Any]:
    return {
        **run._trained_in(),
        "settings": run.settings.used(),
        "optimum": run.optimum,
        "optimum_bounds": list(run.optimum_bounds),
        "curve": [asdict(point) for point in run.curve],
    }
