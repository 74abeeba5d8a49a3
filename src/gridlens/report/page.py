"""What every report is made with: one self-contained HTML page that fetches nothing.

A template in `templates/` extends `base.html` and fills the blocks `title`, `lead` and `content`. `page.css` lists
the classes that it may use; its own styles and scripts go into the blocks `style` and `script`, with `source(name)`.
Figures are placed with `figure` or `side_by_side`. They bring 4 MB of plotly.js, which `chart.py` does not.
"""

import html
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.util import find_spec
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from gridlens.io.wording import counted
from gridlens.report import palette
from gridlens.report.text import cell_text, moment, percent

_PLOTLY_SLOT = "<!-- plotly.js -->"
_FIGURE_TAG = '<div class="figure"'
_MARKUP_KEYS = frozenset({"hovertemplate", "texttemplate"})
_AXIS: dict[str, Any] = {"gridcolor": palette.FAINT, "linecolor": palette.FAINT, "zeroline": False, "automargin": True}
_AXIS |= {"title": {"font": {"size": 13}, "standoff": 8}, "tickfont": {"size": 12}}
_THEME = {
    "font": {"family": "system-ui, sans-serif", "size": 13, "color": palette.INK},
    "colorway": palette.SERIES,
    "margin": {"l": 8, "r": 8, "t": 32, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "hovermode": "closest",
    "hoverlabel": {"align": "left", "namelength": -1},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def render(template: str, **context: Any) -> str:
    """The page, with all text escaped, and with plotly.js inlined once if it has a figure."""
    page = _environment().get_template(template).render(**context)
    return page.replace(_PLOTLY_SLOT, _plotly_script() if _FIGURE_TAG in page else "", 1)


def figure(spec: Any, *, label: str) -> Markup:
    """Embed `{"data": [...], "layout": {...}}` or a plotly `Figure`. `label` describes it to screen readers.

    Plain dictionaries are much faster, and may hold arrays; NaN leaves a gap. Use x/y traces only, because map
    traces fetch from the network. Every string is shown as it is, with a newline breaking the line. Only `Markup`,
    `hovertemplate` and `texttemplate` are read as plotly's HTML, so give those users' text through `customdata`.
    """
    drawn = themed(spec)
    height_px = drawn["layout"].pop("height", 360)
    document = htmlsafe_json_dumps(drawn, separators=(",", ":"))
    return Markup(
        _FIGURE_TAG + ' role="figure" aria-label="{}" style="height:{}px"><script type="application/json">{}</script>'
        "</div>"
    ).format(label, height_px, document)


def side_by_side(figures: Mapping[str, Any]) -> Markup:
    """Figures by their labels."""
    drawn = (figure(spec, label=label) for label, spec in figures.items())
    return Markup('<div class="columns narrow">{}</div>').format(Markup().join(drawn))


def themed(spec: Any) -> dict[str, Any]:
    """What `figure` takes, as plotly is to draw it."""
    if not isinstance(spec, Mapping):
        spec = spec.to_plotly_json()
    return _plain({"data": spec["data"], "layout": {**spec.get("layout", {}), "template": {"layout": _THEME}}})


def _plain(value: Any) -> Any:
    """`value` as strict JSON, with its text escaped for plotly, which interprets a subset of HTML."""
    if isinstance(value, Markup):
        return str(value)
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: item if key in _MARKUP_KEYS else _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return _plain((np.datetime_as_string(array, unit="s") if array.dtype.kind == "M" else array).tolist())
    return value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gridlens.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"percent": percent, "moment": moment, "counted": counted, "cell_text": cell_text}
    environment.globals |= {"source": _source, "figure": figure, "side_by_side": side_by_side}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


@cache
def _source(name: str) -> Markup:
    """A style sheet or script from `templates/`, as it is."""
    return Markup(Path(__file__).with_name("templates").joinpath(name).read_text(encoding="utf-8"))


@cache
def _plotly_script() -> str:
    """Read from the package's folder, since importing plotly takes longer than drawing a report."""
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    script = Path(package.origin).with_name("package_data").joinpath("plotly.min.js").read_text(encoding="utf-8")
    return f"<script>{script}</script>"
