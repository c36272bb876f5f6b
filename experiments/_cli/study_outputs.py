"""The plots and the `--out` folder of the study commands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from garden_gym._support import require

from .._evaluate import Script
from .._output import Figure, check_output, save_plot, write_csv, write_json
from .terminal import say

Tables = Mapping[str, Iterable[Mapping[str, object]]]
PLOT_SIZE = (7.5, 4.5)


def check_folder(folder: str | None, files: Iterable[str], *inputs: str | None, overwrite: bool) -> None:
    """Refuse, before any work, a folder that cannot be written or whose `files` may not be replaced."""
    if folder is None:
        return
    require("matplotlib", "studies")
    for name in files:
        check_output(Path(folder, name), *inputs, overwrite=overwrite or name.endswith(".png"))


def show_script(script: Script | None) -> None:
    """Say what the best script does, if the study has it."""
    if script is not None:
        say(f"{script.agent} is tuned to the customers whom the agents assume: {script.description}.", "dim")


def write_plot(figure: Figure, path: str) -> None:
    """Save a plot, and say so."""
    save_plot(figure, path)
    say(f"Wrote {path}.")


def write_study(
    folder: str, name: str, data: Mapping[str, Any], tables: Tables, plots: Mapping[str, Figure]
) -> None:
    """Write NAME.json, and a CSV or PNG file for each table and plot."""
    write_json(Path(folder, f"{name}.json"), data)
    for stem, rows in tables.items():
        write_csv(Path(folder, f"{stem}.csv"), rows)
    for stem, figure in plots.items():
        save_plot(figure, Path(folder, f"{stem}.png"))
    files = [f"{name}.json", *(f"{stem}.csv" for stem in tables), *(f"{stem}.png" for stem in plots)]
    say(f"Wrote {', '.join(files)} to {folder}.")
