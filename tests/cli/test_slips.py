"""Slips and changes in the data must not pass for good answers, nor cost a file."""

from pathlib import Path

import numpy as np
import pytest

SPEC = "--spec L90:{9}"


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


@pytest.mark.parametrize("wild", [9999, -9999, 1e308])
def test_a_wild_output_is_named(gmbl, wild):
    write("d.csv", "x,y", [(x, wild if x == 17 else x % 7) for x in range(40)])
    assert f"in 1 row, such as {wild:g} on line 19" in gmbl("describe d.csv").stderr


def test_a_long_tail_is_not_wild(gmbl):
    write("d.csv", "x,y", enumerate(np.random.default_rng(0).lognormal(size=300)))
    assert "note:" not in gmbl("describe d.csv").stderr


def test_the_interval_at_an_unseen_level_is_students_for_one_more_level(gmbl):
    effects = np.array([1.0, 4, 2, 8, 5, 7])
    write("d.csv", "site,x,y", [(f"s{i}", x, e + x) for i, e in enumerate(effects) for x in (0, 1)])
    new, known = gmbl.rows("predict d.csv --gmstring L90:99 --interval --query new,1 --query s0,1")
    margin = 2.570582 * effects.std(ddof=1) * (1 + 1 / 6) ** 0.5
    for end in ("y_high", "y_mean_high"):
        assert float(new[end]) == pytest.approx(1 + effects.mean() + margin)
        assert float(known[end]) == pytest.approx(2)


def test_save_replaces_a_model_but_no_other_file(gmbl):
    before = Path("garden.mbl").read_bytes()
    assert "not a model file" in gmbl(f"search line.csv {SPEC} --save garden.mbl", code=1).stderr
    assert Path("garden.mbl").read_bytes() == before
    for _ in range(2):
        assert "Saved to fit" in gmbl(f"search line.csv {SPEC} --save fit").stdout


@pytest.mark.parametrize(
    "text", ["a,y\n1,13\n2,15\n", "a,b,y\n1,,13\n2,3,15\n", "1 ? 13\n2 3 15\n"]
)
def test_test_rows_need_only_the_inputs_in_use(gmbl, text):
    Path("other.csv").write_text(text)
    found = gmbl.json("test line.csv other.csv --gmstring L90:9-")
    assert (found["rows"], found["outputs"][0]["rmse"]) == (2, pytest.approx(1))
    rows = gmbl.numbers("test line.csv other.csv --gmstring L90:9- --residuals -", "y_pred")
    assert rows == pytest.approx([12, 14])


def test_an_input_that_has_begun_to_vary_is_pointed_out(gmbl):
    rows = [(x, 20, x) for x in range(9)]
    write("d.csv", "x,temp,y", rows)
    gmbl(f"search d.csv {SPEC} --save m.json")
    assert "temp was" not in gmbl("predict d.csv --model m.json --query 1,20").stderr
    write("d.csv", "x,temp,y", [*rows, (1, 35, 16)])
    assert "temp was constant" in gmbl("predict d.csv --model m.json --query 1,35").stderr


def test_time_order_refuses_newest_first(gmbl):
    rows = [(f"2026-03-{day:02}", day) for day in range(1, 20)]
    write("d.csv", "day,y", rows)
    gmbl(f"search d.csv {SPEC} --time")
    write("d.csv", "day,y", rows[::-1])
    assert "reverse the rows" in gmbl(f"search d.csv {SPEC} --time", code=1).stderr


def test_a_model_file_in_the_wrong_place_gets_the_remedy(gmbl):
    gmbl(f"search line.csv {SPEC} --save m.json")
    assert "after --model" in gmbl("predict m.json --query 1,2", code=1).stderr
    assert "after --model" in gmbl("predict line.csv m.json --query 1,2", code=2).stderr


def test_an_output_of_0_and_1_gets_a_hint(gmbl):
    write("d.csv", "x,y", [(x, int(x > 5)) for x in range(12)])
    assert "--classify" in gmbl(f"search d.csv {SPEC}").stderr
    assert "--classify" not in gmbl(f"search d.csv {SPEC} --classify").stderr
