"""Charts as text and as files."""

from xml.etree import ElementTree

import click
import matplotlib.style
import numpy as np
import pytest
from rich.cells import cell_len

from gmbl import Dataset, Model
from gmbl.errors import GmblError
from gmbl.plot.chart import Axis, Chart, Field, Panel, Series
from gmbl.plot.figure import draw, inline_svgs
from gmbl.plot.terminal import SHADES, chart_lines
from gmbl.reports.charts import model_chart

pytestmark = pytest.mark.filterwarnings("error")

T = np.linspace(0, 1, 30)
WAVE = np.sin(40 * T)
AWKWARD = {
    "constant output": (np.c_[T, WAVE], 0 * T + 5, "L60:99"),
    "no used input": (T[:, None], WAVE, "A90:-"),
    "two rows": ([[0], [1]], [1, 2], "L90:9"),
    "huge and tiny": (np.c_[1e-30 * T, 1e40 * WAVE], 1e20 * T, "L60:99"),
    "far from zero": (np.c_[1.7e9 + T, WAVE], 1e7 + T, "L60:99"),
    "dates": ({"day": [f"2026-03-{d:02}" for d in range(1, 31)], "b": WAVE}, T, "L60:99"),
    "the last date": ({"until": ["9999-12-31 23:59:59.999999", "2026-03-01"] * 15}, T, "L60:9"),
    "the first date": ({"since": ["0001-01-01", "0001-01-02", "2026-03-01"] * 10}, T, "L60:9"),
    "many classes": (np.c_[T, WAVE], [f"class {i % 13}" for i in range(30)], "A03:99"),
    "wide letters": ({"温度" * 15: T, "k": ["東京", "大阪"] * 15}, WAVE, "A40:99"),
}


def text(chart, width=80):
    return [click.unstyle(line) for line in chart_lines(chart, width)]


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_is_drawn_within_the_terminal_and_to_a_file(name, tmp_path):
    x, y, gmstring = AWKWARD[name]
    chart = model_chart(Model(Dataset(x, y), gmstring))
    panels = sum(map(len, chart.groups))
    for width in (40, 130):
        lines = text(chart, width)
        assert max(map(cell_len, lines)) <= width
        assert "".join(lines).count("┌") == panels
    figure = draw(chart, tmp_path / "chart.svg")
    assert sum(bool(axes.get_xlabel()) for axes in figure.axes) == panels


def test_shades_and_marks_land_where_they_belong():
    across, up = Axis("a", 1, 100, "log"), Axis("b", 0, 1)
    sampled = Field.sample(
        across, up, lambda at: np.where(at[:, 1] < 0.2, np.nan, np.log10(at[:, 0]))
    )
    star = Series("optimum", np.array([10.0]), np.array([1.01]), "optimum")
    panel = Panel(across, up, [star], field=Field(*sampled, Axis("z", 0, 2)))
    rows = [line.split("│")[1] for line in text(Chart("", [], [[panel]])) if "│" in line]
    assert rows[0].index("★") == pytest.approx(len(rows[0]) / 2, abs=1)
    assert "".join(dict.fromkeys(rows[3].strip())) == SHADES
    assert not rows[-1].strip()


def test_names_stay_plain_text(tmp_path):
    names = ["$\\frac{a$ $b$", "[red]x\x1b[2J", "<b>&"]
    labels = ["_hidden", "$1 and $2"] * 15
    data = Dataset({names[0]: T, names[1]: WAVE, names[2]: labels}, labels[::-1])
    model = Model(data, "A03:999")
    model.plot(tmp_path / "names.svg")
    drawn = set(ElementTree.parse(tmp_path / "names.svg").getroot().itertext())
    shown = "\n".join(chart_lines(model_chart(model), 120))
    for name in (names[0], "[red]x\\x1b[2J", names[2], *labels[:2]):
        assert name in drawn
        assert name in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_the_same_model_gives_the_same_file(name, start, tmp_path):
    model, path = Model(Dataset(T[:, None], WAVE), "A90:-"), tmp_path / name
    model.plot(path)
    first = path.read_bytes()
    model.plot(path)
    assert first.startswith(start)
    assert path.read_bytes() == first


def test_an_unknown_format_names_the_remedy(tmp_path):
    model = Model(Dataset(T[:, None], WAVE), "A03:9")
    with pytest.raises(GmblError, match=r"\.png, \.svg or \.pdf"):
        model.plot(tmp_path / "fit.csv")
    assert not list(tmp_path.iterdir())


def test_thinning_keeps_the_outlier():
    x = np.linspace(0, 1, 1000)
    y = np.where(np.arange(1000) == 501, 1.0, 0.0)
    panel = Panel(Axis("a", 0, 1, "count"), Axis("b", 0, 1), [Series("points", x, y)])
    rows = [line.split("│")[1] for line in text(Chart("", [], [[panel]])) if "│" in line]
    assert rows[0].strip() == "o"


def test_bars_in_the_terminal_start_at_zero_and_are_to_scale():
    panel = Panel.of_bars("effect", ["up", "down", "none"], np.array([3.0, -1.0, 0.0]))
    up, down, none = text(Chart("", [], [[panel]]))[-3:]
    assert up.count("█") == pytest.approx(3 * down.count("█"), abs=2)
    assert down.rindex("█") + 1 == up.index("█")
    assert [line.split()[-1] for line in (up, down, none)] == ["3", "-1", "0"]


def test_named_points_are_digits_with_a_key_in_the_terminal():
    points = Series("points", np.arange(3.0), np.arange(3.0), names=("", "", "far out"))
    lines = text(Chart("", [], [[Panel.with_diagonal("a", "b", [points])]]))
    assert next(line for line in lines if "│" in line).split("│")[1].strip().endswith("1")
    assert lines[-1].split() == ["1", "far", "out"]


def test_a_users_dark_style_changes_no_picture(tmp_path):
    chart = model_chart(Model(Dataset(T, WAVE), "L60:9"))

    def pictures():
        draw(chart, tmp_path / "chart.svg")
        page = [svg for _, svg in inline_svgs(chart, "a")[0][0]]
        return (tmp_path / "chart.svg").read_text(), page

    usual = pictures()
    with matplotlib.style.context("dark_background"):
        assert pictures() == usual
