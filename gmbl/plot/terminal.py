"""Draws a chart as text, with uniplot. It reads as well without its ANSI colours."""

import re
import textwrap
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len, chop_cells, set_cell_size
from uniplot import plot_to_string

from gmbl.arrays import Floats
from gmbl.data.text import plain
from gmbl.plot.chart import Axis, Chart, Field, Panel, Series

HEIGHT = 13  # lines inside a panel's frame
NARROWEST, WIDEST = 40, 72  # columns of a panel, with its labels
SHADES = "·░▒▓█"
FILLS = "·-:~+=/^,_"  # of the area where each class is predicted
SYMBOLS = {
    "points": "o",
    "curve": "•",
    "guide": "-",
    "optimum": "★",
    "failed": "x",
    "pending": "?",
    "limit": "!",
    "region": "+",
}
COLORS = {
    "limit": "red",
    "region": "green",
    "curve": "magenta",
    "optimum": "red",
    "failed": "red",
    "pending": "yellow",
}
CLASS_COLORS = ("blue", "yellow", "green", "magenta", "red", "cyan")
# uniplot colours all series or none, and white is lost on a light terminal, so its code is removed.
PLAIN, _PLAIN_CODE = "white", "\x1b[37m"
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")


class _Layer(NamedTuple):
    x: Floats
    y: Floats
    line: bool
    symbol: str
    color: str


def chart_lines(chart: Chart, width: int) -> list[str]:
    width = max(width, NARROWEST)
    rows = chart.rows(width // NARROWEST if sum(map(len, chart.groups)) > 2 or width > 120 else 1)
    each = min(width // max(map(len, rows)), WIDEST)
    lines = textwrap.wrap(plain(f"{chart.title}. {' '.join(chart.notes)}"), min(width, 100))
    lines = [part for line in lines for part in chop_cells(line, width)]  # for wide letters
    for row in rows:
        blocks = [_panel_lines(panel, each - 1) for panel in row]
        lines.append("")
        for parts in zip_longest(*blocks, fillvalue=""):
            padded = (part + " " * (each - cell_len(_COLOR_CODE.sub("", part))) for part in parts)
            lines.append("".join(padded).rstrip())
    if band := next((panel.band for row in rows for panel in row if panel.band), None):
        lines += ["", f"\x1b[35mMiddle: fit.\x1b[0m \x1b[36mOuter: {band.label}.\x1b[0m"]
    return lines


def _panel_lines(panel: Panel, width: int) -> list[str]:
    if any(series.role == "bars" for series in panel.series):
        return _bar_lines(panel, width)
    # Braille has the finest dots, but one shape for all, so what must be told apart gets symbols.
    classes = any(series.group is not None for series in panel.series)
    named = _numbered(panel)
    symbolic = bool(panel.field or named) or classes or panel.x.scale == "count"
    inner = width - 11
    x_min, x_max = _placed(panel.x, np.array(panel.x.limits()))
    y_min, y_max = _placed(panel.y, np.array(panel.y.limits()))
    layers = _field_layers(panel, panel.field, inner) if panel.field else _band_layers(panel)
    layers += [layer for series in panel.series for layer in _layers(series, panel, inner)]
    layers += [_Layer(np.array([x]), np.array([y]), False, n, PLAIN) for n, (x, y, _) in named]
    layers = [layer for layer in layers if np.isfinite(layer.x + layer.y).any()]
    layers = layers or [_Layer(np.array([panel.x.low]), np.array([panel.y.low]), False, " ", PLAIN)]
    # A line costs time for every pixel of its length, also outside the frame.
    reach = np.array(panel.y.limits()) + np.array([-3, 3]) * np.ptp(panel.y.limits())
    text = plot_to_string(
        xs=[_placed(panel.x, layer.x) for layer in layers],
        ys=[_placed(panel.y, layer.y.clip(*reach)) for layer in layers],
        lines=[layer.line for layer in layers],
        color=[layer.color for layer in layers],
        force_ascii_characters=[layer.symbol for layer in layers],
        character_set="ascii" if symbolic else "braille",
        x_min=x_min,
        x_max=x_max,
        y_min=y_min,
        y_max=y_max,
        x_labels=not panel.x.levels and panel.x.scale != "hidden",
        y_labels=panel.y.scale != "hidden",
        x_gridlines=[],
        y_gridlines=[],
        width=inner,
        height=HEIGHT,
        line_length_hard_cap=width,
    )
    # Its labels have thousands separators, which would make a year 2,007.
    text = re.sub(
        r"\d+(,\d{3})+", lambda found: found[0].replace(",", "").ljust(len(found[0])), text
    )
    picture = text.replace(_PLAIN_CODE, "").split("\n")
    inner = len(picture[0]) - 2  # long labels take from it
    if panel.x.levels:
        picture.append(_level_labels(panel.x.levels, inner))
    caption = [_clipped(_name(panel.x), inner + 2).center(inner + 2)]
    key = textwrap.wrap(_key(panel), width) if symbolic else []
    return [_clipped(_name(panel.y), width), *picture, *caption, *key]


def _bar_lines(panel: Panel, width: int) -> list[str]:
    """A line for each bar: its name, the bar, and its length."""
    bars = {
        int(level): (length, series.group or 0)
        for series in panel.series
        if series.role == "bars"
        for length, level in zip(series.x, series.y, strict=True)
        if np.isfinite(length)
    }
    margin = min(max(cell_len(plain(name)) for name in panel.y.levels), width // 2 - 2)
    room = width - margin - 12
    scale = room / (panel.x.high - panel.x.low or 1)
    lines = [_clipped(panel.x.label, width)]
    for level, (length, group) in sorted(bars.items()):
        start, end = sorted(round((x - panel.x.low) * scale) for x in (0, length))
        bar = (" " * start + SHADES[-1 if group == 0 else 1] * (end - start)).ljust(room)
        lines.append(f"{set_cell_size(plain(panel.y.levels[level]), margin)} {bar} {length:.3g}")
    key = [
        f"{SHADES[1 if s.group else -1]} {s.label}" for s in panel.series if s.label and len(s.x)
    ]
    return [*lines, *textwrap.wrap(plain("  ".join(key)), width)]


def _numbered(panel: Panel) -> list[tuple[str, tuple[float, float, str]]]:
    """There is no room for names in the picture, so the first nine are digits with a key."""
    named = (entry for series in panel.series for entry in series.named())
    return list(zip("123456789", named, strict=False))


def _layers(series: Series, panel: Panel, inner: int) -> list[_Layer]:
    if series.role == "text":
        return []
    symbol, color = SYMBOLS[series.role], COLORS.get(series.role, PLAIN)
    if series.group is not None:
        symbol, color = _letter(series.group), CLASS_COLORS[series.group % len(CLASS_COLORS)]
    layer = _Layer(
        series.x, series.y, series.role in ("curve", "guide", "limit", "region"), symbol, color
    )
    if series.role == "points":
        # More points than this would blot the picture out. The lowest and highest always stay.
        room = inner * HEIGHT / (6 if panel.field else 4)
        total = sum(len(other.x) for other in panel.series if other.role == "points")
        kept = np.random.default_rng(0).random(len(series.x)) * total < room
        if np.isfinite(series.y).any():
            kept[[np.nanargmin(series.y), np.nanargmax(series.y)]] = True
        return [layer._replace(x=series.x[kept], y=series.y[kept])]
    if series.role == "optimum" and not panel.field:
        return [layer._replace(x=series.x.repeat(2), y=np.array(panel.y.limits()), line=True)]
    x, y = panel.x.line(series.x, series.y) if series.role == "curve" else (series.x, series.y)
    return [layer._replace(x=x, y=y)]


def _band_layers(panel: Panel) -> list[_Layer]:
    if not (band := panel.band):
        return []
    return [
        _Layer(*panel.x.line(band.x, edge), True, "-", "cyan") for edge in (band.low, band.high)
    ]


def _field_layers(panel: Panel, field: Field, inner: int) -> list[_Layer]:
    """A layer for each shade, with a point in the middle of each character that has it."""
    (x, columns), (y, rows) = _cells(panel.x, field.x, inner), _cells(panel.y, field.y, HEIGHT)
    x, y = np.meshgrid(x, y)
    values, shades = field.values[np.ix_(rows, columns)], field.shades
    if shades.levels:
        looks = [(FILLS[i], CLASS_COLORS[i % len(CLASS_COLORS)]) for i in range(len(shades.levels))]
    else:
        looks = [(shade, "cyan") for shade in SHADES]
        share = (values - shades.low) / (shades.high - shades.low or 1)
        values = np.floor(share * len(SHADES)).clip(0, len(SHADES) - 1)
    return [_Layer(x[values == i], y[values == i], False, *look) for i, look in enumerate(looks)]


def _cells(axis: Axis, grid: Floats, count: int) -> tuple[Floats, np.ndarray]:
    """The middles of the characters that the grid reaches, and the grid point nearest to each."""
    low, high = axis.limits()
    # uniplot puts the limits in the middles of the first and the last character.
    middles = replace(axis, low=low, high=high).grid(count)
    first, last = (np.abs(middles - end).argmin() for end in (grid[0], grid[-1]))
    middles = middles[first : last + 1]
    return middles, np.abs(middles[:, None] - grid).argmin(axis=1)


def _key(panel: Panel) -> str:
    entries = [
        f"{SYMBOLS[series.role] if series.group is None else _letter(series.group)} {series.label}"
        for series in panel.series
        if series.label and len(series.x)
    ]
    entries += [f"{digit} {name}" for digit, (_, _, name) in _numbered(panel)]
    if panel.field and (shades := panel.field.shades).levels:
        entries.append(
            "predicted: " + " ".join(f"{FILLS[i]}{_letter(i)}" for i in range(len(shades.levels)))
        )
    elif panel.field:
        entries.insert(0, f"{shades.label} {shades.low:.4g} {SHADES} {shades.high:.4g}")
    # Entries wrap whole, where they can.
    return "  ".join(plain(entry).replace(" ", "\xa0") for entry in entries)


def _level_labels(levels: tuple[str, ...], inner: int) -> str:
    edges = np.linspace(0, inner, len(levels) + 1).round().astype(int)
    slots = zip(levels, np.diff(edges).tolist(), strict=True)
    return " " + "".join(_clipped(level, room - 1).center(room) for level, room in slots)


def _placed(axis: Axis, values: Floats) -> np.ndarray:
    if axis.scale == "date":
        return values.astype("datetime64[s]")
    return np.log10(values) if axis.scale == "log" else values / _unit(axis)


def _name(axis: Axis) -> str:
    if axis.scale == "log":
        return f"log10 {axis.label}"
    return axis.label if _unit(axis) == 1 else f"{axis.label} / {_unit(axis):g}"


def _unit(axis: Axis) -> float:
    """uniplot writes numbers out in full, so huge and tiny ones are shown in a power of ten."""
    span = np.ptp(axis.limits())
    return 1 if axis.scale == "date" or 1e-2 < span < 1e6 else 10 ** np.floor(np.log10(span))


def _letter(group: int) -> str:
    return chr(ord("A") + group)


def _clipped(text: str, width: int) -> str:
    text = plain(text)
    return text if cell_len(text) <= width else set_cell_size(text, max(1, width))
