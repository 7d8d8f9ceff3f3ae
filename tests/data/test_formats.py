"""Workbooks, Parquet and ARFF give what the same table gives as CSV."""

import gzip
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from numpy.testing import assert_equal

from gmbl.data import formats, queries
from gmbl.data.dataset import Dataset
from gmbl.data.read import read_table
from gmbl.errors import GmblError

NAMES = ["day", "oven", "temp", "y"]
ROWS = [
    [datetime(2026, 3, 16), "left", 1.234, 12.0],
    [datetime(2026, 3, 17, 8, 30), "top right", None, 10.5],
    [datetime(2026, 3, 18), "left", 85.0, 7.25],
    [datetime(2026, 3, 19), "top right", 90.5, 1e-7],
]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
ARFF = """% A trial
@RELATION drying
@attribute day date "yyyy-MM-dd HH:mm"
@attribute 'oven' {left, 'top right'}
@Attribute\ttemp REAL
@attribute y numeric % moisture

@data
"2026-03-16 00:00",left,1.234,12
'2026-03-17 08:30', 'top right', ?, 10.5 % no reading
{0 2026-03-18, 2 85, 3 7.25}
2026-03-19\t"top right"\t90.5\t1e-7
"""


def write_xls(path):
    workbook = xlwt.Workbook()
    sheet, dated = workbook.add_sheet("Data"), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for row, cells in enumerate([NAMES, *ROWS]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[dated] * isinstance(cell, datetime))
    workbook.save(path)


WRITERS = {
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "t.ods": lambda path: FRAME.to_excel(path, index=False),
    "t.XLS": write_xls,
    "t.parquet": FRAME.to_parquet,
    "shuffled.parquet": FRAME.set_axis([7, 3, 9, 1]).to_parquet,
    "indexed.parquet": FRAME.set_index("day").to_parquet,
    "t.arff": lambda path: path.write_text(ARFF),
    "t.arff.gz": lambda path: path.write_bytes(gzip.compress(ARFF.encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_rows_of_the_csv(load, tmp_path, name):
    WRITERS[name](tmp_path / name)
    data, expected = Dataset.load(tmp_path / name), load(FRAME.to_csv(index=False))
    assert data.schema == expected.schema and len(data.notices) == len(expected.notices) == 1
    assert_equal((data.with_gaps().x, data.y), (expected.with_gaps().x, expected.y))
    assert data.table.obstacle and not expected.table.obstacle
    (batch,) = queries.from_file(tmp_path / name, data.schema)
    assert_equal((batch.names, batch.x), (NAMES, expected.with_gaps().x))


def test_a_sheet_as_people_lay_it_out(book):
    rows = [
        ["Drying trial"],
        [],
        [None, "lot", "temp", "y"],
        [None, None, "°C", "kg"],
        [None, "u", 1.234, 10.25, None, "check"],
        [None, None, "2,5", 20.5],
        [],
        [None, "v", "#DIV/0!", 40.75],
        [None, "v", 4, 80.5],
        [None, "Promedio", 2.578, 38.0],
        ["Source: lab 3"],
    ]
    data = Dataset.load(book(lambda b: b["Data"].merge_cells("B5:B6"), Data=rows))
    assert data.schema.required_inputs() == ["lot", "temp"] and data.lines.tolist() == [5, 6, 9]
    assert data.x.tolist() == [[0, 1.234], [0, 2.5], [1, 4]] and len(data.with_gaps()) == 4


def test_cells_keep_their_types(book):
    row = [date(1970, 1, 2), time(1, 30), timedelta(hours=30), True, 1]
    data = Dataset.load(book(Data=[list("abcdy"), row, row]))
    assert data.x[0].tolist() == [86400, 5400, 108000, 0]
    assert data.schema.inputs[3].levels == ("TRUE",)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("oops", "'oops' is not a number"),
        ("1,234", "could have a decimal"),
        ("57%", "'57%' is not"),
    ],
)
def test_text_among_a_sheets_numbers_is_named(book, cell, message):
    with pytest.raises(GmblError, match=rf"book\.xlsx, line 4, column 1 \(a\).*{message}"):
        Dataset.load(book(Data=[["a", "y"], [0.5, 1], [0.25, 2], [cell, 3]]))


def test_choosing_a_sheet(book, save):
    def hide(workbook):
        workbook["Old"].sheet_state = "hidden"

    sheets = {name: [["a", "y"], [a, 1]] for a, name in enumerate(["Old", "May", "June"])}
    path = book(hide, Cover=[["Trials"], ["2026"]], **sheets)
    data = Dataset.load(path)
    assert data.x[0, 0] == 1 and "sheet May, and not Cover, June. --sheet" in data.notices[0]
    for sheet, a in [("june", 2), (3, 2), ("Old", 0)]:
        data = Dataset.load(path, sheet=sheet)
        assert (data.x[0, 0], data.like(path).x[0, 0], data.notices) == (a, a, [])
    with pytest.raises(GmblError, match=r"no sheet 'July'\. Give one of Cover, May, June"):
        Dataset.load(path, sheet="July")
    with pytest.raises(GmblError, match="is no workbook"):
        Dataset.load(save("a,y\n1,2\n"), sheet="May")


@pytest.mark.parametrize("far", ["ZZ50000", "XFD1048576"])
def test_a_stray_cell_far_away_is_refused(book, monkeypatch, far):
    monkeypatch.setattr(formats, "_SPARE_MEMORY", 100_000_000)
    path = book(lambda b: b["Data"].__setitem__(far, 1), Data=[NAMES, *ROWS])
    with pytest.raises(GmblError, match=r"more than the limit of 10\d MB.*stray cells"):
        read_table(path)


def test_parquet_columns_keep_their_types(tmp_path):
    columns = {
        "gear": pa.array(["10", "9"]).dictionary_encode(),
        "tags": [[1], [2, 3]],
        "y": [1, 2],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert Dataset.load(tmp_path / "t.parquet", ignore="tags").schema.inputs[0].levels == (
        "10",
        "9",
    )


def test_parquet_that_cannot_be_read(tmp_path, monkeypatch):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"a": pa.repeat(1.0, 10**6)}), path)
    monkeypatch.setattr(formats, "_SPARE_MEMORY", 0)
    with pytest.raises(GmblError, match="more than the limit"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(GmblError, match="install pyarrow"):
        read_table(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_our_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(GmblError, match=name):
        read_table(path)


def test_arff_levels_are_labels_in_their_order(save):
    text = "@relation r\n@attribute a {NA,EU}\n@attribute y {2,10,1}\n@data\nNA,1\nEU,10\nEU,2\n"
    schema = Dataset.load(save(text, "t.arff")).schema
    assert (schema.inputs[0].levels, schema.outputs[0].classes) == (("NA", "EU"), ("2", "10", "1"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",left,", ",lift,", "line 9, column 2 .*'lift' is not among the levels"),
        ("1.234,12", "1.234,12,3", "line 9: the row has 5 values"),
        ("1.234", "oops", "line 9, column 3 .*'oops' is not a number"),
        ("3 7.25", "4 7.25", "line 11: there is no attribute 4"),
        ("3 7.25", "7.25", "line 11: a sparse row"),
        ("REAL", "relational", "line 5: .* is no @attribute"),
    ],
)
def test_faulty_arff(save, old, new, message):
    with pytest.raises(GmblError, match=message):
        Dataset.load(save(ARFF.replace(old, new), "t.arff"))


def arff(save, attributes, rows):
    declared = "".join(f"@attribute {line}\n" for line in [*attributes, "y numeric"])
    return Dataset.load(save(f"@relation r\n{declared}@data\n{rows}\n", "t.arff"))


@pytest.mark.parametrize(
    ("form", "cell", "meant"),
    [
        ("yy/MM/dd", "21/03/15", "2021-03-15"),
        ("MM/dd/yyyy", "01/02/2026", "2026-01-02"),
        ("d.M.yy", "1.2.55", "1955-02-01"),
        ("yyyyMMdd", "20260316", "2026-03-16"),
        ("d MMM yyyy 'at' h:mm a Z", "'16 Mar 2026 at 8:30 PM +0200'", "2026-03-16T18:30"),
        ("HH:mm:ss.SSS", "01:00:00.250", "1970-01-01T01:00:00.25"),
    ],
)
def test_arff_dates_have_their_declared_form(save, form, cell, meant):
    data = arff(save, [f'd date "{form}"'], f"{cell},1\n?,2")
    assert data.with_gaps().x[0, 0] == pd.Timestamp(meant).timestamp()
    with pytest.raises(GmblError, match=r"'13/13/13' is no date of the form"):
        arff(save, [f'd date "{form}"'], "13/13/13,1")


def test_arff_weights_and_comments(save):
    rows = "u,2,{5}\n'5%',3 % {9}\n{0 '?', 1 4}, {0.5} % as in {0 u}\nu 5 {2}"
    data = arff(save, ["c {u,'5%','?'} % or {v, w}"], rows)
    assert data.schema.inputs[0].levels == ("u", "5%", "?") and len(data.schema.inputs) == 1
    assert (data.x[:, 0].tolist(), data.weights.tolist()) == ([0, 1, 2, 0], [5, 1, 0.5, 2])
    assert arff(save, ["a real"], "1,2").weights is None


def test_a_named_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2.5], "y": [3, 4]}, pd.RangeIndex(1991, 1995, 2, name="year"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert Dataset.load(tmp_path / "t.parquet").x.tolist() == [[1991, 1.5], [1993, 2.5]]


def test_an_odd_parquet_column_blocks_no_other(tmp_path):
    columns = {
        "id": pa.array([bytes([n] * 16) for n in range(2)], pa.binary(16)),
        "tags": [[1], [2, 3]],
        "place": [{"x": 1}, None],
        "price": [Decimal("1.5"), Decimal("2.5")],
        "clock": pa.array([1, 3_600 * 10**9], pa.time64("ns")),
        "y": [1, 2],
    }
    if hasattr(pa, "uuid"):
        columns["id"] = columns["id"].cast(pa.uuid())
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    data = Dataset.load(tmp_path / "t.parquet")
    assert data.x.tolist() == [[0, 1.5, 1e-9], [1, 2.5, 3600]]
    assert data.notices == ["Ignored tags, place (holds lists or records)."]


def test_a_folder_of_parts_is_one_table(tmp_path):
    for name, a in [("site=b/part.10", 3.5), ("site=b/part.9", 2), ("site=a%20a/part.0", 1)]:
        (path := tmp_path / "t" / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"a": [a], "y": [1]}), path)
    (tmp_path / "t" / "_SUCCESS").touch()
    data = Dataset.load(tmp_path / "t")
    assert data.x.tolist() == [[0, 1], [1, 2], [1, 3.5]]
    assert data.schema.inputs[0].levels == ("a a", "b")
    (tmp_path / "none").mkdir()
    with pytest.raises(GmblError, match="directory with no Parquet files"):
        Dataset.load(tmp_path / "none")
