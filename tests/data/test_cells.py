"""Numbers, dates, labels and missing values."""

import calendar

import numpy as np
import pytest

from gmbl.data.cells import format_date
from gmbl.errors import GmblError


@pytest.fixture
def column(read):
    def column(cells, separator="\t", beside="1", above=""):
        rows = "".join(f'"{cell}"{separator}{beside}\n' for cell in cells.split("|"))
        return read(f"{above}a{separator}y\n{rows}").columns[0]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1e3|-.5|+2.|1.5D+02", [1000, -0.5, 2, 150]),
        ("\u22123.5|\uff11\uff12\uff0e\uff15", [-3.5, 12.5]),
        ("1,234.5|1,234|12", [1234.5, 1234, 12]),
        ("1.234,5|1.234|12", [1234.5, 1234, 12]),
        ("1,234,567|1,234|12,34,567", [1234567, 1234, 1234567]),
        ("1\xa0234,5|1 234 567|1'234", [1234.5, 1234567, 1234]),
        ("0,125|1,234", [0.125, 1.234]),
        ("1.234|5.678", [1.234, 5.678]),
        ("1.5|2,5", [1.5, 2.5]),
        ("5%|12.5 %", [5, 12.5]),
        ("$1,200.50|-$3", [1200.5, -3]),
        ("12 kg|3,5 kg|4", [12, 3.5, 4]),
        ("50%|52%|57|0", [50, 52, 57, 0]),
        ("($10.00)|$(4.50)|$-|$ -|$1,016.00|7", [-10, -4.5, 0, 0, 1016, 7]),
        ("(2,5 €)|- €|3 €", [-2.5, 0, 3]),
        ("(5%)|6%", [-5, 6]),
    ],
)
def test_numbers(column, cells, values):
    assert column(cells).numbers().tolist() == values


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        ("1,234|12", {"separator": ";"}, 1.234),
        ("1,234|12", {"beside": "0.5"}, 1234),
        ("1,234|12", {"beside": "0,5"}, 1.234),
        ("1,234|12", {"separator": ",", "beside": "0.5"}, 1234),
        ("1.234|12", {"separator": ";", "beside": "0,5"}, 1234),
        ("1.234|12", {"separator": ";", "beside": "0.5"}, 1.234),
        ("1.234|12", {"separator": ";", "above": "# decimal: point\n"}, 1.234),
        ("1,234|12", {"separator": ",", "above": "# decimal: comma\n"}, 1.234),
    ],
)
def test_the_rest_of_the_file_settles_a_mark(column, cells, options, first):
    assert column(cells, **options).numbers()[0] == first


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("12|1,234", {}, "line 3, column 1 .*'1,234' could have a decimal mark or a thousands"),
        ("12|1,234", {"separator": ","}, "could have a decimal mark"),
        ("12|1.234", {"separator": ";"}, "could have a decimal mark"),
        ("1.5|2,5|1.234", {}, "could have a decimal mark"),
        ("01/02/2026|03/04/2026", {}, "could have the day or the month first"),
        ("13/02/2026|02/13/2026|03/04/2026", {}, "line 4.*day or the month"),
        ("2026-01-31|2026-02-30|2026-03-01", {}, "'2026-02-30' is not a date"),
        ("1|2|1_000", {}, "'1_000' is not a number"),
        ("1|2|10²", {}, "is not a number"),
        ("0.1|0.2|5%", {}, "'5%' is not a number"),
        ("<1|<1|<1|<1|<1|2|3|4|5", {}, "'<1' is not a number"),
        ("<0.1|<0.1|<0.1|<0.1|0.2", {}, "line 2.*'<0.1' is not a number"),
        ("n.d.|n.d.|n.d.|> 90|0.2", {}, "'n.d.' is not a number"),
        ("50%|52%|0.57", {}, "line 4.*'0.57' could be a fraction"),
        ("50%|52%|oops", {}, "line 4.*'oops' is not a number"),
        ("5 kg|7 kg|300 g", {}, "line 4.*'300 g' is not a number"),
        ("(1.5)|(2.5)|3.5", {}, "'.1.5.' is not a number"),
        ("2 oops", {}, "'2 oops' is not a number"),
        ("1|-inf", {}, "line 3, column 1 .*'-inf' is infinite"),
        ("1|1e999", {}, "is infinite"),
    ],
)
def test_no_guessing(column, cells, options, message):
    found = column(cells, **options)
    assert found.kind != "text" or "|" not in cells
    with pytest.raises(GmblError, match=message):
        found.numbers()


@pytest.mark.parametrize("cells", ["5 mg|10 mg|placebo|" * 4, "<18|18-25|26-65|>65|", "S|M|L|42|"])
def test_levels_that_hold_numbers(column, cells):
    assert column(cells.rstrip("|")).kind == "text"


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2026-12", (2026, 12, 1, 0, 0, 0)),
        ("2026-12-31T08:30:15Z", (2026, 12, 31, 8, 30, 15)),
        ("2026-12-31 08:30+02:00", (2026, 12, 31, 6, 30, 0)),
        ("31.12.2026 8:30", (2026, 12, 31, 8, 30, 0)),
        ("12/31/2026 12:05 AM", (2026, 12, 31, 0, 5, 0)),
        ("20261231T083000Z", (2026, 12, 31, 8, 30, 0)),
        ("2026-W01-1", (2025, 12, 29, 0, 0, 0)),
        ("Monday, March 16, 2026", (2026, 3, 16, 0, 0, 0)),
        ("Mon, 16 Mar 2026 08:30:00 GMT", (2026, 3, 16, 8, 30, 0)),
        ("March 16th, 2026 at 8:30\u202fp.m.", (2026, 3, 16, 20, 30, 0)),
        ("3/16/2026 8:30\u202fAM", (2026, 3, 16, 8, 30, 0)),
        ("16Mar2026", (2026, 3, 16, 0, 0, 0)),
        ("Jan-2026", (2026, 1, 1, 0, 0, 0)),
        ("8:30:15 pm", (1970, 1, 1, 20, 30, 15)),
    ],
)
def test_dates_are_seconds(column, cell, moment):
    dates = column(cell)
    assert (dates.kind, dates.numbers().tolist()) == ("date", [calendar.timegm(moment)])
    assert column(format_date(dates.numbers()[0])).numbers() == dates.numbers()


def test_one_date_or_a_comment_settles_the_order(column):
    first_of_february = column("2026-02-01").numbers()[0]
    assert column("01/02/2026|13/02/2026").numbers()[0] == first_of_february
    assert column("02/01/2026|02/13/2026").numbers()[0] == first_of_february
    assert column("02/01/2026", above="# dates: month first\n").numbers()[0] == first_of_february


def test_missing_cells_keep_their_text(column):
    cells = "1.50||?|NA|NaN|n/a|#DIV/0!|#N/A|fail|FAIL|null"
    assert np.isnan(column(cells).numbers()).tolist() == [False] + [True] * 10
    assert column(cells).texts() == cells.split("|")


@pytest.mark.parametrize(
    ("cells", "codes", "levels"),
    [
        ("pass|fail|NA|pass", [1, 0, -1, 1], ["fail", "pass"]),
        ("K|Na|None|?", [0, 1, 2, -1], ["K", "Na", "None"]),
        (" b |a|b", [1, 0, 1], ["a", "b"]),
        ("caf\xe9|cafe\u0301|caf\xe9\0", [0, 0, 0], ["caf\xe9"]),
        ("\x1b[31mred\x1b[0m|red|\x1b]0;x\x07", [1, 1, 0], ["\\x1b]0;x\\x07", "red"]),
        ("10|9|9.0|fail|-0|0", [2, 1, 1, -1, 0, 0], ["0", "9", "10"]),
        ("007|7", [1, 0], ["7", "007"]),
        ("12345678901234567890|12345678901234567891", [0, 1], None),
        ("'t Hooft|'NA|'=1+1", [0, 2, 1], ["'t Hooft", "=1+1", "NA"]),
    ],
)
def test_labels(column, cells, codes, levels):
    found = column(cells).labels()
    assert (found[0].tolist(), found[1]) == (codes, levels or cells.split("|"))


def test_ways_to_write_a_day(column):
    cells = "2026-12-31|31.12.2026|31.12.26|2026/12/31|31/12/2026|12/31/26|31 Dec 2026|31-Dec-26"
    days = column(cells + "|December 31, 2026").numbers()
    assert set(days.tolist()) == {calendar.timegm((2026, 12, 31, 0, 0, 0))}


@pytest.mark.parametrize("cell", ["Jan-26", "26-Jan", "03/2026", "16 März 2026", "2026年3月"])
def test_a_date_that_cannot_be_read_gets_a_notice(load, cell):
    text = f"when,y\n{cell},1\n{cell},2\n"
    assert f"since '{cell}' is no date" in load(text).notices[0]
    assert (
        load(text, categorical="when").notices == load(text.replace(cell, "Marl 2")).notices == []
    )


def test_a_spreadsheets_error_is_missing_in_any_language(column):
    cells = "1|#¡DIV/0!|#VALORE!|Err:502|#¿NOMBRE?|#ДЕЛ/0!|#I/T|#DEEL/0!|#NV|#SAKNAS!"
    assert np.isnan(column(cells).numbers()).tolist() == [False] + [True] * 9
    assert column("#1|#A1|#wow!|#FF0000").labels()[0].min() == 0


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("a;y\n1.234;2,5\n", "the point in a as a thousands mark"),
        ("a;y\n1,234;2\n", "the comma in a as a decimal mark"),
        ("a,b,y\n01/02/2026,13/02/2026,1\n", "a with the day first"),
        ("a,y\n21/03/15,1\n", "'21/03/15' is 2015-03-21"),
        ("a;y\n1,234;2,5\n", None),
        ("a,y\n1.234,2\n", None),
        ("# decimal: comma\na;y\n1.234;2,5\n", None),
        ("a,y\n01/02/2026,1\n13/02/2026,2\n", None),
        ("a,y\n21/03/85,1\n", None),
    ],
)
def test_a_choice_between_two_readings_is_announced(load, text, notice):
    assert [notice in found for found in load(text).notices] == ([True] if notice else [])


def test_a_trailing_minus_is_a_sign_but_not_in_a_grade(load):
    assert load("a;y\n1;9,65-\n2;1.200,5-\n3;4\n").y[:, 0].tolist() == [-9.65, -1200.5, 4]
    assert len(load("a,y\n1+,1\n2-,2\n2,3\n3+,4\n").schema.inputs[0].levels) == 4
    with pytest.raises(GmblError, match="'5-' is not a number"):
        load("a,y\n1,5-\n2,7-\n3,8-\n4,1\n")
