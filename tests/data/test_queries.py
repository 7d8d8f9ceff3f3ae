import io
import os
import sys

import numpy as np
import pytest

from gmbl.data import queries
from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError


@pytest.fixture
def schema(load):
    return load("id,y,a,color\n1,5,1,b\n2,6,2,dark red\n3,7,3,a\n", target="y", ignore="id").schema


@pytest.fixture
def ask(schema, save):
    return lambda text, **options: list(queries.from_file(save(text, "q.csv"), schema, **options))


@pytest.mark.parametrize(
    "text",
    [
        "a,color\n1.5,a\n2,dark red\n",
        "My queries\nnote;COLOR ;a\nu;a;1,5\nv;dark red;2\n;;\n;;\n",
        '# a color\n1.5 a\n2 "dark red"\n',
        "1.5,a\n2,dark red",
        "# Monday, noon\n1.5,a\n2,dark red",
        '# my queries\n1.5 a\n2 "dark red"',
        "7,,1.5,a\n8,,2,dark red\n",
        "7,1.5,a\n8,2,dark red\n",
    ],
)
def test_columns_match_by_name_or_position(ask, text):
    (batch,) = ask(text)
    assert batch.x.tolist() == [[1.5, 0], [2, 2]]
    assert batch.columns[batch.names.index("a")] == [1.5, 2]


@pytest.mark.parametrize("header", ["", "a,color\n"])
def test_every_row_is_a_query(ask, header):
    (batch,) = ask(header + ",\n?,b\n1,\n,\n2,pink\n")
    nan = np.nan
    np.testing.assert_equal(batch.x, [[nan, nan], [nan, 1], [1, nan], [nan, nan], [2, -1]])
    assert batch.columns == [[None, None, 1, None, 2], [None, "b", None, None, "pink"]]


def test_an_unused_input_may_be_absent(ask):
    np.testing.assert_equal(ask("a\n1,5\n", used=[True, False])[0].x, [[1.5, np.nan]])
    with pytest.raises(GmblError, match=r"q\.csv has no column color"):
        ask("a\n1\n")


def test_one_input_with_a_decimal_comma_needs_its_name(load, save):
    schema = load("a;y\n0,5;1\n").schema
    with pytest.raises(GmblError, match="two columns or be a decimal mark"):
        next(queries.from_file(save("1,5\n"), schema, decimal=","))
    assert next(queries.from_file(save("a\n1,5\n"), schema, decimal=",")).x.tolist() == [[1.5]]


def test_a_unit_is_dropped_with_a_notice(ask):
    (batch,) = ask("a,color\n5%,b\n")
    assert (batch.x[0, 0], batch.notices) == (5, ["Read a as numbers, without '%'."])


def test_old_predictions_are_not_echoed(ask):
    assert ask("a,color,y_pred,y_low,note\n1,b,2,3,x\n")[0].names == ["a", "color", "note"]


def test_no_rows_still_give_the_names(ask):
    for text in ("", "a,color\n", "# nothing yet\n"):
        (batch,) = ask(text)
        assert (batch.names, batch.x.shape) == (["a", "color"], (0, 2))


def test_a_level_in_another_case_is_unseen_and_says_why(ask):
    (batch,) = ask("a,color\n1,Dark Red\n")
    assert batch.x[0, 1] == -1 and "'dark red' and 'Dark Red'" in batch.notices[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3 4 5\n", r"line 1: expected 2 values in a row \(a, color\), or all 4"),
        ("1 b\noops b\n", "line 2, column 1 .*'oops' is not a number"),
        ("1\n2 b\n3 b\n", "line 1: the row has 1 cell"),
        ("size,hue\n1,b\n", "no column a"),
    ],
)
def test_faulty_files(ask, text, message):
    with pytest.raises(GmblError, match=message):
        ask(text)


def test_a_long_file_comes_in_batches_that_share_a_notation(save, small_blocks):
    schema = Dataset({"day": ["2026-01-01"], "a": [1]}, [1]).schema
    path = save("day\ta\n13/02/2026\t0,5\n" + "01/02/2026\t1,234\n" * 99)
    batches = list(queries.from_file(path, schema))
    x = np.vstack([batch.x for batch in batches])
    assert max(map(len, batches)) < 15 and len(x) == 100
    assert (x[1:] == [x[0, 0] - 12 * 86400, 1.234]).all()


@pytest.mark.parametrize("header", [b"", b"a,color\n"])
def test_a_pipe_is_answered_without_waiting_for_more(schema, monkeypatch, header):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # Reading ahead would then end the stream, and not hang.
    with open(reading, "rb") as pipe, open(writing, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        batches = queries.from_file("-", schema)
        if header:
            feed.write(header)
            assert len(next(batches)) == 0
        for sent, rows in [(b"1,b\n", 1), (b"2,b\n3,b\n4,", 2), (b"b\r\n", 1), (b",\n", 1)]:
            feed.write(sent)
            assert len(next(batches)) == rows


def test_texts(schema):
    texts = ['1.5 "dark red"', "1.5, dark red", "1.5;dark red", "color=dark red,A=1.5"]
    (batch,) = queries.from_texts(texts, schema)
    assert batch.x.tolist() == [[1.5, 2]] * 4
    assert (batch.names, batch.columns) == (["a", "color"], [[1.5] * 4, ["dark red"] * 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1", r"--query '1': expected 2 values in a row \(x1, x2\), but found 1"),
        ("1 2 3", "but found 3"),
        ("", "but found 0"),
        ("1,5 2", "decimal point"),
        ("1,5;2", "decimal point"),
        ("1 two", r"--query '1 two', column 2 \(x2\): 'two' is not a number"),
        ("#1 2", "'#1' is not a number"),
        ("x1=1 x3=2", "no column x2"),
    ],
)
def test_faulty_texts(text, message):
    with pytest.raises(GmblError, match=message):
        list(queries.from_texts([text], Dataset([[1, 2]], [3]).schema))


def piped(monkeypatch, schema, lines):
    """The batch for each line, sent once the one before has been answered."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        batches = queries.from_file("-", schema)
        return [next(batches) for line in lines if feed.write(f"{line}\n".encode())]


@pytest.mark.parametrize(
    "lines",
    [
        ["50,5;3", "50.5;3", "50;3.125"],
        ["50,5;3", "50;3.125"],
        ["50.5;3", "50;3,125"],
        ['"1,234.5",3', '"1,234",3'],
    ],
)
def test_no_line_of_a_pipe_makes_a_later_number_a_thousandfold(monkeypatch, lines):
    *earlier, last = piped(monkeypatch, Dataset([[1, 2]], [3]).schema, lines)
    assert all(map(len, earlier)) and not len(last) and "'# decimal: point'" in last.fault


def test_what_a_pipes_line_shows_for_later_ones_is_announced_once(monkeypatch):
    schema = Dataset({"day": ["2026-01-01"], "a": [1]}, [1]).schema
    lines = ["2026-01-01;1", "13/02/2026;0.5", "01/02/2026;3.125", "02/13/2026;1", "01/02/2026;1"]
    first, shown, later, _, doubted = piped(monkeypatch, schema, lines)
    assert (later.x - shown.x).tolist() == [[-12 * 86400, 2.625]] and not first.notices
    assert "decimal point" in shown.notices[0] and "day first" in shown.notices[1]
    assert set(later.notices).isdisjoint(shown.notices) and "day or the month" in doubted.fault
