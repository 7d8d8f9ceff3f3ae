import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmbl.errors import GmblError
from gresp.spec.constraints import parse_constraint
from gresp.spec.studyfile import OPTION_NAMES, StudySpec
from gresp.spec.syntax import FactorSpec, GoalSpec

INF = math.inf
NAMES = ["a", "b", "ab", "Temp (C)", "flow-rate", "flow", "2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=-1:2.5", FactorSpec("a", -1, 2.5)),
        (" Temp (C) = 1e2 : 200 : 5", FactorSpec("Temp (C)", 100, 200, 5)),
        ("a=0.1:0.3:0.2", FactorSpec("a", 0.1, 0.3, 0.2)),
        ("ratio=1:1|1:2", FactorSpec("ratio", levels=("1:1", "1:2"))),
        ("a=-3", FactorSpec("a", levels=("-3",))),
    ],
)
def test_factor(text, expected):
    assert FactorSpec.parse(text) == expected == FactorSpec.parse(str(expected))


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
        FactorSpec.parse(text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("match", "y"), ("match", "y=1:0"), ("maximize", "y=5"), ("minimize", "y=2:1")],
)
def test_bad_goal(kind, text):
    with pytest.raises(GmblError, match=f"--{kind} '{text}'"):
        GoalSpec.parse(kind, text)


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
        st.tuples(st.sampled_from(OPTION_NAMES), st.text("aB=:|1 2.-", min_size=1)), max_size=3
    )
)
def test_any_options_give_a_study_that_reads_back_or_our_error(options):
    try:
        study = StudySpec.from_options(options)
    except GmblError:
        return
    assert StudySpec.from_options(study.options()) == study
