import re
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmbl import GmblError, Gmstring
from gmbl.gmstring.pattern import Pattern, gmstring_at


def matches(text, inputs):
    return [str(gmstring_at(point)) for point in Pattern.parse(text, inputs).points()]


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        ("l(3-5)0:9", 1, "L30:9 L40:9 L50:9"),
        ("L40:{(-9)}", 2, "L40:-- L40:-9 L40:9- L40:99"),
        ("L40:(9-)", 1, "L40:- L40:9"),
        ("L40:(-0-2)", 1, "L40:- L40:0 L40:1 L40:2"),
        ("A(01)(01):9", 1, "A01:9 A10:9 A11:9"),
        ("(Q L)40:(SF)W:9", 1, "L40:SW:9 L40:FW:9 Q40:SW:9 Q40:FW:9"),
        ("L40:{-}(89)[0,2]5[2]", 3, "L40:8-5 L40:9-5"),
    ],
)
def test_a_pattern_matches(text, inputs, expected):
    assert matches(text, inputs) == expected.split()


@pytest.mark.parametrize(
    ("text", "size"), [("???:{9}", 495), ("(LQ)(3-6)?:9?-", 880), ("A01:??:???", 6 * 11**3)]
)
def test_size_counts_the_legal_gmstrings(text, size):
    assert Pattern.parse(text, 3).size == size == len(set(Pattern.parse(text, 3).points()))


def test_an_astronomical_pattern_is_counted_and_not_listed():
    pattern = Pattern.parse("L40:{(-9)}", 100)
    assert pattern.size == 2**100
    assert "L40SN" + "9-" * 50 in pattern
    assert "L40SN" + "8-" * 50 not in pattern


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("L40", "the form is"),
        ("L4:99", "2 places, and needs 3"),
        ("(LX)40:99", "'X' is no model"),
        ("L(6-3)0:99", "write 3-6"),
        ("L(4-)0:99", "'-' is no smooth code"),
        ("L(40:99", "bracket '('"),
        ("L()0:99", "empty"),
        ("L00:??", "no rows"),
        ("L40:?", "the data have 2 inputs"),
        ("L40:{?}9[2]", "no input 2"),
        ("L40:{?}9", "expected a setting"),
        ("L40:F:99", "tree mode, time mode"),
    ],
)
def test_a_bad_pattern_gets_its_cause(text, cause):
    with pytest.raises(GmblError, match=re.escape(cause)):
        Pattern.parse(text, 2)


PIECES = [*"ALQ0459?-:(){}[],SFNW ²ß\n", "(3-6)", "{9}", "[0,1]", "(-9)"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@settings(max_examples=300)
@given(
    st.sampled_from(["L40:99", "?(3-5)0:FW:{?}", "A01:{-}9[0,1]", ""]),
    st.integers(0, 14),
    st.integers(0, 2),
    NOISE,
)
def test_any_text_is_a_pattern_or_our_error(base, place, cut, noise):
    text = base[:place] + noise + base[place + cut :]
    try:
        pattern = Pattern.parse(text, 2)
    except GmblError:
        return
    first = [gmstring_at(point) for point in islice(pattern.points(), 3)]
    assert first
    if not set(text) & set("?()"):
        assert first == [Gmstring.parse("".join(text.split()), 2)]
