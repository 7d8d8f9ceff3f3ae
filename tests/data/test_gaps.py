"""The same data with gaps kept, and weights."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_equal

from gmbl.data import queries
from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan
TEXT = """a,rare,color,blank,y
1,,red,,10
?,7,red,,20
3,,,,30
4,8,blue,,40
-9999,,red,,50
6,,green,,
7,,red,,70
"""


@pytest.fixture
def data(load):
    return load(TEXT)


def test_no_row_is_lost_to_a_gap_and_no_input_for_being_sparse(data):
    assert data.lines.tolist() == [2, 5, 6, 8] and data.schema.required_inputs() == ["a", "color"]
    kept = data.with_gaps()
    assert_equal(
        kept.x.T, [[1, nan, 3, 4, -9999, 7], [nan, 7, nan, 8, nan, nan], [1, 1, nan, 0, 1, 1]]
    )
    assert (kept.y[:, 0].tolist(), kept.lines.tolist()) == (
        [10, 20, 30, 40, 50, 70],
        [2, 3, 4, 5, 6, 8],
    )
    assert [(i.name, i.sparse, i.high) for i in kept.schema.inputs] == [
        ("a", False, 7),
        ("rare", True, 8),
        ("color", False, 1),
    ]
    assert kept.schema.keeps_gaps and not data.schema.keeps_gaps and kept.with_gaps() is kept


def test_it_tells_its_own_story(data):
    kept = data.with_gaps()
    assert (
        "6 rows, 5 with gaps; output y; inputs a, rare, color (2 levels); ignored blank"
        in kept.summary()
    )
    assert kept.notices[0] == "Ignored blank (no values)."
    assert "1 row" in kept.notices[1] and "no value for y (line 7)" in kept.notices[1]
    rare = kept.describe()[1]
    assert (rare.role, rare.mean, rare.missing) == ("input", 7.5, 5)
    assert kept.echo()[1][1] == [None, 7, None, 8, None, None]


def test_a_sparse_column_that_cannot_be_read_stays_ignored(load):
    kept = load(TEXT.replace("4,8,", "4,oops,")).with_gaps()
    assert [part.name for part in kept.schema.inputs] == ["a", "color"]
    assert kept.notices[0] == "Ignored rare (line 5: 'oops' is not a number)."


def test_gap_codes(data, save):
    coded = data.with_gaps().with_gaps({"a": [-9999]})
    assert coded.schema == data.with_gaps({"a": [-9999]}).with_gaps().schema
    assert_equal(coded.x[:, 0], [1, nan, 3, 4, nan, 7])
    assert (coded.schema.inputs[0].low, coded.describe()[0].missing) == (1, 2)
    assert coded.notices[-1] == "Read -9999 in a as a gap, in 1 row."
    assert_equal(coded.encode([-9999, "red"]), [[nan, nan, 1]])
    for same in (Dataset.load(save(TEXT), schema=coded.schema), data.conform(coded.schema)):
        assert_equal(same.x, coded.x)
    coded.add([-9999, "red"], 1)
    assert np.isnan(coded.x[-1, 0]) and coded.schema.inputs[0].low == 1 and data.x[-1, 0] == -9999
    assert_equal(coded.conform(data.schema).x, data.x)
    assert coded.with_gaps({"a": []}).schema == data.with_gaps().schema
    with pytest.raises(GmblError, match="not color"):
        data.with_gaps({"color": [1]})


def test_equal_arrays_are_shared_also_as_they_grow(load):
    data = load("a,c,y\n1,u,p\n2,v,\n3,v,q\n")
    kept = data.with_gaps()
    for row in range(5):
        assert kept.x is data.x and kept.y is data.y and len(data) == 2 + row
        (data, kept)[row % 2].add([row, "w"], "q")


def test_a_row_added_to_one_reaches_the_other(data):
    data, kept = pickle.loads(pickle.dumps((data, data.with_gaps())))
    data.add([8, "pink"], 80)
    data.add({"a": 9, "color": "red", "rare": 5}, 90)
    kept.add([[None, 6, "tan"], [11, 7, "pink"]], [100, 110])
    assert_equal(kept.x[6:], [[8, nan, 2], [9, 5, 1], [nan, 6, 3], [11, 7, 2]])
    assert_equal(data.x[4:], [[8, 2], [9, 1], [11, 2]])
    assert data.schema.inputs[1].levels == ("blue", "red", "pink")
    assert_equal(data.with_gaps().x, kept.x)
    assert_equal(data.take([-1, 0]).with_gaps().x, kept.x[[-1, 0]])
    for refusing, x, y in [(data, [None, "red"], 1), (kept, [1, "red"], None)]:
        with pytest.raises(GmblError, match="Cannot add a row"):
            refusing.add(x, y)
    assert (len(data), len(kept)) == (7, 10)


def test_adding_rows_with_gaps_equals_building_at_once():
    for seed in range(30):
        rng = random.Random(seed)
        x = [[rng.choice([None, 1.0, rng.random()]), rng.choice([None, *"uvw"])] for _ in range(12)]
        y = [rng.choice("pqr") for _ in x]
        start = rng.randrange(6)
        data = Dataset(x[:start], y[:start], input_names=["a", "c"], categorical="c")
        kept = data.with_gaps()
        for row, label in zip(x[start:], y[start:], strict=True):
            (kept if None in row or rng.random() < 0.5 else data).add(row, label)
        whole = Dataset(x, y, input_names=["a", "c"], categorical="c")
        for grown, built in [(data, whole), (kept, whole.with_gaps())]:
            assert grown.echo() == built.echo() and grown.lines.tolist() == built.lines.tolist()
            assert grown.schema.inputs[0] == built.schema.inputs[0]


def test_queries_may_lack_a_sparse_input(data, save):
    kept = data.with_gaps()
    for query in ([2, "red"], [2, None, "red"], {"color": "red", "a": 2}):
        assert_equal(kept.encode(query), [[2, nan, 1]])
    for text in ("2,red", "2,NA,red", "color,a\nred,2", "2,,red,,5", "2,?,red,"):
        assert_equal(next(queries.from_file(save(text, "q.csv"), kept.schema)).x, [[2, nan, 1]])
    (batch,) = queries.from_texts(["? red", "a=2 color=NA"], kept.schema)
    assert_equal((batch.x, batch.names), ([[nan, nan, 1], [2, nan, nan]], ["a", "color"]))
    with pytest.raises(GmblError, match=r"2 values in a row \(a, color\), or 3"):
        kept.encode([1, 2, 3, 4])


def test_with_one_required_input_a_flat_list_is_many_queries(load):
    kept = load("a,rare,y\n1,,1\n2,5,2\n").with_gaps()
    assert_equal(kept.encode([3, 4]), [[3, nan], [4, nan]])


def test_other_rows_keep_gaps_only_under_such_a_schema(data, save):
    kept = data.with_gaps()
    other = Dataset({"color": ["tan", "red"], "a": [5, None]}, [1, 2])
    for rows in (other, save("a,color,y\n5,tan,1\n,red,2\n"), save("5,tan,1\n,red,2\n", "b.csv")):
        assert_equal(kept.like(rows).x, [[5, nan, -1], [nan, nan, 1]])
        assert_equal(data.like(rows).x, [[5, -1]])
        assert kept.like(rows).describe()[0].missing == 1
    assert len(other.conform(data.schema)) == 1
    assert_equal(other.conform(data.schema).with_gaps().x, [[5, 2], [nan, 1]])


def test_conform_reads_numbers_as_the_levels_or_classes_of_a_schema():
    schema = Dataset([4, 6], [1, 0], categorical=[1], classify=True).schema
    other = Dataset([6, None, 5], [0, 1, 1], weights=[1, 2, 3])
    rows = other.conform(replace(schema, keeps_gaps=True))
    assert_equal(
        (rows.x, rows.y, rows.weights), ([[1], [nan], [2]], [[1, 0], [0, 1], [0, 1]], [1, 2, 3])
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,y\n1,,1\n,2,2\n", {"format": "iio"}, "every row lacks a value for a, b"),
        ("a,b,y\n1,,1\n,2,2\n", {}, "no column is left as an input"),
    ],
)
def test_a_file_with_a_gap_in_every_row_loads(load, text, options, message):
    data = load(text, **options)
    data.with_gaps().require_rows()
    assert_equal(data.with_gaps().x, [[1, nan], [nan, 2]])
    with pytest.raises(GmblError, match=message):
        data.require_rows()


def test_rows_with_the_same_gaps_are_copies():
    assert Dataset([nan, 1, -nan], [2, 2, 2]).with_gaps().copies().tolist() == [0, 1, 0]


def test_weights_follow_their_rows(load):
    data = load("a,y,w\n1,1,2\n2,2,0\n3,3,\n?,4,5\n5,5,4\n6,6,9\n", weight="w")
    assert (data.weight, data.weights.tolist(), data.x.shape) == ("w", [2, 4, 9], (3, 1))
    assert "weighted by w" in data.summary() and data.describe()[2].role == "weight"
    assert "a, w (lines 4, 5)" in data.notices[0] and "a weight of 0 (line 3)" in data.notices[1]
    kept = data.with_gaps()
    assert (kept.weight, kept.weights.tolist()) == ("w", [2, 5, 4, 9])
    assert kept.conform(data.schema).take([2, 0]).weights.tolist() == [9, 2]
    data.add([7], 7)
    data.add([8, 99, 9], [8, 9, 9], weights=[1, 0, 3])
    assert kept.weights[4:].tolist() == [4.5, 1, 3] and data.schema.inputs[0].high == 9
    assert "weight of 0" in data.notices[-1]


def test_an_empty_data_set_takes_weights():
    data = Dataset([], [], input_names=["a"])
    data.add([5], 1, weights=0)
    data.add([1], 1, weights=4)
    data.add([2], 2)
    assert (data.weights.tolist(), data.schema) == ([4, 4], Dataset({"a": [1, 2]}, [1, 2]).schema)
    with pytest.raises(GmblError, match="have no weights"):
        Dataset([1], [1]).add([2], 2, weights=3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -2], "row 2.*negative weight"), ([np.inf, 1], "is infinite"), ([1], "weights has 1")],
)
def test_bad_weights(weights, message):
    with pytest.raises(GmblError, match=message):
        Dataset([1, 2], [1, 2], weights=weights)
    with pytest.raises(GmblError, match=message):
        Dataset([1], [1], weights=[1]).add([1, 2], [1, 2], weights)


OUTPUTS = """a,color,u,grade
1,red,10,good
2,red,,bad
9,green,30,
?,blue,40,good
5,red,,
"""


@pytest.fixture
def two(load):
    return load(OUTPUTS, target=["u", "grade"])


def test_a_row_with_one_of_several_outputs_can_be_kept(two):
    kept = two.with_gaps(outputs=True)
    assert kept.schema.keeps_output_gaps and kept.schema.outputs[1].classes == ("bad", "good")
    assert_equal(kept.y, [[10, 0, 1], [nan, 1, 0], [30, nan, nan], [40, 0, 1]])
    assert_equal(kept.output_values()[1][1], [1, 0, nan, 1])
    assert "4 rows, 3 with gaps" in kept.summary()
    assert [text.split(" with ")[1] for text in kept.notices] == [
        "no value for any output (line 6)."
    ]
    u, grade = kept.describe()[2:]
    assert (u.mean, u.missing, grade.missing) == (pytest.approx(80 / 3), 2, 2)
    assert kept.with_gaps() is kept and kept.with_gaps({"a": [9]}).schema.keeps_output_gaps


def test_other_schemas_see_nothing_of_such_rows(two):
    kept = two.with_gaps()
    assert (two.lines.tolist(), kept.lines.tolist()) == ([2], [2, 5])
    assert not kept.schema.keeps_output_gaps and kept.schema.outputs[1].classes == ("good",)
    assert (kept.schema.inputs[0].high, kept.schema.inputs[1].levels) == (1, ("red", "blue"))
    assert "no value for u, grade (lines 3, 4, 6)" in kept.notices[0]
    wider = two.with_gaps({"a": [9]}).with_gaps(outputs=True)
    assert_equal(wider.x[:, 0], [1, 2, nan, nan])


def test_other_rows_follow_a_schema_that_keeps_output_gaps(two, save):
    kept, path = two.with_gaps(outputs=True), save(OUTPUTS)
    loaded = Dataset.load(path, schema=kept.schema)
    for same in (loaded, two.conform(kept.schema), kept.like(two), kept.like(path)):
        assert_equal((same.x, same.y), (kept.x, kept.y))
    assert loaded.notices == kept.notices
    for narrow in (two, two.with_gaps()):
        for same in (kept.conform(narrow.schema), narrow.like(kept), narrow.like(path)):
            assert_equal((same.x, same.y), (narrow.x, narrow.y))
    assert kept.conform(kept.schema.of_outputs([1])).lines.tolist() == [2, 3, 5]


def test_rows_with_some_outputs_can_be_added(two, save):
    kept, narrow = two.with_gaps(outputs=True), two.with_gaps()
    kept.add([6, "red"], [None, "fair"])
    assert len(kept.add_file(save("a,color,u,grade\n7,red,70,\n8,red,,\n", "more.csv"))) == 1
    assert_equal(kept.y[2:], [[30, nan, nan, nan], [40, 0, 1, 0], [nan, 0, 0, 1], [70, *[nan] * 3]])
    assert kept.echo()[1][3] == ["good", "bad", None, "good", "fair", None]
    for refusing, y, message in [(kept, None, "at least one output"), (narrow, 1, "every output")]:
        with pytest.raises(GmblError, match=message):
            refusing.add([1, "red"], [y, None])
    assert (len(two), len(narrow), len(kept)) == (1, 2, 6)


def test_outputs_that_never_share_a_row(load):
    data = load("a,u,v\n1,1,\n2,,2\n", target=["u", "v"])
    assert_equal(data.with_gaps(outputs=True).y, [[1, nan], [nan, 2]])
    with pytest.raises(GmblError, match="every row lacks a value for u, v"):
        data.with_gaps().require_rows()
