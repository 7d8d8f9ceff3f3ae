"""What we write reads back, and whatever we read gives a result or our own error."""

import csv
import io
import random
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from gmbl.data import queries
from gmbl.data.dataset import Dataset
from gmbl.data.text import Dialect, plain, tidy
from gmbl.data.write import format_columns, format_header, format_row
from gmbl.errors import GmblError

pytestmark = pytest.mark.filterwarnings("error")
quick = settings(max_examples=150, suppress_health_check=list(HealthCheck), phases=[Phase.generate])

AWKWARD = ["=1+1", "@x", "+a", "-b", "-", "# c", "% d", "#N/A", "NA", "?", "'NA", "''", "fail"]
AWKWARD += ['"', 'a "b" , c', "a;b", "a b", "sep=;", "```", "#", "'5", "# format: io", "nan"]
CHARACTERS = "aeé1.,;|\"'#%=+-@ \t\r\n\0\x1b\x85\xa0\u0301\u200b\u2028\u202e\u3000\ufeff"
any_text = st.sampled_from(AWKWARD) | st.lists(st.sampled_from(CHARACTERS), max_size=6).map("".join)
texts = any_text.map(tidy).filter(bool)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.125, 20.0, None])
dialects = st.sampled_from(
    [Dialect(*marks) for marks in product(",;\t ", ".,", ["\n", "\r\n", "\r"])]
)


@quick
@given(
    st.lists(texts, min_size=3, max_size=3, unique=True),
    st.lists(st.tuples(texts, numbers, numbers), max_size=5),
    dialects,
)
def test_what_we_write_reads_back(read, names, rows, dialect):
    rows = [*rows, ("word", 1.125, 2.0)]
    columns = [list(column) for column in zip(*rows, strict=True)]
    body = format_columns(columns, dialect)
    assert body == "".join(format_row(row, dialect) for row in rows)
    table = read(format_header(names, dialect) + body)
    assert table.names == names
    assert table.columns[0].cells(verbatim=True) == columns[0]
    assert [column.cells() for column in table.columns[1:]] == columns[1:]


@quick
@given(any_text)
def test_text_stays_text(text):
    assert tidy(tidy(text)) == tidy(text) == plain(tidy(text))
    cell, _ = next(csv.reader([format_row([text, 1])]))
    assert not any(character < " " for character in cell)
    if len(cell) > 1 and cell[0] in "=+-@":
        float(cell)


def test_numbers_are_written_plainly():
    row = [1.0, np.float64(0.1), 10**20, -2, np.nan, None, "-1", "2026-12-31"]
    assert format_row(row) == "1,0.1,100000000000000000000,-2,,,-1,2026-12-31\n"
    assert format_row([1.125, "a"], Dialect(";", ",", "\r\n", padding=1)) == "1,125;a;\r\n"
    assert format_row([None]) == '""\n'


def random_file(rng):
    """A table as another program would save it: its text, names, and rows of values."""
    separator, decimal = rng.choice([",.", ";.", ";,", "\t.", "\t,", " .", " ,"])
    makers = [
        lambda: rng.randint(-5, 3000),
        lambda: round(rng.uniform(-500, 500), rng.choice([1, 2])),
        lambda: rng.gauss(0, 1e-7),
        lambda: rng.choice(["red", "New York", "lot 7", "a, b", "5 ft pipe"]),
    ]
    columns = [*rng.choices(makers, k=rng.randint(1, 4)), rng.choice(makers[:3])]
    rows = [[make() for make in columns] for _ in range(rng.randint(2, 12))]
    names = rng.sample(["Temp", "flow rate", "pH", "t", "mass (kg)", "Größe"], len(columns))
    has_header = rng.random() < 0.7
    file = io.StringIO()
    file.write(rng.choice(["", "", "# Made today\n\n" * has_header, "Report\n\n"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    spelled = [[c if isinstance(c, str) else str(c).replace(".", decimal) for c in r] for r in rows]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([names] * has_header + spelled)
    return file.getvalue(), names if has_header else [""] * len(names), rows


def test_other_programs_files_read_right(read):
    for seed in range(400):
        text, names, rows = random_file(random.Random(seed))
        table = read(text)
        cells = [list(row) for row in zip(*(c.cells() for c in table.columns), strict=True)]
        assert (table.header, cells) == (names, rows), text


PIECES = [
    *",;\t \"#%\n\r\0'-.:/e$|",
    "\n",
    "\n",
    "NA",
    "inf",
    "1e999",
    "1,234",
    "x1",
    "_pred",
    "\u0130nf",
]
PIECES += [
    "2026-12-31",
    "1/2/26",
    "12:30",
    "# format: io\n",
    "sep=;\n",
    "\nTotal",
    "\u0663",
    "²",
    "\x1c",
]


def test_a_damaged_file_gives_a_result_or_our_error(save):
    schema = Dataset({"Temp": [1.0], "x2": ["red"]}, [1]).schema
    loaded = 0
    for seed in range(700):
        rng = random.Random(seed)
        text = random_file(rng)[0][: rng.choice([0, 20, 60, 999, 999])]
        for _ in range(rng.randint(1, 6)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 3) :]
        path = save(text)
        with suppress(GmblError):
            data = Dataset.load(path, classify=rng.random() < 0.2)
            assert np.isfinite(data.x).all() and np.isfinite(data.y).all(), text
            assert len(data.describe()) >= 2 and len(data.echo()[1][0]) == len(data), text
            loaded += 1
        with suppress(GmblError):
            list(queries.from_file(path, schema))
        with suppress(GmblError):
            list(queries.from_texts([text[:15]], schema))
    assert loaded > 50


@quick
@given(st.binary(max_size=40))
def test_any_bytes_give_a_result_or_our_error(load, content):
    with suppress(GmblError):
        assert len(load(content)) > 0
