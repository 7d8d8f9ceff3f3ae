import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmbl.data.schema import Input, Output, Schema
from gmbl.errors import GmblError
from gmbl.gmstring.explain import explain_gmstring
from gmbl.gmstring.syntax import Gmstring

SCHEMA = Schema(
    inputs=(
        Input("heat", low=100, high=180),
        Input("time", low=0, high=1),
        Input("batch", low=7, high=7),
        Input("oven", "category", levels=("a", "b", "c")),
    ),
    outputs=(Output("yield"),),
)


def test_every_part():
    assert Gmstring.parse("l24:93--0", 5) == Gmstring(
        "L", 2**-7, 4, "S", False, (1.0, 2**-6, None, None, 0.0)
    )
    assert Gmstring.parse(" Q90:mw:1 ") == Gmstring("Q", math.inf, 0, "M", True, (2**-8,))


def test_shorthand_and_the_last_setting_wins():
    assert str(Gmstring.parse("A01:{-}9[0, 2,4]5[2]", 6)) == "A01:9-5-9-"
    wide = "E35:FN:{0}9[0,15,34]2[46]"
    assert str(Gmstring.parse(wide, 50)) == str(Gmstring.parse(wide)) == wide


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a model letter"),
        ("L40", "a colon and the scales"),
        ("X40:99", "model must be A, L, C, E or Q"),
        ("L?0:99", "smooth code must be a digit"),
        ("L4\u0663:99", "neighbors must be a digit"),
        ("L00:99", "no row counts"),
        ("L40:F:99", "a tree letter .* and a time letter"),
        ("L40:XN:99", "tree mode must be S, M or F"),
        ("L40:9x", "a digit or '-', not 'x'"),
        ("L40:999", "3 scales but the data have 2 inputs"),
        ("L40:{9", "one scale in braces"),
        ("L40:{9}5[2]", "no input 2: they count from 0 to 1"),
        ("L40:{9}5[]", "input numbers and commas"),
        ("L40:{9}5[" + "9" * 5000 + "]", "input numbers and commas"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_gmstrings(text, message):
    with pytest.raises(GmblError, match=message) as caught:
        Gmstring.parse(text, 2)
    assert len(str(caught.value)) < 300


NEARLY_RIGHT = st.from_regex(
    r"[ALQx][0-9][0-9](:[SFq][NW])?:([-0-9]{1,3}|\{[-09]\}([-5]\[[0-3](,[0-9])?\]){0,2})",
    fullmatch=True,
)
DAMAGE = st.one_of(st.just(""), st.text("{}[],:-09", max_size=2), st.text(max_size=2))


@settings(max_examples=150)
@given(NEARLY_RIGHT, st.integers(0, 12), DAMAGE, st.sampled_from([None, 1, 3, 30]))
def test_any_text_is_refused_or_reads_back(text, place, damage, inputs):
    try:
        gmstring = Gmstring.parse(text[:place] + damage + text[place + len(damage) :], inputs)
    except GmblError:
        return
    assert str(Gmstring.parse(str(gmstring), inputs)) == str(gmstring)
    assert inputs is None or Gmstring.parse(str(gmstring), inputs) == gmstring
    assert explain_gmstring(gmstring)


def test_overrides():
    free = Gmstring.parse("L40:99").override(neighbors=25, width=0.3, scales=[2, None])
    assert (free.neighbors, free.width, free.scales) == (25, 0.3, (2.0, None))
    assert str(free) == "L79:9- --width 0.3 --neighbors 25 --scales 2.0,-"
    assert Gmstring.parse("L40:9").override(width=0, neighbors=3) == Gmstring.parse("L03:9")


@pytest.mark.parametrize(
    "change",
    [
        {"neighbors": -1},
        {"neighbors": 2.5},
        {"neighbors": "3"},
        {"width": 0},
        {"width": -1},
        {"width": math.nan},
        {"width": "wide"},
        {"scales": [1]},
        {"scales": 1},
        {"scales": [1, math.inf]},
        {"scales": [1, math.nan]},
    ],
    ids=str,
)
def test_bad_overrides(change):
    with pytest.raises(GmblError):
        Gmstring.parse("L40:99").override(**change)


def test_terms():
    terms = {model: Gmstring.parse(model + "40:{9}", 4).terms(SCHEMA) for model in "ALCEQ"}
    assert terms == {"A": 1, "L": 6, "C": 7, "E": 8, "Q": 9}


def test_explanation():
    text = "\n".join(explain_gmstring(Gmstring.parse("L73:SW:8099"), SCHEMA))
    assert "a linear fit, made anew around each query (6 terms)" in text
    assert "the 3 nearest rows count fully" in text
    assert "rows above it only" in text
    assert "heat: weight 0.5 in the distance; the width is 40 in its units" in text
    assert "time: in the fit, but not in the distance" in text
    assert "batch: unused, because it is constant" in text
    assert explain_gmstring(Gmstring.parse("A01:{-}9[2]"))[-2:] == [
        "  input 2: full weight in the distance",
        "  every other input: unused",
    ]
