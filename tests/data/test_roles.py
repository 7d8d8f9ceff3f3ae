import numpy as np
import pytest

from gmbl.errors import GmblError

FOUR = "a,B,c,d\n1,2,3,4\n5,6,7,9\n"


def roles(data):
    return tuple(
        " ".join(p.name for p in part) for part in (data.schema.inputs, data.schema.outputs)
    )


def rows(header, row, count=30):
    return header + "\n" + "".join(row(i) + "\n" for i in range(count))


@pytest.mark.parametrize(
    ("comment", "options", "expected"),
    [
        ("", {}, ("a B c", "d")),
        ("", {"format": "o-IO"}, ("c", "a d")),
        ("", {"target": [" b "]}, ("a c d", "B")),
        ("", {"target": ["3", 1], "ignore": "d"}, ("B", "a c")),
        ("", {"ignore": [4]}, ("a B", "c")),
        ("", {"group": "d"}, ("a B", "c")),
        ("# format: iioo\n", {}, ("a B", "c d")),
        ("% Format: i-oo (two outputs)\n", {}, ("a", "c d")),
        ("# format: csv\n", {}, ("a B c", "d")),
        ("# format: iioo\n", {"format": "oiii"}, ("B c d", "a")),
        ("# format: iioo\n", {"target": "c"}, ("a B", "c")),
    ],
)
def test_options(load, comment, options, expected):
    assert roles(load(comment + FOUR, **options)) == expected


@pytest.mark.parametrize(
    ("comment", "options", "message"),
    [
        ("", {"format": "iio"}, "has 4 columns, and --format is 'iio'"),
        ("", {"format": "iiii"}, "at least one"),
        ("# format: iixo\n", {}, "its format comment is 'iixo'"),
        ("", {"target": "e"}, "no column 'e'. Give one of a, B, c, d, or a number from 1 to 4"),
        ("", {"ignore": "0"}, "no column '0'"),
        ("", {"target": "a", "ignore": "a"}, "both a --target and ignored"),
        ("", {"format": "iiio", "ignore": "d"}, "no column is left as the output"),
    ],
)
def test_bad_options(load, comment, options, message):
    with pytest.raises(GmblError, match=message):
        load(comment + FOUR, **options)


def test_case_tells_names_apart_only_where_it_must(load):
    assert roles(load("T,t,y\n1,2,3\n", target="t")) == ("T y", "t")


def test_rows_with_missing_cells_are_left_out_of_ranges_and_levels(load):
    data = load("a,c,y\n1,u,1\n99,w,\n2,v,2\n3,u,3\n?,u,4\n")
    assert (data.schema.inputs[0].high, data.schema.inputs[1].levels) == (3, ("u", "v"))
    assert "Left out 2 rows" in data.notices[0] and "a, y (lines 3, 6)" in data.notices[0]


def test_a_gappy_input_is_ignored_unless_the_format_asks_for_it(load):
    text = rows("a,b,y", lambda i: f"{i},{'' if i < 10 else i},1")
    assert (roles(load(text)), len(load(text))) == (("a", "y"), 30)
    assert load(text).notices == ["Ignored b (missing in over 30% of the rows)."]
    assert (roles(load(text, format="iio")), len(load(text, format="iio"))) == (("a b", "y"), 20)
    assert len(load(text.replace("9,,", "9,9,"))) == 21


def test_no_usable_row_names_the_column(load):
    with pytest.raises(GmblError, match="every row lacks a value for y"):
        load("a,y\n1,\n2,\n")


@pytest.mark.parametrize(
    ("name", "cell", "is_ignored"),
    [
        ("", "{}", True),
        ("rownames", "{}", True),
        ("Unnamed: 0", "{}", True),
        ("id", "run {}", False),
        ("id", "r{}", True),
        ("", "{}.5", False),
        ("dose", "{}", False),
    ],
)
def test_row_labels(load, name, cell, is_ignored):
    levels = 20 if cell.startswith("run") else 30
    data = load(rows(f"{name},a,y", lambda i: f"{cell.format(i % levels)},{i},1"))
    assert (len(data.schema.inputs), len(data.notices)) == (2 - is_ignored, is_ignored)


def test_row_labels_or_dates_are_no_default_output(load):
    for cell in ("r{}", "2026-01-{:02}"):
        with pytest.raises(GmblError, match=r"the last column, id, .* --target"):
            load(rows("a,y,id", lambda i, cell=cell: f"{i},1,{cell.format(i + 1)}"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,y,y_pred,y_low,y_noise,dy/da,dy/da_low,status\n1,2,3,4,5,6,7,ok\n", ("a", "y")),
        ("a,y_pred,y_low,y_high\n1,2,3,4\n", ("a", "y_pred")),
        ("a,y,y_pred,p_cat,p_dog\n1,cat,dog,0,1\n", ("a", "y")),
        ("u,v,a,u_pred,v_pred\n1,2,3,4,5\n", ("a", "u v")),
        ("t,t_pred,y\n1,2,3\n", ("t", "y")),
        ("t,t_low,t_high,y\n1,2,3,4\n", ("t t_low t_high", "y")),
        ("rain_pred,p_in,y\n1,2,3\n", ("rain_pred p_in", "y")),
    ],
)
def test_our_own_columns(load, text, expected):
    assert roles(load(text)) == expected


def test_a_stray_word_can_be_ignored_or_made_a_level(load):
    text = "doors,a,y\n2,1,1\n4,2,2\n5+,3,3\n"
    with pytest.raises(GmblError, match="--categorical 1 or --ignore 1"):
        load(text)
    assert load(text, categorical="doors").schema.inputs[0].levels == ("2", "4", "5+")
    assert roles(load(text, ignore="doors")) == ("a", "y")


def test_levels_that_look_alike_get_a_notice(load):
    assert "'North' and 'north'" in load("c,y\nnorth,1\nNorth,2\n").notices[0]


def test_classes(load):
    words = load("a,y\n1,pass\n2,fail\n3,pass\n")
    assert words.schema.outputs[0].classes == ("fail", "pass")
    assert words.y.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert load("a,y\n1,10\n2,2.0\n", classify=True).schema.outputs[0].classes == ("2", "10")


def test_a_column_for_each_class(load):
    text = "# format: ioo\na,dog,cat\n1,0,1\n2,1,0\n"
    data = load(text, classify=True)
    assert (data.schema.outputs[0].classes, data.y.tolist()) == (("dog", "cat"), [[0, 1], [1, 0]])
    assert np.array_equal(load(text, schema=data.schema).y, data.y)
    assert [column.name for column in data.describe()] == ["a", "dog", "cat"]
    with pytest.raises(GmblError, match="line 5: with --classify, one of dog, cat must be 1"):
        load(text + "3,1,1\n", classify=True)


def test_groups(load):
    data = load("g,a,y\nv,1,1\nu,2,2\n,3,3\nv,4,4\n", group="g")
    assert (data.group, data.groups.tolist(), roles(data)) == ("g", [1, 0, 1], ("a", "y"))


def test_thousands_of_levels_are_an_input_although_many_are_rare(load):
    drawn = np.random.default_rng(0).integers(4000, size=4000)
    data = load(rows("part,a,y", lambda i: f"p{drawn[i]},{i},1", 4000))
    levels = data.schema.inputs[0].levels
    assert len(levels) == len(set(drawn)) > 2000 and not data.notices
    assert [levels[int(code)] for code in data.x[:, 0]] == [f"p{part}" for part in drawn]
    assert data.encode([[levels[-1], 0], ["new", 0]])[:, 0].tolist() == [len(levels) - 1, -1]


@pytest.mark.parametrize(
    ("cell", "is_ignored"),
    [
        (lambda i: f"order-{i}", True),
        (lambda i: "fine" if i % 3 else f"the customer called {i} times", True),
        (lambda i: f"hex bolt with washer {i % 1100}", False),
        (lambda i: "common" if i % 3 else f"rare{i}", False),
    ],
)
def test_free_text_and_unique_labels_are_left_out(load, cell, is_ignored):
    text = rows("note,a,y", lambda i: f"{cell(i)},{i},1", 3000)
    assert load(text).notices == (["Ignored note (only labels the rows)."] if is_ignored else [])
    assert roles(load(text, categorical="note")) == ("note a", "y")


@pytest.mark.parametrize(
    ("name", "cell", "is_ignored"),
    [
        ("#", lambda i: i + 1, True),
        ("", lambda i: i % 12, True),
        ("#", lambda i: i * i % 7, False),
        ("", lambda i: 20 + i % 3 * 10, False),
        ("Unnamed: 0", lambda i: f"2026-01-{i + 1:02}", False),
    ],
)
def test_an_index_is_told_by_its_values(load, name, cell, is_ignored):
    data = load(rows(f"{name},a,y", lambda i: f"{cell(i)},{i},1"))
    assert len(data.schema.inputs) == 2 - is_ignored


def test_columns_that_are_only_named_like_ours(load):
    prey = load(rows("n,n_pred,y", lambda i: f"{10 * i},{i % 5},1"))
    assert roles(prey) == ("n n_pred", "y")
    assert roles(load(rows("n,n_pred,y", lambda i: f"{10 * i},{10 * i + 25},1"))) == ("n", "y")
    state = load(rows("t,t_pred,status,y", lambda i: f"{i},{i + 1},{['on', 'off'][i % 2]},1"))
    assert roles(state) == ("t status", "y")
    far = load(rows("a,y,y_pred,y_low,y_high", lambda i: f"{i},{i},900,800,999"))
    assert roles(far) == ("a", "y")


def test_a_column_with_no_name_is_a_remark_only_if_it_is_mostly_empty(load):
    assert roles(load(rows("a,y,", lambda i: f"{i},1,{'' if i else 'check'}"))) == ("a", "y")
    assert roles(load(rows("a,b,", lambda i: f"{i},1,{i or ''}"))) == ("a b", "x3")


@pytest.mark.parametrize("remark", [lambda i: "checked", lambda i: f"redo {i}" if i < 4 else ""])
def test_remarks_are_no_default_output(load, remark):
    with pytest.raises(GmblError, match="the last column, note, holds remarks"):
        load(rows("a,y,note", lambda i: f"{i},1,{remark(i)}"))
    few_labelled = load(rows("a,y", lambda i: f"{i},{'uv'[i % 2] if i < 4 else ''}"))
    assert len(few_labelled) == 4
