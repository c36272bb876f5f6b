"""HTML in which every plain string is text. Only what `tag` built counts as markup."""

from __future__ import annotations

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from garden_gym._core import printable
from garden_gym._support import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VOID = {"img", "meta", "link"}
_BLOCKS = {"section", "article", "figure", "table", "tr", "p", "li", "h1", "h2", "h3", "div"}


class Markup(str):
    """HTML that is safe as it stands."""


def tag(element: str, /, *children: str, **attributes: str) -> Markup:
    """An element. In an attribute's name `_` stands for `-`, and a last one is dropped, as in `class_`."""
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{_text(v)}"' for key, v in attributes.items())
    if element in _VOID:
        return Markup(f"<{element}{listed}>")
    inside = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{element}{listed}>{inside}</{element}>" + "\n" * (element in _BLOCKS))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, kind: str = "figures") -> Markup:
    """A table that scrolls by itself where the page is too narrow for it."""
    head = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def picture(figure: Figure, title: str, caption: str) -> Markup:
    """A plot as an SVG image inside the page. The same plot always gives the same bytes."""
    drawing = io.BytesIO()
    with (
        require("matplotlib", "studies").rc_context({"svg.hashsalt": "garden-gym"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    return tag(
        "figure", tag("figcaption", tag("strong", title), " ", caption), tag("img", src=source, alt=title)
    )


def _text(text: str) -> str:
    return html.escape(printable(text))


STYLE = Markup("""
*{box-sizing:border-box}
body{margin:0 auto;padding:2rem 1.25rem 3rem;max-width:74rem;color:#1c2024;background:#fff;
  font:16px/1.5 system-ui,sans-serif;overflow-wrap:break-word}
h1{font-size:2rem;line-height:1.2;margin:0 0 .75rem}
h2{font-size:1.4rem;margin:3rem 0 .75rem;padding-top:1rem;border-top:2px solid #1c2024}
h3{font-size:1.05rem;line-height:1.35;margin:0 0 .4rem}
p{max-width:52rem;margin:.6rem 0}
a{color:#005a8e}
nav{display:flex;flex-wrap:wrap;gap:.25rem 1.25rem;margin:1rem 0}
small,footer,.quiet{color:#565e66}
footer{margin-top:3rem;font-size:.85rem}
.notice{background:#fff4d6;border-left:4px solid #b57b00;padding:.7rem 1rem}
.grid{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,27rem),1fr));gap:1.25rem;
  margin:1.25rem 0}
.grid>*{min-width:0}
article{border:1px solid #d5dade;border-radius:8px;padding:1rem}
article.failing{border:2px solid #b3261e}
article p,article li{font-size:.92rem}
figure{margin:0}
figcaption{font-size:.92rem;margin-bottom:.4rem}
img{display:block;width:100%;height:auto}
.scroll{overflow-x:auto;margin:.6rem 0}
table{border-collapse:collapse;width:100%;font-size:.92rem;font-variant-numeric:tabular-nums}
th,td{padding:.35rem .5rem;border-bottom:1px solid #e4e7ea;text-align:left;vertical-align:top}
th{font-size:.82rem;color:#565e66;vertical-align:bottom}
th:first-child,td:first-child{padding-left:0}
td small{display:block}
.figures th+th,.figures td+td{text-align:right}
.figures td+td{white-space:nowrap}
.figures td:first-child{min-width:7.5rem;overflow-wrap:anywhere}
.summary td a{color:inherit;text-decoration-color:#b8bfc5}
.badge{display:inline-block;padding:0 .55rem;border-radius:1rem;font-size:.8rem;font-weight:600;
  white-space:nowrap;background:#eceff1;color:#3d454c}
.holds{background:#dcf2e5;color:#0b5c33}
.fails{background:#b3261e;color:#fff}
.checks{list-style:none;margin:.3rem 0;padding:0}
.checks li{padding-left:1.3rem;text-indent:-1.3rem;margin:.2rem 0}
.checks span{display:inline-block;width:1.3rem;text-indent:0;font-weight:700;color:#0b5c33}
.checks .unmet span{color:#b3261e}
.dialogue{background:#f5f6f7;border-radius:8px;padding:.5rem 1rem}
.dialogue p{margin:.25rem 0}
@media (max-width:36rem){
  body{padding:1.25rem .8rem}
  h1{font-size:1.55rem}
  article{padding:.7rem}
  th,td{padding:.3rem}
  .figures{font-size:.8rem}
  .figures th{font-size:.72rem}
  .figures td:first-child{min-width:5.8rem}
  .summary th:last-child,.summary td:last-child{display:none}
}
@media print{article,figure{break-inside:avoid}nav{display:none}}
""")
