import pytest

from gresp import Study
from gresp.loop.answer import read_answer


@pytest.mark.parametrize(
    "line",
    [
        "1.5 -2e3",
        " 1.5,-2000\r",
        "1.5; -2000",
        "[1.5, -2000.0]",
        "cost=-2000, Yield=1.5,time=3",
        "done: yield: 1.5 cost: -2e3",
        '{"cost": -2000, "yield": 1.5, "note": "ok"}',
    ],
)
def test_forms_of_an_answer(line):
    assert read_answer(line, ["Yield", "cost"]) == {"Yield": 1.5, "cost": -2000}


@pytest.mark.parametrize(
    "line",
    [
        "",
        "nan",
        "inf",
        "1 2",
        "1,5",
        "y=1,5",
        "y=1 y=2",
        "xy=1",
        "error 5",
        "Error: 5",
        "{",
        '{"y": true}',
    ],
)
def test_nonsense_is_no_answer(line):
    runs = Study(factors={"a": (0, 1)}, maximize="y")
    runs.tell({"a": 0, "y": 2.5})
    answer = read_answer(line, ["y"])
    assert not answer or runs.run(lambda run: answer, 2).failed == 1


@pytest.mark.parametrize("line", ["88,67", "88,67 3", "1,5;2"])
def test_a_decimal_comma_never_makes_two_numbers(line):
    for responses in (["a", "b"], ["a", "b", "c"]):
        assert not read_answer(line, responses)
