"""Data that a saved model was not made for are refused, and its own data may grow."""

import json
from pathlib import Path

import pytest

from gmbl import Dataset, GmblError, Model
from tests.plant import WILD_ROW, plant_rows, write_rows

pytestmark = pytest.mark.filterwarnings("error")

TEMP, KIND, FLOW, YIELD = 1, 2, 3, 6
VERSION1 = Path(__file__).parent / "version1"


def changed(rows, column, change):
    return [
        [*row[:column], row[column] and change(row[column]), *row[column + 1 :]] for row in rows
    ]


WRONG = {
    "Fahrenheit": (lambda rows: changed(rows, TEMP, lambda c: c * 1.8 + 32), "temp .*units"),
    "yards": (lambda rows: changed(rows, FLOW, lambda m: round(m * 1.094, 3)), "flow .*units"),
    "tonnes": (lambda rows: changed(rows, YIELD, lambda kg: kg / 1000)[::-1], "yield .*units"),
    "others in percent": (
        lambda rows: changed(plant_rows(200, 1), FLOW, lambda share: 100 * share),
        "flow .*units",
    ),
    "cut": (lambda rows: rows[:19], "19 rows, and the model was tuned on 150"),
    "no level": (lambda rows: [row for row in rows if row[KIND] != "c"], "kind is 'c' in 0 rows"),
    "renamed": (lambda rows: changed(rows, KIND, lambda k: k.replace("c", "z")), "kind is 'c'"),
    "no hot runs": (lambda rows: [row for row in rows if row[TEMP] < 58], "temp is from"),
    "emptied": (lambda rows: changed(rows, FLOW, lambda _: ""), "flow is empty"),
}
RIGHT = {
    "appended": lambda rows: rows + plant_rows(600, 1),
    "a new level": lambda rows: (
        rows + changed(plant_rows(90, 1), KIND, lambda k: k.replace("c", "d"))
    ),
    "corrected": lambda rows: plant_rows(20, 1) + rows[20:],
    "some deleted": lambda rows: rows[WILD_ROW + 1 : 135],
    "sorted": lambda rows: sorted(rows, key=lambda row: row[YIELD]),
    "rounded": lambda rows: changed(rows, TEMP, round),
    "another sample": lambda rows: plant_rows(150, 2),
}


@pytest.mark.parametrize("case", WRONG)
def test_other_data_are_refused_with_the_cause(plant, case, tmp_path):
    (change, cause), (_, folder, rows) = WRONG[case], plant
    with pytest.raises(GmblError, match=f"d.csv does not fit .*plant.json: .*{cause}"):
        Model.load(folder / "plant.json", write_rows(tmp_path / "d.csv", change(rows)))


@pytest.mark.parametrize("case", RIGHT)
def test_the_data_may_grow_and_be_corrected(plant, case, tmp_path):
    _, folder, rows = plant
    model = Model.load(folder / "plant.json", write_rows(tmp_path / "d.csv", RIGHT[case](rows)))
    assert model.notices == []
    assert model.predict(["secret0", 47.1, "b", 0.5]).values[0, 0] == pytest.approx(1, abs=0.25)


def test_a_batch_far_outside_is_named_if_no_search_can_judge_it(tmp_path):
    Model(Dataset([row * 7 % 20 for row in range(20)], range(20)), "L40:9").save(
        tmp_path / "m.json"
    )
    grown = Dataset(
        [row * 7 % 20 + 100 * (row >= 20) for row in range(30)], [*range(20)] + [5] * 10
    )
    assert "x1 is far outside" in Model.load(tmp_path / "m.json", grown).notices[0]


def test_an_appended_typo_is_named(plant, tmp_path):
    _, folder, rows = plant
    path = write_rows(tmp_path / "d.csv", rows + changed(rows[:1], YIELD, lambda _: 77))
    assert "77 on line 152" in Model.load(folder / "plant.json", path).notices[0]


def test_a_gmstring_minds_its_inputs_units_but_not_its_outputs(tmp_path):
    x = [[row % 17, row % 5] for row in range(60)]
    Model(Dataset(x, range(60)), "L40:99").save(path := tmp_path / "m.json")
    assert len(Model.load(path, Dataset(x[:9], range(0, 9000, 1000))).dataset) == 9
    with pytest.raises(GmblError, match=r"x2 .*units"):
        Model.load(path, Dataset([[a, b * 60] for a, b in x], range(60)))


def test_a_rare_level_that_has_gone_is_unseen(tmp_path):
    kinds = ["a", "b"] * 20 + ["bb"]
    Model(Dataset(kinds, range(41)), "A10:9").save(path := tmp_path / "m.json")
    model = Model.load(path, Dataset([*kinds[:-1], "b"], range(41)))
    assert model.predict(["b", "bb"]).status.tolist() == ["ok", "unseen"]


def test_version_1_files_are_judged_by_their_ranges_levels_and_scores(tmp_path):
    saved = json.loads((path := VERSION1 / "committee.json").read_text())
    header, *lines = (VERSION1 / "committee.csv").read_text().splitlines(keepends=True)
    names, rows = header.strip().split(","), [line.strip().split(",") for line in lines]
    number, label = (
        next(each for each in saved["inputs"] if each["kind"] == kind)
        for kind in ("number", "category")
    )
    x, y, kind = (names.index(each["name"]) for each in (number, saved["outputs"][0], label))

    def load(rows):
        return Model.load(path, write_rows(tmp_path / "d.csv", rows, header))

    assert len(load(rows * 3).dataset) > len(load(rows[10:]).dataset)
    for wrong, cause in [
        (rows[:19], "19 rows"),
        ([row for row in rows if row[kind] != label["levels"][0]], "in no row"),
        *(
            (
                changed(rows, column, lambda text, by=by: float(text) * by),
                f"{names[column]} .*units",
            )
            for column in (x, y)
            for by in (2.54, 0.001)
        ),
    ]:
        with pytest.raises(GmblError, match=cause):
            load(wrong)
