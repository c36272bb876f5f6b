"""The shops of the suite: the skill tasks, and generated ones. Also writes them as files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from garden_gym import SPLITS, GardenShopEnv, generate_shop, load_population
from garden_gym._envs import TASKS, Task
from garden_gym._io.shops import save_flat_population
from garden_gym._support import StrPath, fingerprint, unknown_name, write_text

from .._output import check_output, write_csv
from .._shop import Shop

TEST_SHOPS = len(SPLITS["test"])
CATALOG, POPULATION, ASSUMED = "catalog.csv", "population.toml", "assumed.toml"


class Level(NamedTuple):
    """Agents are built for the `assumed` shop, and play in the true `shop`. A generated one has no `task`."""

    name: str
    shop: Shop
    assumed: Shop
    task: Task | None = None
    seed: int = 0

    @property
    def fingerprint(self) -> str:
        """A digest of all that a score depends on."""
        parts = self.shop.catalog, self.shop.population, self.assumed.population
        return fingerprint([*(part.fingerprint for part in parts), self.task and self.task.floor])

    def __hash__(self) -> int:
        return hash(self.name)


def skill_levels(names: Sequence[str] | None = None) -> list[Level]:
    """The skill tasks, or those with these names, in the suite's order."""
    known = [task.name for task in TASKS]
    for name in set(names or ()) - set(known):
        raise unknown_name("task", name, known)
    return [_skill_level(task) for task in TASKS if names is None or task.name in names]


def generated_level(seed: int) -> Level:
    """The shop of a seed."""
    shop = Shop.load(*generate_shop(seed), None)
    return Level(shop.catalog.name, shop, shop, seed=seed)


def export(levels: dict[Path, Level], *, overwrite: bool) -> list[Path]:
    """Write each level into its folder, as files that load back as the same shop. Returns their paths."""
    contents: dict[Path, bytes] = {}
    for folder, level in levels.items():
        with TemporaryDirectory() as scratch:
            _write(level, scratch)
            contents |= {folder / file.name: file.read_bytes() for file in sorted(Path(scratch).iterdir())}
    for file, content in contents.items():
        check_output(file, overwrite=overwrite or (file.is_file() and file.read_bytes() == content))
    for file, content in contents.items():
        write_text(file, content.decode())
    return list(contents)


def _write(level: Level, folder: StrPath) -> None:
    catalog = level.shop.catalog
    columns = "name", *catalog.attributes, "popularity"
    rows = ((item.name, *item.values, item.popularity) for item in catalog.items)
    write_csv(Path(folder, CATALOG), (dict(zip(columns, row, strict=True)) for row in rows))
    save_flat_population(level.shop.population, Path(folder, POPULATION))
    if level.assumed != level.shop:
        save_flat_population(level.assumed.population, Path(folder, ASSUMED))


def _skill_level(task: Task) -> Level:
    shop = Shop.of(GardenShopEnv(task.catalog, task.population))
    assumed = load_population(task.assumed or shop.population)
    return Level(task.name, shop, shop._replace(population=assumed), task)
