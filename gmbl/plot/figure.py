"""Draws a chart with matplotlib, as a file or as parts of a web page.

No window opens, and pyplot is not used.
"""

from __future__ import annotations

import io
import os
import re
import textwrap
import warnings
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import plain
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, only_over, replacing
from gmbl.plot.chart import Axis, Chart, Field, Panel, Series
from gmbl.report import reporter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Legend = dict[tuple[str, int | None], Any]  # what to show, by label and group

# Without dates, the same chart is the same file.
FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_PICTURES = only_over("a picture", rb"\x89PNG|%PDF|(?s:<.{0,2000})?<svg\b")
PANEL_INCHES = (3.3, 2.6)
BLUE = "#0072b2"
CLASS_COLORS = (
    BLUE,
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#7b52ab",
    "#8c564b",
    "#b5b500",
    "#555555",
)
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.16, "lw": 0}
MARKS: dict[str, dict[str, Any]] = {
    "optimum": {"marker": "*", "ms": 15, "mfc": "#e8382f", "mec": "white", "mew": 0.8, "ls": ""},
    "failed": {"marker": "X", "ms": 7, "mfc": "#d55e00", "mec": "white", "mew": 0.6, "ls": ""},
    "pending": {"marker": "s", "ms": 5, "mfc": "white", "mec": "#222222", "mew": 0.8, "ls": ""},
    "guide": {"color": "#888888", "lw": 1, "ls": "--"},
    "limit": {"color": "#e8382f", "lw": 1.4},
    "region": {"color": "#ff5fd2", "lw": 2},
    "text": {"ls": ""},
}
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gmbl",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
}


def check_drawable(path: FilePath | None) -> None:
    """Raise now what `draw` would raise after the work."""
    if path is not None and _format(path) not in FORMATS:
        raise GmblError(f"Cannot draw {os.fspath(path)}: end its name in .png, .svg or .pdf.")
    if path is not None:
        check_replaceable(path, _PICTURES)


def draw(chart: Chart, path: FilePath | None = None) -> Figure:
    check_drawable(path)
    with _own_style():
        figure = _figure(chart)
        if path is not None:
            _save(figure, path)
    return figure


def inline_svgs(chart: Chart, prefix: str) -> tuple[list[list[tuple[Panel, str]]], str]:
    """An <svg> element for each panel, by group, and one for the legend if there is any.

    Elements of one page must differ in their ids, so give each of its charts another `prefix`.
    """
    from matplotlib.figure import Figure

    legend: Legend = {}
    groups: list[list[tuple[Panel, str]]] = []
    with _own_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts will draw the text
        for row, panels in enumerate(chart.groups):
            groups.append([])
            for column, panel in enumerate(panels):
                height = max(PANEL_INCHES[1], 0.6 + 0.17 * len(panel.y.levels))
                # A colour bar takes its place by the layout that the figure has by then.
                figure = Figure((PANEL_INCHES[0], height), dpi=72, layout="constrained")
                for key, handle in _draw_panel(figure.add_subplot(), panel).items():
                    legend.setdefault(key, handle)
                _lay_out(figure)
                groups[-1].append((panel, _svg_element(figure, f"{prefix}-{row}-{column}")))
        if not legend:
            return groups, ""
        figure, labels = Figure(), [_short(label) for label, _ in legend]
        columns = max(1, 60 // (max(map(len, labels)) + 7))
        figure.legend(legend.values(), labels, ncols=columns, frameon=False)
        return groups, _svg_element(figure, prefix, bbox_inches="tight", pad_inches=0.04)


def _own_style() -> AbstractContextManager[None]:
    """Our colours need our background, so of the user's matplotlibrc only the fonts are kept."""
    import matplotlib

    kept = "font.", "backend"
    usual = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if not key.startswith(kept)
    }
    return matplotlib.rc_context(usual | STYLE)


def _lay_out(figure: Figure) -> None:
    """Once and for all. A figure that keeps its layout engine is drawn twice when it is saved."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    FigureCanvasSVG(figure)
    figure.set_layout_engine(engine := ConstrainedLayoutEngine())
    engine.execute(figure)
    figure.set_layout_engine(None)


def _svg_element(figure: Figure, name: str, **options: Any) -> str:
    import matplotlib

    with matplotlib.rc_context({"svg.hashsalt": name}), io.StringIO() as file:
        figure.savefig(file, format="svg", **options)
        text = file.getvalue()
    # What only a file of its own may have: a prolog, a style for all, and ids such as "axes_1".
    # Users' text cannot match, as its < is escaped.
    text = re.sub(r"(?s)<(metadata|style)\b.*?</\1>", "", text[text.index("<svg") :])
    return re.sub(r'<g id="[\w.]+"', "<g", text)


def _format(path: FilePath) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _save(figure: Figure, path: FilePath) -> None:
    kind = _format(path)
    with warnings.catch_warnings(record=True) as caught, replacing(path, _PICTURES) as file:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(file, format=kind, dpi=130, metadata=FORMATS[kind])
    if kind != "svg" and any("Glyph" in str(warning.message) for warning in caught):
        reporter().notice("The font lacks some characters of the names. An .svg file shows them.")


def _figure(chart: Chart) -> Figure:
    from matplotlib.figure import Figure

    rows = chart.rows(4 if sum(map(len, chart.groups)) > 4 else 3)
    across = max(map(len, rows))
    width = max(PANEL_INCHES[0] * across, 7)
    heading = [
        _short(chart.title, int(10 * width)),
        *textwrap.wrap(plain(" ".join(chart.notes)), int(15 * width)),
    ]
    top = 0.2 + 0.17 * len(heading)
    height = PANEL_INCHES[1] * len(rows) + top + 0.4
    figure = Figure((width, height))
    figure.set_layout_engine(
        "constrained", rect=(0, 0, 1, 1 - top / height), w_pad=0.08, h_pad=0.08
    )
    left = 0.12 / width
    figure.text(left, 1 - 0.1 / height, heading[0], size=11, weight="bold", va="top")
    figure.text(left, 1 - 0.32 / height, "\n".join(heading[1:]), size=8, color="#555555", va="top")

    cells = figure.add_gridspec(len(rows))
    legend: Legend = {}
    for row, panels in enumerate(rows):
        # A grid for each row, or a colour bar would widen the margins of a whole column.
        places = cells[row].subgridspec(1, len(panels) if 2 * len(panels) > across else across)
        for column, panel in enumerate(panels):
            axes = figure.add_subplot(places[column])
            for key, handle in _draw_panel(axes, panel).items():
                legend.setdefault(key, handle)
    if labels := [_short(label) for label, _ in legend]:
        place: Any = {"loc": "outside lower center", "ncols": min(len(labels), int(width / 1.3))}
        figure.legend(legend.values(), labels, frameon=False, **place)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> Legend:
    handles: Legend = {}
    if panel.field:
        _draw_field(axes, panel, panel.field)
    else:
        axes.grid(axis="x" if panel.y.levels else "y", color="#eeeeee")
    for series in panel.series:
        handle = _draw_series(axes, panel, series)
        if series.label and len(series.x):
            handles[series.label, series.group] = handle
    if (band := panel.band) and np.isfinite(band.low).any():
        (x, low), (_, high) = panel.x.line(band.x, band.low), panel.x.line(band.x, band.high)
        axes.fill_between(_placed(panel.x, x), low, high, **BAND)
        handles[band.label, None] = _swatch(**BAND)
    _set_axis(axes, "x", panel.x)
    _set_axis(axes, "y", panel.y)
    return handles


def _draw_series(axes: Axes, panel: Panel, series: Series) -> Any:
    for across, up, name in series.named():
        side = 0 if series.role == "text" else 1 if 2 * across < panel.x.low + panel.x.high else -1
        place: Any = {"ha": ("center", "left", "right")[side], "va": "center", "size": 8}
        axes.annotate(
            _short(name, 24), (across, up), (5 * side, 0), "data", "offset points", **place
        )
    if series.role == "bars":
        axes.barh(series.y, series.x, 0.7, color=CLASS_COLORS[series.group or 0])
        return _swatch(color=CLASS_COLORS[series.group or 0])
    x, y = panel.x.line(series.x, series.y) if series.role == "curve" else (series.x, series.y)
    return axes.plot(_placed(panel.x, x), _placed(panel.y, y), **_look(series, panel))[0]


def _swatch(**look: Any) -> Any:
    """An area for the legend. One that is drawn cannot stand in the legend of another figure."""
    from matplotlib.patches import Patch

    return Patch(**look)


def _look(series: Series, panel: Panel) -> dict[str, Any]:
    if series.role in MARKS:
        return MARKS[series.role]
    color = None if series.group is None else CLASS_COLORS[series.group]
    if series.role == "curve":
        return {"color": color or BLUE, "lw": 2}
    crowding = np.log10(max(10, sum(len(other.x) for other in panel.series))) - 1  # 0 to 2
    look = {"marker": "o", "ls": "", "ms": 5.5 - 1.4 * crowding, "mfc": color or "#333333"}
    if panel.field:
        return look | {"mec": "white", "mew": 0.6 - 0.2 * crowding}
    return look | {"mew": 0, "alpha": 0.85 - 0.22 * crowding}


def _draw_field(axes: Axes, panel: Panel, field: Field) -> None:
    from matplotlib.ticker import MaxNLocator

    x, y, shades = _placed(panel.x, field.x), _placed(panel.y, field.y), field.shades
    axes.set_title(_short(shades.label), loc="left", size=9, pad=3)
    if shades.levels:
        for group, color in enumerate(CLASS_COLORS[: len(shades.levels)]):
            inside = (field.values == group).astype(float)
            axes.contourf(x, y, inside, [0.5, 1.5], colors=[color], alpha=0.22)
        return
    flat = shades.high - shades.low <= 1e-12 * abs(shades.high)
    low, high = shades.limits() if flat else (shades.low, shades.high)
    levels = np.asarray(MaxNLocator(12).tick_values(low, high))
    values = np.ma.masked_invalid(field.values.clip(levels[0], levels[-1]))
    filled = axes.contourf(x, y, values, levels, cmap="viridis")
    bar = axes.figure.colorbar(filled, ax=axes, pad=0.02)
    bar.ax.spines[:].set_visible(False)


def _set_axis(axes: Axes, name: str, axis: Axis) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import LogFormatter, MaxNLocator

    ruler = getattr(axes, f"{name}axis")
    if axis.scale == "log":
        axes.set(**{f"{name}scale": "log"})
        ruler.set_major_formatter("{x:g}")  # the default writes mathtext
        ruler.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
    elif axis.scale == "count":
        ruler.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif axis.scale == "date":
        locator = AutoDateLocator(minticks=2, maxticks=6)  # the default's labels collide
        ruler.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    elif axis.scale == "hidden":
        ruler.set_visible(False)
        axes.spines["bottom" if name == "x" else "left"].set_visible(False)
    elif axis.levels and name == "y":
        ruler.set_ticks(axis.grid(), [_short(level, 22) for level in axis.levels], size=8)
    elif axis.levels:
        crowded = max(map(len, axis.levels)) * len(axis.levels) > 34
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ruler.set_ticks(axis.grid(), [_short(level, 16) for level in axis.levels], **slant)
    limits = tuple(_placed(axis, np.array(axis.limits())))
    if axis.levels and name == "y":
        limits = limits[::-1]
    axes.set(**{f"{name}label": _short(axis.label), f"{name}lim": limits})


def _placed(axis: Axis, values: Floats) -> np.ndarray:
    return (values * 1e3).astype("datetime64[ms]") if axis.scale == "date" else values


def _short(text: str, most: int = 36) -> str:
    text = plain(text)
    return text if len(text) <= most else text[: most - 1] + "…"
