import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmbl.errors import GmblError
from gresp import Study, spec
from gresp.spec import Vary
from gresp.spec.constraints import parse_constraint
from gresp.spec.declarations import OPTIONS, Keywords, from_keywords, from_options
from gresp.spec.studyspec import StudySpec

INF = math.inf
NAMES = ["a", "b", "ab", "Temp (C)", "flow-rate", "flow", "2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=-1:2.5", Vary("a", -1, 2.5)),
        (" Temp (C) = 1e2 : 200 : 5", Vary("Temp (C)", 100, 200, 5)),
        ("a=0.1:0.3:0.2", Vary("a", 0.1, 0.3, 0.2)),
        ("ratio=1:1|1:2", Vary("ratio", levels=("1:1", "1:2"))),
        ("a=-3", Vary("a", levels=("-3",))),
    ],
)
def test_factor(text, expected):
    assert Vary.parse(text) == expected == Vary.parse(str(expected))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a", "value is missing"),
        ("=0:1", "name is missing"),
        ("a=1:1", "LO must be below HI"),
        ("a=0:1:2", "STEP"),
        ("a=0:1:0", "STEP"),
        ("a=0:1:0.1:2", "too many"),
        ("a=0:inf", "not a number"),
        ("a=0:1_0", "not a number"),
        ("a=0,5:1", "decimal point"),
        ("a=0,5", "decimal point"),
        ("a=10-20", "no range"),
        ("a=0..1", "no range"),
        ("a=x||y", "empty"),
        ("a=1|1.0", "twice"),
    ],
)
def test_bad_factor(text, problem):
    with pytest.raises(GmblError, match=problem):
        Vary.parse(text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("match", "y"), ("match", "y=1:0"), ("maximize", "y=5"), ("minimize", "y=2:1")],
)
def test_bad_goal(kind, text):
    with pytest.raises(GmblError, match=f"--{kind} '{text}'"):
        OPTIONS[kind].parse(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + 2*b <= 10", [({"a": 1, "b": 2}, -INF, 10)]),
        ("A+AB==1", [({"a": 1, "ab": 1}, 1, 1)]),
        ("a >= 2 b - 1", [({"a": 1, "b": -2}, -1, INF)]),
        ("-(a - b)/4 + b*2 < 1e1", [({"a": -0.25, "b": 2.25}, -INF, 10)]),
        (
            "Temp (C) - flow-rate - flow ≥ 0",
            [({"Temp (C)": 1, "flow-rate": -1, "flow": -1}, 0, INF)],
        ),
        ("1 <= a <= 2", [({"a": -1}, -INF, -1), ({"a": 1}, -INF, 2)]),
    ],
)
def test_constraint(text, expected):
    assert [(c.coefficients, c.low, c.high) for c in parse_constraint(text, NAMES)] == expected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a + b", "needs <="),
        ("a * b <= 1", "not linear"),
        ("a / b <= 1", "not linear"),
        ("a**2 <= 1", "not linear"),
        ("a^2 <= 1", "not linear"),
        ("a / 0 <= 1", "divides by 0"),
        ("a - a <= 1", "depends on no"),
        ("a <= 0,5", "decimal point"),
        ("a <=", "ends too soon"),
        ("a b <= 1", "from 'b <= 1' on"),
        ("a <= 1e999", "too large"),
        ("abs(a) <= 1", "'abs' is no factor"),
        ("(" * 5000, "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_constraint(text, problem):
    with pytest.raises(GmblError, match=problem):
        parse_constraint(text, NAMES)


@given(st.text("ab012.e+-*/()<=> ,", max_size=14))
def test_any_constraint_is_linear_or_our_error(text):
    try:
        comparisons = parse_constraint(text, NAMES)
    except GmblError:
        return
    assert all(c.coefficients and c.low <= c.high for c in comparisons)


@given(
    st.lists(
        st.tuples(st.sampled_from(list(OPTIONS)), st.text("aB=:|1 2.-", min_size=1)), max_size=3
    )
)
def test_any_options_give_a_study_that_reads_back_or_our_error(options):
    try:
        study = StudySpec(from_options(options))
    except GmblError:
        return
    assert StudySpec(from_options(study.options())) == study


SPELLINGS = [  # an object, its option and its keyword
    (Vary("a", 1, 9, 2), "a=1:9:2", {"a": (1, 9, 2)}),
    (Vary("a", levels=[1, "x y"]), "a=1|x y", {"a": [1, "x y"]}),
    (Vary("a", levels=[300]), "a=300", {"a": 300}),
    (spec.Log("a"), "a", ["a"]),
    (spec.BlockBy("day", 2), "day=2", "day=2"),
    (spec.Measure("y"), "y", "y"),
    (spec.Ignore("note"), "note", "note"),
    (spec.Maximize("y", 60, 90), "y=60:90", {"y": (60, 90)}),
    (spec.Minimize("y"), "y", {"y": None}),
    (spec.Match("y", 7), "y=7", {"y": 7}),
    (spec.Importance("y", 2), "y=2", {"y": 2}),
    (spec.Possible("y", 0), "y=0:", {"y": (0, None)}),
    (spec.SubjectTo("a <= 1"), "a <= 1", "a <= 1"),
    (spec.Exclude("a > 1"), "a > 1", ["a > 1"]),
    (spec.OnlyIf("a: b = 1"), "a: b = 1", "a: b = 1"),
    (spec.ChooseFrom("shelf.csv"), "shelf.csv", "shelf.csv"),
    (spec.Describe("a", "a=b.csv"), "a=a=b.csv", {"a": "a=b.csv"}),
    (spec.Encoding("cp1252"), "cp1252", "cp1252"),
    (spec.Worksheet("2"), "2", "2"),
    (spec.GroupBy("plot"), "plot", "plot"),
    (spec.Hard("a"), "a", ["a"]),
    (spec.DriftBy("date"), "date", "date"),
    (spec.WeightBy("se", "y", -2), "y=1/se^2", {"y": "1/se^2"}),
    (spec.Distribution("binomial", "y", "20"), "y=binomial:20", {"y": "binomial:20"}),
    (spec.Linear("a"), "a", "a"),
    (spec.Terms("a*b", "y"), "y=a*b", {"y": ["a*b"]}),
]


@pytest.mark.parametrize(("declaration", "text", "value"), SPELLINGS, ids=lambda x: str(x)[:12])
def test_an_option_and_a_keyword_spell_the_same_object(declaration, text, value):
    assert str(declaration) == text
    assert from_options([(declaration.flag, text)]) == [declaration]
    assert from_keywords({declaration.keyword: value}) == [declaration]


def test_every_option_is_exported_and_has_a_typed_keyword():
    assert {kind.__name__ for kind in OPTIONS.values()} == set(spec.__all__)
    assert [kind.keyword for kind in OPTIONS.values()] == list(Keywords.__annotations__)


@pytest.mark.parametrize(
    ("declare", "problem"),
    [
        (lambda: Vary("a", 2, 1), "LO must be below HI"),
        (lambda: Vary("a", 0, math.inf), "not a number"),
        (lambda: Vary("a", levels=["x|y", "z"]), "separates levels"),
        (lambda: Vary("a=b", 0, 1), "has an ="),
        (lambda: spec.Maximize("y", high=5), "too few"),
        (lambda: Study(Vary("a", 0, 1), spec.Ignore("a")), "both a factor and ignored"),
    ],
)
def test_an_object_is_checked_as_its_option_is(declare, problem):
    with pytest.raises(GmblError, match=problem):
        declare()
