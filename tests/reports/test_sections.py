import subprocess
import sys
from dataclasses import dataclass

import numpy as np

from gmbl.reports.sections import (
    Command,
    KeyFigure,
    KeyFigures,
    Notice,
    Result,
    Section,
    Table,
    TableResult,
)


@dataclass
class Finding(Result):
    value: float
    notices: list[str]

    def sections(self):
        table = Table(["name", "value"], [["<b>\x1b", self.value]], digits=3)
        return [
            Section(
                "Found", ["It is so, and so on.", "", table, KeyFigures([KeyFigure("k", "1")])]
            ),
            Section("", []),
            Section("", [Notice("Mind."), Command("gmbl help and much more")]),
        ]


def test_a_result_is_text_html_and_json():
    found = Finding(np.float64(1.23456), ["a <note>"])
    assert str(found).splitlines() == [
        "Found",
        "  It is so, and so on.",
        "",
        "  name     value",
        "  <b>\\x1b   1.23",
        "",
        "Mind.",
        "  gmbl help and much more",
    ]
    html = found._repr_html_()
    assert "&lt;b&gt;\\x1b" in html and "a &lt;note&gt;" in html and ">1.23<" in html
    assert "<body" not in html and "<b>" not in html
    assert found.to_json() == {"value": 1.23456, "notices": ["a <note>"]}


def test_a_terminal_wraps_paragraphs_but_no_command():
    lines = Finding(1, []).text_lines(18, str.upper)
    assert lines[:3] == ["FOUND", "  It is so, and so", "  on."]
    assert lines[-2:] == ["MIND.", "  gmbl help and much more"]


def test_a_notebook_shows_the_first_of_many_rows():
    class Squares(TableResult):
        notices = ()

        def table(self):
            return ["n", "square"], [range(1000), [n * n for n in range(1000)]]

    assert str(Squares()).splitlines()[-1] == "999  998001"
    assert "first 100 of 1,000 rows" in Squares()._repr_html_()


def test_sections_load_nothing_heavy():
    code = "import sys, gmbl.reports.page; assert not {'numpy', 'jinja2', 'rich'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
