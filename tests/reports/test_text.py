import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmbl.reports.text import format_number, table_lines


def test_numbers_align_at_the_point_and_text_at_the_left():
    assert table_lines(["name", "value"], [["水", 1.25], ["bb", -30], [None, float("nan")]]) == [
        "name   value",
        "水      1.25",
        "bb    -30",
        "",
    ]


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_numbers_keep_six_digits(value):
    assert float(format_number(value)) == pytest.approx(value, rel=5.1e-6)


def test_a_large_number_keeps_every_digit_before_its_point():
    assert format_number(1700000002.25) == "1700000002"


def test_a_narrow_terminal_folds_columns_and_cuts_nothing():
    shown = table_lines(["a", "b", "c"], [[123456.0, 0.000123456, 7], [1, None, None]], 20)
    assert shown[:3] == ["     a            b", "123456  0.000123456", "     1"]
    assert shown[3:] == ["", "     a  c", "123456  7"]


def test_users_text_stays_text():
    header, row = table_lines(["[red]a[/red]\x1b]0;x\x07"], [["\x1b[2J:smile:"]])
    assert header == "[red]a[/red]\\x1b]0;x\\x07"
    assert row == "\\x1b[2J:smile:"
