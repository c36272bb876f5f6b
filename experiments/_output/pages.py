"""HTML pages from the templates beside this file. Every value is escaped, so users' text stays text."""

from __future__ import annotations

from pathlib import Path

from garden_gym import __version__
from garden_gym._core import printable
from garden_gym._support import require

from .figures import figure, percent
from .plotting import data_url


def render_page(template: str, **values: object) -> str:
    """The template, filled with the values."""
    jinja = require("jinja2", "studies")
    environment = jinja.Environment(
        loader=jinja.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "data_url": data_url,
        "commas": "{:,}".format,
    }
    return f"{environment.get_template(template).render(version=__version__, **values)}\n"
