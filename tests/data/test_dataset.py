import pickle
import statistics
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError

TEXT = "id,a,color,y\n007,1,red,10\n008,?,red,20\n009,3,blue,30\n010,2.5,red,50\n"
X, Y = [[1, "red"], [3, "blue"], [2.5, "red"]], [10, 30, 50]


@pytest.fixture
def data(load):
    return load(TEXT, ignore="id")


@pytest.mark.parametrize(
    "x",
    [
        X,
        np.array(X),
        np.array(X, dtype=object),
        pd.DataFrame(X),
        pd.DataFrame(X).astype({0: "Float64", 1: "category"}),
        {"a": [1, 3, 2.5], "color": ["red", "blue", "red"]},
        pa.table({"a": [1, 3, 2.5], "color": ["red", "blue", "red"]}),
        pl.DataFrame({"a": [1.0, 3.0, 2.5], "color": ["red", "blue", "red"]}),
        [{"a": a, "color": color} for a, color in X],
        np.array([tuple(row) for row in X], dtype=[("a", float), ("color", "U4")]),
    ],
)
def test_python_objects_equal_the_file(data, x):
    built = Dataset(x, Y, input_names=["a", "color"])
    assert built.schema == data.schema
    assert (built.x.tolist(), built.y.tolist()) == ([[1, 1], [3, 0], [2.5, 1]], [[10], [30], [50]])


def test_a_frame_gives_names_kinds_and_missing_values():
    frame = pd.DataFrame(
        {
            "day": pd.to_datetime(["1970-01-02", "1970-01-03", None, "1970-01-05"]),
            "zoned": pd.date_range("1970-01-02 01:00+01:00", periods=4),
            "gear": pd.Categorical([10, 9, 9, 10]),
            "region": pd.array(["NA", "EU", "EU", None], "string"),
            "on": [True, False, True, True],
        }
    )
    data = Dataset(frame, pd.Series([1.0, 2, 3, 4], name="sales"))
    assert [part.kind for part in data.schema.inputs] == ["date"] * 2 + ["category"] * 3
    assert data.x.tolist() == [[86400, 86400, 1, 1, 1], [172800, 172800, 0, 0, 0]]
    assert data.schema.outputs[0].name == "sales" and "rows 3, 4" in data.notices[0]
    assert np.array_equal(data.encode(frame.iloc[1]), data.x[1:])
    assert data.echo()[1][0] == ["1970-01-02", "1970-01-03"]


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        (pl.Series(["10", "9", None], dtype=pl.Categorical), "category", [0, 1]),
        (pl.Series(["10", "9", None], dtype=pl.Enum(["9", "10"])), "category", [0, 1]),
        (pa.array([7, 5, None]).dictionary_encode(), "category", [1, 0]),
        (pd.Series(pd.cut([1, 3, np.nan], [0, 2, 4])), "category", [0, 1]),
        (pd.Series([pd.Interval(0, 2), pd.Interval(2, 4), None]), "category", [0, 1]),
        (pd.Series(["1970-01", "1970-02", None], dtype="period[M]"), "date", [0, 31 * 86400]),
        (pd.Series(pd.to_timedelta(["1min", "2h", None])), "number", [60, 7200]),
        (pl.Series([timedelta(minutes=1), timedelta(hours=2), None]), "number", [60, 7200]),
        (pa.array([timedelta(minutes=1), timedelta(hours=2), None]), "number", [60, 7200]),
        ([timedelta(minutes=1), pd.Timedelta("2h"), None], "number", [60, 7200]),
        (pa.array([date(1970, 1, 2), date(1970, 1, 3), None]), "date", [86400, 172800]),
    ],
)
def test_typed_columns_are_read_as_what_they_are(column, kind, values):
    frames = {"polars": pl.DataFrame, "pyarrow": pa.table, "pandas": pd.DataFrame}
    frame = frames.get(type(column).__module__.partition(".")[0], dict)({"a": column})
    for x in (frame, column):
        data = Dataset(x, [1, 2, 3])
        assert (data.schema.inputs[0].kind, data.x[:, 0].tolist()) == (kind, values)


def test_the_callers_arrays_are_neither_shared_nor_changed():
    x = np.arange(6.0).reshape(3, 2)
    x.flags.writeable = False
    data = Dataset(x, np.ma.array([1, 2, 3], mask=[0, 0, 0]))
    assert not np.shares_memory(data.x, x) and data.x.flags.c_contiguous
    assert len(Dataset(x, np.ma.array([1, 2, 3], mask=[0, 1, 0]))) == 2


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1], [2]], [1], "x has 2 rows, but y has 1"),
        ([[1, 2], [3]], [1, 2], "Give rows of one length"),
        ([[1], [np.inf]], [1, 2], r"row 2, column 1 \(x1\): 'inf' is infinite"),
        (np.zeros((2, 2, 2)), [1, 2], "shape"),
        (np.zeros((2, 0)), [1, 2], "no columns"),
        ([], [], "Give input_names"),
        ([1j, 2], [1, 2], "found a complex"),
        ([-1e308, 1e308], [1, 2], "too wide"),
        ({"a": [1, 2], "b": [1]}, [1, 2], "of one length"),
    ],
)
def test_bad_arrays(x, y, message):
    with pytest.raises(GmblError, match=message):
        Dataset(x, y)


def test_encode(data):
    for queries in ([2, "red"], [[2, "red"]], {"COLOR": "red", "a": 2, "other": "z"}):
        assert data.encode(queries).tolist() == [[2, 1]]
    np.testing.assert_equal(data.encode([[None, "pink"], [1, None]]), [[np.nan, -1], [1, np.nan]])
    np.testing.assert_equal(data.encode({"a": 2}, used=[True, False]), [[2, np.nan]])
    assert data.encode([]).shape == (0, 2)
    for queries, message in [({"a": 2}, "no column color"), ([1, "red", 3], "expected 2 values")]:
        with pytest.raises(GmblError, match=message):
            data.encode(queries)


def test_encode_arrays_of_numbers():
    data = Dataset([[1, 2], [3, 4]], [1, 2])
    assert data.encode(np.array([5, 6])).tolist() == [[5, 6]]
    assert Dataset([1, 2], [1, 2]).encode(np.array([5.0, 6])).tolist() == [[5], [6]]
    with pytest.raises(GmblError, match=r"row 1, column 2 .* is infinite"):
        data.encode(np.array([[5, np.inf]]))


def test_levels_match_however_a_number_is_spelled():
    numbers = Dataset([4, 6], [1, 2], categorical=[1])
    assert numbers.encode([6.0, "4.0", 5]).tolist() == [[1], [0], [-1]]
    words = Dataset(["1.1", "1.10", "beta", "beta", "beta"], range(5))
    assert words.encode(["1.10", "1.1"]).tolist() == [[1], [0]]


def test_adding_rows_equals_building_at_once():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 3)), rng.normal(size=(200, 2))
    grown = Dataset([], [], input_names=["x1", "x2", "x3"], output_names=["y1", "y2"])
    moves = 0
    for row in range(150):
        before = grown.x
        grown.add(x[row], y[row])
        moves += not np.shares_memory(before, grown.x)
    grown.add(x[150:], y[150:])
    assert grown.schema == Dataset(x, y).schema
    assert np.array_equal(grown.x, x) and np.array_equal(grown.y, y)
    assert grown.lines.tolist() == list(range(1, 201)) and moves < 15


def test_an_empty_data_set_takes_its_kinds_from_the_first_row():
    data = Dataset([], [], input_names=["a", "color"])
    data.add([[1, "red"]], ["pass"])
    data.add([2, "blue"], "fail")
    assert (data.x.tolist(), data.y.tolist()) == ([[1, 0], [2, 1]], [[1, 0], [0, 1]])


def test_new_levels_and_classes_follow_the_known():
    data = Dataset(X, {"kind": ["u", "v", "u"], "y": Y}, groups=["g", "h", "g"])
    data.add([9, "amber"], {"y": 7, "kind": "a"})
    assert data.schema.inputs[1].levels == ("blue", "red", "amber")
    assert data.y.tolist() == [[1, 0, 0, 10], [0, 1, 0, 30], [1, 0, 0, 50], [0, 0, 1, 7]]
    assert (data.schema.inputs[0].high, data.groups.tolist()) == (9, [0, 1, 0, 2])


def test_a_refused_row_changes_nothing(data):
    schema = data.schema
    for x, y in [([None, "pink"], 1), ([9, "pink"], "oops"), ([9], 1), ([9, "pink"], [1, 2])]:
        with pytest.raises(GmblError):
            data.add(x, y)
    assert (len(data), data.schema) == (3, schema)


def test_parts_and_pickles_grow_apart(data):
    data.add([4, "red"], 1)
    part, twin = data.take(slice(2)), pickle.loads(pickle.dumps(data))
    part.add([5, "red"], 2)
    twin.add([6, "red"], 3)
    assert [d.x[:, 0].tolist() for d in (data, part, twin)] == [
        [1, 3, 2.5, 4],
        [1, 3, 5],
        [1, 3, 2.5, 4, 6],
    ]


def test_copies():
    table = np.random.default_rng(1).integers(-1, 2, (300, 4)) * [1.0, -1.0, 1.0, 1.0]
    table[::2] += 0.0  # Both signs of zero.
    seen = {}
    expected = [seen.setdefault(tuple(row), len(seen)) for row in table.tolist()]
    assert Dataset(table[:, :3], table[:, 3]).copies().tolist() == expected
    assert Dataset([[1, 2], [2, 1]], [0, 0]).copies().tolist() == [0, 1]


def test_a_schema_fixes_roles_kinds_and_ranges(data, load):
    later = load("Y,color,extra,A\n1,amber,x,100\n2,red,y,0\n", schema=data.schema)
    assert later.x.tolist() == [[100, 2], [0, 1]]
    assert later.schema.inputs[0] == data.schema.inputs[0]
    with pytest.raises(GmblError, match="no column color, which the model needs"):
        load("a,y\n1,2\n", schema=data.schema)
    with pytest.raises(GmblError, match="'u' is not a number"):
        load("a,color,y\nu,red,2\n", schema=data.schema)
    with pytest.raises(GmblError, match="has 5 columns and no header, but the model is for 4"):
        load("1,2,3,4,5\n", schema=data.schema)


def test_like_and_conform(data, save):
    other = Dataset({"color": ["pink", "red"], "a": [7, 8]}, [1, 2])
    assert data.like(other).x.tolist() == [[7, -1], [8, 1]]
    assert data.like(save("1 7 pink 1\n2 8 red 2\n")).x.tolist() == [[7, -1], [8, 1]]
    assert other.conform(data.schema).x.tolist() == [[7, 2], [8, 1]]


def test_echo_keeps_ignored_columns_but_not_old_predictions(data, load):
    assert data.take([2, 0]).echo() == (
        ["id", "a", "color", "y"],
        [["010", "007"], [2.5, 1], ["red", "red"], [50, 10]],
    )
    assert load("a,y,y_pred\n1,2,3\n").echo() == (["a", "y"], [[1], [2]])


def test_summary_and_describe(data):
    assert data.summary().endswith(
        "data.csv: 3 rows; output y; inputs a, color (2 levels); ignored id"
    )
    identifier, a, color, y = data.describe()
    assert (identifier.role, color.levels, y.role) == ("ignored", ("blue", "red"), "output")
    assert (a.low, a.high, a.missing) == (1, 3, 1)
    assert (y.mean, y.spread) == (30, pytest.approx(statistics.stdev(Y)))
    assert Dataset([1e200, 3e200], [0, 0]).describe()[0].spread == pytest.approx(2**0.5 * 1e200)
