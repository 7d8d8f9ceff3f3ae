"""`run`, `tell` and `predict` read a result as the runs file does."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gmbl.errors import GmblError
from gresp import Study
from gresp.runs import recorder


def study_of(header="a,y", rows=(), **declared):
    Path("r.csv").write_text("\n".join([header, *(f"0.{a},{y}" for a, y in enumerate(rows)), ""]))
    return Study("r.csv", factors={"a": (0, 1)}, maximize="y", **declared)


def run(study, *answers):
    left = list(answers)
    return study.run(lambda run: left.pop(0), len(study.runs) + len(answers))


def written():
    return [line.partition(",")[2] for line in Path("r.csv").read_text().splitlines()[1:]]


pytestmark = pytest.mark.usefixtures("gresp")


@pytest.mark.parametrize(
    ("rows", "family", "answers", "meant"),
    [
        (["1/4"], None, ["45/50", None], [0.25, 0.9, "fail"]),
        ([], "binomial", ["45 of 50"], [0.9]),
        (["clear"], "y=binomial:clear", ["cloudy", "oops"], [1, 0, "fail"]),
        ([], None, [None, "fail", "pass", None], ["fail", 0, 1, "fail"]),
        ([], "y=binomial", [None, "fail"], ["fail", 0]),
        ([], None, ["failed", 2.5, "ok"], ["fail", 2.5, "fail"]),
        (["pass", "fail"], None, [False, "oops"], [1, 0, 0, "fail"]),
        ([1, 0, "fail"], None, ["pass"], [1, 0, "fail", 1]),
    ],
)
def test_a_loop_keeps_outcomes_and_runs_without_a_result_apart(rows, family, answers, meant):
    study = study_of(rows=rows, family=family)
    assert run(study, *answers).failed == meant.count("fail")
    assert [each["y"] for each in study.runs] == meant


@pytest.mark.skipif(sys.platform == "win32", reason="the command is a shell's")
def test_a_command_gives_its_weight_and_its_crash_is_no_outcome():
    study = study_of("a,y,n", ["3,10"], family="binomial", weight="n")
    study.run(["echo", "y=45 n=50"], 2)
    assert written() == ["3,10", "45,50"]
    Path("r.csv.study").unlink()
    study_of(rows=["pass"]).run(["false"], 2)
    assert written() == ["pass", "no-result"]


def test_a_weight_goes_into_a_pending_run():
    study = study_of("a,y,sem", [",1"], weight="1/sem^2")
    study.run(lambda run: {"y": 55, "sem": 3}, 1, pending=True)
    assert written() == ["55,3"]


@pytest.mark.parametrize(
    ("rows", "family", "answer"),
    [(["1/4"], None, 0.9), ([3], "binomial:20", 45), ([3], "poisson", -1), (["pass"], None, "1/2")],
)
def test_a_result_that_the_file_cannot_take_is_kept_and_ends_the_loop(rows, family, answer):
    study = study_of(rows=rows, family=family)
    with pytest.raises(GmblError, match=f"y={answer} is not recorded"):
        run(study, answer)
    assert Path("r.csv.unrecorded").read_text().endswith(f"y={answer}\n")
    with pytest.raises(GmblError, match="Cannot add"):
        study.tell({"a": 1, "y": answer})
    assert len(written()) == 1 and not list(Path().glob(".r.csv.*.running"))


def test_a_file_that_stays_away_ends_the_loop_and_gets_its_run_later(monkeypatch):
    monkeypatch.setattr(recorder, "_PATIENCE_SECONDS", 0)
    with pytest.raises(GmblError, match="next gresp command adds it"):
        study_of().run(lambda run: Path("r.csv").rename("away") and 7, 1)
    Path("away").rename("r.csv")
    assert Study("r.csv").runs[0]["y"] == 7


def test_a_rescued_run_keeps_its_plot_and_its_weight():
    study_of("a,y,plot,w")
    entries = [0, {"a": 0.5, "plot": "3"}], [0, {"y": 7.0, "w": 2.0}]
    Path(f".r.csv.{'0' * 16}.running").write_text("\n".join(map(json.dumps, entries)))
    Study("r.csv", factors={"a": (0, 1)}, maximize="y", group="plot", weight="w")
    assert written() == ["7,3,2"]


def test_a_bare_fail_may_be_told_among_results_by_name():
    study = study_of("a,y,qc", responses="qc")
    study.tell([{"a": 0}, {"a": 1}], [{"y": 1, "qc": "pass"}, "fail"])
    study.tell([{"a": 0.5, "qc": "fail"}, {"a": 0.6, "y": "fail"}])
    assert written() == ["1,pass", "fail,no-result", ",fail", "fail,no-result"]


@pytest.mark.parametrize(
    ("rows", "family"),
    [
        (["pass", "fail", "pas", "pass"], None),
        (["pass", "fail", "pas", "pass"], "binomial:pass"),
        (["cloudy", "clear", "claer", "cloudy"], "binomial:clear"),
        (["1/4", "2/4", "3//4", "fail"], None),
        ([3, 7, 0.5, 4], "binomial:10"),
    ],
)
def test_a_misspelt_outcome_is_named(rows, family):
    with pytest.raises(GmblError, match="line 4"):
        study_of(rows=rows, family=family)


@pytest.mark.parametrize(
    ("header", "cell", "option", "answers"),
    [
        ("a,y", "45/50", "", {"y=2/20": "no", "y=17/20": "yes", "y=1/2": "yes", "y=250/500": "no"}),
        ("a,y,n", "45,50", "--family binomial --weight n", {"y=18 n=20": "yes", "y=18": "no"}),
        ("a,y", "pass", "--level 0.5", {"y=fail": "no"}),
    ],
)
def test_a_confirmation_run_is_checked_for_its_own_trials(gresp, header, cell, option, answers):
    Path("r.csv").write_text("\n".join([header, *(f"0.{a},{cell}" for a in range(10))]))
    queries = [word for query in answers for word in ("--query", f"a=0.45 {query}")]
    found = gresp(f"predict r.csv --maximize y {option} --strict", *queries, exits=3)
    assert [line.split(",")[-1] for line in found.stdout.split()[1:]] == list(answers.values())


def test_a_query_has_the_interval_of_its_own_weight():
    a, errors = np.arange(10) / 10, np.tile([0.2, 3], 5)
    y = 5 * a + errors * np.random.default_rng(0).normal(size=10)
    rows = [f"{value},{error}" for value, error in zip(y, errors, strict=True)]
    study = study_of("a,y,sem", rows, weight="1/sem^2", terms="a", family="normal", drift="none")
    found = study.predict([{"a": 0.45, "y": 4, "sem": sem} for sem in (0.2, 3)])
    fit = sm.WLS(y, sm.add_constant(a), errors**-2).fit()
    mean = fit.get_prediction([1, 0.45])
    spread = np.sqrt(mean.se_mean**2 + fit.scale * errors[:2] ** 2)
    theirs = mean.predicted_mean + np.outer(spread, stats.t.interval(0.95, 8))
    assert np.c_[found["y_low"], found["y_high"]] == pytest.approx(theirs)
    assert list(found["y_agrees"]) == ["no", "yes"]
