import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

INTERVALS = ["y_pred", "y_low", "y_high", "y_mean_low", "y_mean_high", "y_noise"]


def truth(a, b):
    return 500 + 20 * a - 8 * (b - 1.5) ** 2


@pytest.fixture
def predict(gresp):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"a": rng.random(40), "b": rng.uniform(1, 3, 40), "gas": ["Ar", "He"] * 20})
    runs = runs.round(2).assign(y=lambda r: truth(r.a, r.b) + rng.normal(0, 0.5, 40))
    runs.round(2).to_csv("r.csv", index=False)
    study = "--factor a=0:1 --factor b=1:3 --log b --factor gas=Ar|He --maximize y"
    Path("r.csv.study").write_text(study)

    def rows(line):
        result = gresp(f"predict r.csv {line}")
        rows.notes = result.stderr
        return pd.read_csv(io.StringIO(result.stdout))

    return rows


def test_queries_in_order_or_by_name_get_gmbls_columns(predict, gresp):
    rows = predict("--query '0.5 2 Ar' --query 'gas=Ar b=2 a=0.5'")
    assert list(rows) == ["a", "b", "gas", *INTERVALS]
    assert rows.y_pred.tolist() == approx([truth(0.5, 2)] * 2, abs=0.5)
    assert rows.y_noise[0] == approx(0.5, rel=0.3)
    bare = gresp("predict r.csv --query '0.5 2 Ar' --bare").stdout
    assert float(bare) == approx(rows.y_pred[0])


def test_the_optimum_is_predicted_as_optimize_does(predict, gresp):
    best = gresp.json("optimize r.csv")
    row = predict(f"--query '{' '.join(map(str, best['point'].values()))}'").iloc[0]
    assert row[INTERVALS[:5]].tolist() == approx(list(best["predicted"]["y"].values()))


def test_intervals_cover_new_runs_at_their_level(predict):
    rng = np.random.default_rng(1)
    new = pd.DataFrame({"id": range(400), "b": rng.uniform(1, 3, 400), "a": rng.random(400)})
    new.assign(gas="He", y=truth(new.a, new.b) + rng.normal(0, 0.5, 400)).to_csv("q.csv")
    for level in (0.5, 0.95):
        rows = predict(f"--queries q.csv --level {level}")
        assert rows.id.tolist() == list(range(400))
        assert ((rows.y_agrees == "yes") == rows.y.between(rows.y_low, rows.y_high)).all()
        assert (rows.y_agrees == "yes").mean() == approx(level, abs=0.1)


def test_a_confirmation_run_does_not_vouch_for_itself(predict, gresp):
    assert predict("--query '0.5 2 Ar 508.2'").y_agrees[0] == "yes"
    before = predict("--query '0.5 2 Ar 511'")
    assert before.y_agrees[0] == "no" and "does not agree" in predict.notes
    gresp("predict r.csv --query '0.5 2 Ar 511' --strict", exits=3)
    with open("r.csv", "a") as file:
        file.write("0.5,2,Ar,511\n")
    assert predict("--query '0.5 2 Ar 511'").equals(before) and "line 42" in predict.notes
    predict("--queries r.csv")
    assert "no surprise" in predict.notes


def test_odd_queries_have_a_status(predict, gresp):
    Path("q.csv").write_text("a,b,gas\n0.5,2,Ar\n,2,Ar\n7,2,Ar\n0.5,-1,Ar\n0.5,2,Xe\n")
    rows = predict("--queries q.csv --status")
    assert rows.status.tolist() == ["ok", "missing", "outside", "outside", "unseen"]
    assert rows.y_pred.isna().tolist() == [False, True, False, True, False]
    assert "gas" in gresp.error("predict r.csv --query 'a=1 b=2'")
    gresp("predict r.csv", exits=2)


def test_held_and_conditional_factors_may_be_left_out(predict):
    given = "--factor b=2 --only-if 'a: gas = He'"
    assert predict(f"{given} --query gas=Ar").y_pred[0] == approx(
        predict(f"{given} --query '0.9 2 Ar'").y_pred[0]
    )
