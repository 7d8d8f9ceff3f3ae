"""What stands above and below a table is skipped with a notice, and no row goes with it."""

import gzip
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.random.default_rng(0).uniform(10, 90, (12, 3)).round(2)
ROWS = "".join(",".join(map(str, row)) + "\n" for row in VALUES)
NAMED = "".join(f"S{number},{row}" for number, row in enumerate(ROWS.splitlines(True)))
PROSE = """Calibration of rig 4
Written:   2026-03-01

Data:      1 response
           2 settings, 12 observations
     Start 1    Start 2    Estimate
  b1 =   1   2    3.0012E+00
  0.5 1.5 2.5

Degrees of freedom:   9

"""


def is_whole(data):
    return np.array_equal(np.hstack([data.x[:, -2:], data.y]), VALUES)


@pytest.mark.parametrize(
    "text",
    [
        PROSE + "Data:  a  b  y\n" + ROWS.replace(",", "   "),
        PROSE + "a b y\n" + ROWS.replace(",", " "),
        PROSE + "a,b,y\n" + ROWS,
        PROSE + "a b y\n------\n" + ROWS.replace(",", " ") + "------\n12 rows selected.\n",
        "a,b,y\n" + ROWS + "Note: values, if given, are in mm, not inches\nsee p. 3, 4, and 5\n",
        '"TOA5","plot","1001"\n"a","b","y"\n"Deg C","TS","mm"\n"Avg","Smp","Tot"\n' + ROWS,
        "a,b,y\nkg,m,s\nmean,mean,sum\n" + ROWS,
        "[Setup]\nGain,2\n0,100,5\n[Data]\na,b,y\n" + ROWS,
        "a,b,y\n" + ROWS + "End of data\n",
        "a,b,y\n" + ROWS + "END\n",
        "a,b,y\n" + ROWS + "\nExported by,Kim\nRows,12\n",
        "a,b,y\n" + ROWS + ",,\nSource: lab 3,,\nExported,2026-03-01,\n",
        "a b y\n" + ROWS.replace(",", " ") + "Total rows: 12\n(no faults were found)\n",
        "id,a,b,y\n" + NAMED + "(12 rows affected)\n",
    ],
)
@pytest.mark.parametrize("blocks", ["one", "many"])
def test_the_table_is_found(load, request, text, blocks):
    if blocks == "many" and "Data" not in text:
        request.getfixturevalue("small_blocks")
    data = load(text)
    assert data.schema.columns[-3:] == ("a", "b", "y") and is_whole(data)
    assert "skipped line" in data.notices[0]


def test_a_long_list_of_settings_above_the_table(load):
    settings = "".join(f"setting {'abc'[line % 3]},{line}\n" for line in range(400))
    assert len(load(settings + "a,b,y\n" + ROWS * 30)) == 360


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "End of data\n" + ROWS, "line 14: the row has 1 cell"),
        (ROWS + "1.5,2.5\n", "line 14: the row has 2 cells"),
        (ROWS + "1.5\nEnd of data\n", "line 14: the row has 1 cell"),
        (ROWS + "1.5;2.5;3.5\n", "line 14: the row has 1 cell"),
        (ROWS + "oops\n", "line 14: the row has 1 cell"),
        (ROWS + "oops,2.5,3.5\n", "line 14, column 1"),
        (ROWS + "ND,ND,3.5\n", "line 14, column 1"),
        (ROWS + "a,b,y\n" + ROWS, "line 14, column 1"),
        ("1,2,3\n4,5,6\na,b,y\n" + ROWS, "line 4, column 1"),
    ],
)
def test_a_faulty_row_is_no_prose(load, text, message):
    with pytest.raises(GmblError, match=message):
        load("a,b,y\n" + text)


@pytest.mark.parametrize("levels", ["1|2|auto", "1|off|2|3|no limit"])
def test_a_last_level_with_no_result_yet_is_a_row(read, levels):
    table = read("depth,y\n" + levels.replace("|", ",5\n") + ",\n")
    assert table.columns[0].texts() == levels.split("|") and not table.notices


def test_rows_that_start_like_comments(load):
    rows = [f"#{number % 3},ok,{row}" for number, row in enumerate(ROWS.splitlines(True))]
    rows[4] = rows[4].replace("ok", '"two\nlines"')
    assert is_whole(load("lot,note,a,b,y\n" + "".join(rows) + '# a "remark\n'))
    with pytest.raises(GmblError, match="line 15: the row has 4 cells"):
        load("lot,note,a,b,y\n" + "".join(rows) + "#1,ok,2,3\n")


def summary(label, statistic, digits=2):
    return label + "".join(f",{value:.{digits}f}" for value in statistic(VALUES, axis=0)) + "\n"


@pytest.mark.parametrize(
    "below",
    [
        summary("Mean", np.mean) + summary("SD", lambda x, axis: x.std(axis, ddof=1)),
        summary("Keskiarvo", np.mean, 1),
        ",,,\n" + summary("合計", np.sum),
        summary("", np.sum),
        pd.DataFrame(VALUES).describe().to_csv(header=False),
        "n,12,12,12\n" + summary("lo", np.min) + summary("hi", np.max) + "skew,0.1,0.2,0.3\n",
        f"Total,,7,{VALUES[:, 2].sum():.2f}\n",
        summary("Moyenne", np.mean) + "End of data\n",
    ],
)
@pytest.mark.parametrize("first", ["S", ""])
def test_statistics_below_the_rows(load, below, first):
    data = load("id,a,b,y\n" + NAMED.replace("S", first) + below)
    assert is_whole(data) and "of statistics below the data" in " ".join(data.notices)
    assert len(data.with_gaps()) == 12 and "no longer hold" in data.table.obstacle


@pytest.mark.parametrize(
    "last",
    [
        summary("S12", np.mean),
        summary("S3", np.mean),
        summary("centre", np.mean).rpartition(",")[0] + ",88.8\n",
        summary("centre", np.mean).rpartition(",")[0] + ",\n",
        summary("", np.mean),
    ],
)
def test_a_centre_run_is_a_row(read, last):
    assert len(read("id,a,b,y\n" + NAMED + last)) == 13


def test_rows_with_names_of_their_own_are_not_taken_for_statistics(read):
    for seed in range(300):
        rng = random.Random(seed)
        rows, digits = rng.randint(3, 15), rng.choice([0, 0, 1])
        cells = [[f"{rng.uniform(0, 5):.{digits}f}" for _ in range(2)] for _ in range(rows)]
        text = "".join(f"{'x' * (row + 2)},{a},{y}\n" for row, (a, y) in enumerate(cells))
        assert len(read("name,a,y\n" + text)) == rows, text


def test_remarks_beside_the_table_are_not_its_output(load):
    rows = ROWS.replace("\n", ",,\n").replace(",,\n", ",,check this\n", 1)
    data = load("a,b,y,,\n" + rows)
    assert is_whole(data) and is_whole(data.with_gaps())


def test_comments_without_end_take_little_memory(save):
    many = b"#\n" * 400_000
    tracemalloc.start()
    with pytest.raises(GmblError, match="no row within the limit of 100,000 lines"):
        Dataset.load(save(gzip.compress(many + ROWS.encode()), "top.gz"))
    assert is_whole(Dataset.load(save(gzip.compress(ROWS.encode() + many), "end.gz")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * len(many)


@pytest.mark.parametrize("units", ["%,1,MPa", "1,kg,1", "-,1,m/s"])
def test_the_unit_of_a_pure_number_is_1(load, units):
    data = load(f"a,b,y\n{units}\n1,2,3\n4,5,6\n")
    assert data.x.tolist() == [[1, 2], [4, 5]]
    with pytest.raises(GmblError, match="'-' is not a number"):
        load("a,b,y\n1,-,-\n1,2,3\n4,5,6\n7,8,9\n")
