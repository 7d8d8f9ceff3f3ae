"""A report as one HTML file."""

import numpy as np
import pytest

from gmbl.errors import GmblError
from gmbl.plot.chart import Axis, Chart, Field, Panel, Series
from gmbl.reports.page import Page
from gmbl.reports.sections import KeyFigure, KeyFigures, Notice, Section, Table
from tests.browser import NARROW, WIDE, view

pytestmark = pytest.mark.filterwarnings("error")

BARE = Page("Title", "", [Section("Words", ["Some."]), Section("Empty", [""])])


def page_about(name):
    """Each kind of block and of series, with this text wherever text can stand."""
    x, unit = np.linspace(0, 1, 3), Axis(name, 0, 1)
    points = Series("points", x, x**2, name, names=(name, "", name))
    field = Field(*Field.sample(unit, unit, lambda at: at.sum(axis=1)), unit)
    panels = [
        Panel.of_bars(name, [name, "b", "c"], x - 0.3),
        Panel.with_diagonal(name, name, [points]),
        Panel(unit, unit, [points], field=field),
    ]
    chart = Chart(name, [name], [panels])
    blocks = [
        name * 20,
        Notice(name),
        KeyFigures([KeyFigure(name, name, name)] * 4),
        Table([name, *"abcdefghijklmnop"], [[name, *["1234.5"] * 16]]),
        chart,
        Chart("Again", [], [panels[2:]]),
    ]
    return Page(name, name, [Section(name, blocks)])


def test_panels_stand_side_by_side_if_there_is_room_and_nothing_sticks_out(tmp_path):
    page_about("温度_of_the_bath").save(tmp_path / "page.html")
    wide, narrow = (view(tmp_path / "page.html", width) for width in (WIDE, NARROW))
    wide.check()
    narrow.check()
    assert len({top for _, top, _, _ in wide.panels[:3]}) == 1
    assert len({top for _, top, _, _ in narrow.panels}) == 4


def test_users_text_stays_text(tmp_path):
    name = '"><b>$x$&lt;{{1}}\x1b'
    page_about(name).save(tmp_path / "page.html")
    seen, shown = view(tmp_path / "page.html"), name.replace("\x1b", "\\x1b")
    seen.check()
    assert "b" not in seen.tags
    assert seen.text.count(shown) >= 40
    assert seen.drawn_text.count(shown) >= 12


def test_a_report_replaces_only_a_report(tmp_path):
    path = tmp_path / "page.html"
    BARE.save(path)
    first = path.read_bytes()
    assert b"Words" in first and b"Empty" not in first
    path.write_bytes(first.replace(b"\n", b"\r\n"))  # as git may check it out
    BARE.save(path)
    assert path.read_bytes() == first

    path.write_text("<!DOCTYPE html>\n<p>My notes on gmbl")
    with pytest.raises(GmblError, match="not replaced"):
        BARE.save(path)
    assert "My notes" in path.read_text()
    with pytest.raises(GmblError, match=r"in \.html"):
        BARE.save(tmp_path / "page.pdf")
