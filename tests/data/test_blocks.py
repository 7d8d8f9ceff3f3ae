"""A file of many blocks reads as it would in one."""

import gc
import tracemalloc

import numpy as np
import pytest

from gmbl.data.dataset import Dataset
from gmbl.data.formats import delimited
from gmbl.errors import GmblError

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.random.default_rng(0).normal(size=(120, 3)).round(4) * [1, 1e-9, 100]


def lines(separator=",", decimal="."):
    return [separator.join(map(repr, row)).replace(".", decimal) for row in VALUES.tolist()]


@pytest.mark.usefixtures("small_blocks")
class TestSmallBlocks:
    @pytest.mark.parametrize("marks", [",.", " .", ";,", ";.", "\t,"])
    def test_rows_and_line_numbers(self, load, marks):
        text = lines(*marks)
        text[100] = marks[0].join(["1", "NA", "2"])
        text[60:60] = ["# a note", *[""] * 80]
        data = load("\r\n".join(text))
        assert np.array_equal(np.hstack([data.x, data.y]), np.delete(VALUES, 100, axis=0))
        assert data.lines.tolist() == [*range(1, 61), *range(142, 182), *range(183, 202)]

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("1,oops,3", r"line 101, column 2 \(x2\): 'oops' is not a number"),
            ("1,1_0,3", "line 101, column 2"),
            ("1,2,-inf", "line 101, column 3 .* infinite"),
            ("1,2", "line 101: the row has 2 cells"),
            ("\n".join(["1,2,3,4"] * 50), "line 101: the row has 4 cells"),
        ],
    )
    def test_late_faults(self, load, row, message):
        with pytest.raises(GmblError, match=message):
            load("\n".join([*lines()[:100], row, *lines()[100:]]))

    @pytest.mark.parametrize(("separator", "late"), [(";", "2.5"), (";", "2,5"), ("\t", "2,5")])
    def test_the_decimal_mark_may_show_late(self, read, separator, late):
        table = read(f"1{separator}2\n" * 100 + f"1{separator}{late}\n")
        assert (table.columns[1].numbers()[-1], table.dialect.decimal) == (2.5, late[1])

    def test_words_that_come_late(self, read):
        table = read("a,note,y\n" + "1,,2\n" * 100 + '1,"one\n' + "more\n" * 30 + '",fail\n3,,\n')
        assert (table.columns[1].kind, table.lines[-2:].tolist()) == ("text", [102, 134])
        assert table.columns[2].texts()[-3:] == ["2", "fail", ""]

    def test_numbers_as_levels_and_long_identifiers(self, load):
        text = "".join(f"{10**19 + row // 2},{row % 3}.0,{row}\n" for row in range(100))
        data = load(text, group=1, categorical=2)
        assert data.groups.tolist() == [row // 2 for row in range(100)]
        assert data.x[:, 0].tolist() == [row % 3 for row in range(100)]


def test_a_numeric_file_is_held_once(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 20_000)
    rows = 90_000
    path = save("a,b,y\n" + "\n".join(lines() * (rows // len(VALUES))))
    Dataset.load(path)  # first uses fill caches, and garbage waits: neither is the data set's
    tracemalloc.start()
    data = Dataset.load(path)
    gc.collect()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    size = data.x.nbytes + data.y.nbytes
    assert len(data) == rows and held < 1.3 * size and peak < 2.6 * size
