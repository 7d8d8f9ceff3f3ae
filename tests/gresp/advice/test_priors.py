"""Earlier studies as priors, on a synthetic process."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gmbl import GmblError
from gresp import Study
from gresp.spec import LearnFrom

FACTORS = {"temp": (100, 200), "time": (1, 5), "salt": ["K", "Na", "Cs"]}
OPTIONS = "--factor temp=100:200 --factor time=1:5 --factor 'salt=K|Na|Cs' --maximize y"


def process(runs):
    bonus = runs.salt.map({"K": 0, "Na": 10, "Cs": 4, "Li": -5})
    return 80 - ((runs.temp - 170) / 10) ** 2 - 2 * (runs.time - 2) ** 2 + bonus


def campaign(size, seed, salts=("K", "Na", "Cs")):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"temp": rng.uniform(100, 200, size), "time": rng.uniform(1, 5, size)})
    runs = runs.round(2).assign(salt=np.resize(salts, size))
    return runs.assign(y=(process(runs) + rng.normal(0, 1, size)).round(2))


OLD, OURS, FRESH = campaign(40, 0), campaign(7, 1), campaign(50, 2)
OTHER = OLD.assign(y=np.cos(OLD.time * 1.5 + 1) + np.cos(OLD.temp / 10) / 4)


def study_with(prior, runs=OURS):
    study = Study(factors=FACTORS, maximize="y", prior=prior)
    study.tell(runs)
    return study


def predicted(study):
    return np.array(study.predict(FRESH.drop(columns="y"))["y_pred"])


def error(study):
    return np.sqrt(np.mean((predicted(study) - process(FRESH)) ** 2))


@pytest.mark.parametrize(
    "prior",
    [
        OLD,
        OLD.drop(columns="salt"),
        campaign(40, 0, ("Li", "Na", "K")),
        OLD.assign(temp=OLD.temp + 273, time=OLD.time * 60),
        [OTHER, OLD],
    ],
    ids=["alike", "lacks a factor", "other levels", "other units", "several"],
)
def test_a_related_study_sharpens_predictions(prior):
    assert error(study_with(prior)) < 0.7 * error(study_with(None))


def test_an_opposite_study_guides_in_reverse_once_the_runs_show_that():
    ours = campaign(10, 1)
    study = study_with(OLD.assign(y=-OLD.y), ours)
    assert error(study) < 0.7 * error(study_with(None, ours))
    assert "prior seems the opposite" in " ".join(study.best().notices)


def test_neither_the_units_of_its_results_nor_the_order_of_its_columns_matter():
    other = OLD.assign(y=OLD.y / 100 + 3).rename(columns={"y": "share"}).iloc[:, ::-1]
    study = study_with(other)
    assert predicted(study) == pytest.approx(predicted(study_with(OLD)), abs=0.01)
    assert "prior: share stands for y." in study.notices


def test_a_range_that_overlaps_or_adjoins_is_taken_as_it_stands():
    for shift in (-30, 110):
        assert not Study(
            factors=FACTORS, maximize="y", prior=OLD.assign(temp=OLD.temp + shift)
        ).notices


def test_likeness_is_told_and_what_misleads_changes_nothing():
    shuffled = OLD.assign(y=np.random.default_rng(2).permutation(OLD.y))
    ours = campaign(15, 1)
    notices = " ".join(study_with([OLD, shuffled], ours).best().notices)
    assert "prior 1 is like this study" in notices and "prior 2 shows only noise" in notices
    alone = predicted(study_with(None, ours))
    assert predicted(study_with(shuffled, ours)) == pytest.approx(alone)
    misled = study_with(OTHER, ours)
    assert "prior is unlike this study" in " ".join(misled.ask(append=False).notices)
    assert error(misled) < 1.2 * error(study_with(None, ours))


@pytest.mark.parametrize("start", [Study.ask, lambda study, runs: study.design(runs=runs)])
def test_the_first_runs_lean_toward_its_best_and_still_spread(start):
    first = process(pd.DataFrame(start(Study(factors=FACTORS, maximize="y", prior=OLD), 6)))
    assert first.max() > 89 and first.median() > 84 and first.min() < 80


def test_its_runs_are_not_the_studys_own_and_its_file_is_only_read(gresp):
    OLD.assign(y=OLD.y + 500).to_csv("old.csv", index=False)
    OURS.to_csv("r.csv", index=False)
    before = Path("old.csv").read_bytes()
    gresp(f"suggest r.csv {OPTIONS} --prior old.csv --append")
    assert "--prior old.csv" in Path("r.csv.study").read_text()
    best = gresp.json("optimize r.csv --prior ./old.csv")
    assert best["best_run"]["responses"] == {"y": OURS.y.max()}
    assert sum("old.csv is like" in notice for notice in best["notices"]) == 1
    assert Path("old.csv").read_bytes() == before and len(Study("r.csv").runs) == len(OURS) + 1
    assert "own file" in gresp.error("suggest r.csv --prior r.csv")


def test_each_prior_from_python_is_saved_beside_the_runs(gresp):
    Study("r.csv", LearnFrom(OLD), LearnFrom(OTHER), factors=FACTORS, maximize="y").tell(OURS)
    for number, table in enumerate((OLD, OTHER), 1):
        assert pd.read_csv(f"r.csv.prior{number}.csv").y.to_numpy() == pytest.approx(table.y)
    assert "r.csv.prior2.csv" in gresp("suggest r.csv").stderr


def test_one_that_cannot_serve_is_refused_or_named():
    with pytest.raises(GmblError, match="no column for any factor"):
        study_with(OLD[["y"]])
    with pytest.raises(GmblError, match="no column for y"):
        study_with(OLD.assign(cost=1.5).rename(columns={"y": "z"}))
    assert "prior has no say" in study_with(OLD[:3]).ask().notices[0]


@pytest.mark.parametrize("differ", [False, True])
def test_blocks_get_surfaces_of_their_own_only_if_they_differ_by_more_than_a_shift(differ):
    old = OLD.assign(y=process(OLD.assign(temp=300 - OLD.temp)) if differ else OLD.y + 30)
    study = Study(factors=FACTORS, maximize="y", block="rig=new", family="normal")
    study.tell(pd.concat([old.assign(rig="old"), campaign(18, 1).assign(rig="new")]))
    best = study.best()
    assert best.point["temp"] == pytest.approx(170, abs=10)
    for notices in (best.notices, study.ask(5).notices):
        assert any("by more than a shift" in notice for notice in notices) == differ
