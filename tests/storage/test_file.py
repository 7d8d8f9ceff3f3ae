import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gmbl import Dataset, GmblError, Model
from gmbl.storage.modelfile import ModelFile

VERSION1 = Path(__file__).parent / "version1"
VERSION2 = Path(__file__).parent / "version2"
DATA = VERSION1 / "data.csv"
SAVED = sorted(VERSION1.glob("*.json"))
GMSTRING = VERSION1 / "gmstring.json"


def data_of(path):
    if path.parent == VERSION2:
        return VERSION2 / "data.csv"
    return VERSION1 / "committee.csv" if path.stem.startswith("committee") else DATA


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_version_1_files_open_whole_and_reproduce_their_scores(path, tmp_path):
    """These files are what users have stored. They must never be changed."""
    model = Model.load(path, data_of(path))
    stored = json.loads(path.read_text())
    assert (model.dataset.group, model.time, model.metric) == tuple(stored["validation"].values())
    scores = model.loocv().to_json()["outputs"]
    for score, output in zip(scores, stored["search"]["outputs"], strict=True):
        assert {key: score[key] for key in output} == pytest.approx(output)
    assert np.isfinite(model.predict_encoded(model.dataset.x[:3], True, 0.9, True).values).all()
    model.save(tmp_path / "again.json")
    assert ModelFile.read(tmp_path / "again.json") == ModelFile.read(path)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_version_1_files_predict_as_their_release_did(path):
    recorded = json.loads((VERSION1 / "recorded" / "predictions.json").read_text())[path.stem]
    model, queries = Model.load(path, data_of(path)), np.array(recorded["queries"])
    found = model.predict_encoded(queries, True, 0.9, True).columns()
    assert list(found) == list(recorded["columns"])
    for name, column in recorded["columns"].items():
        if found[name].dtype == object:
            assert found[name].tolist() == column
        else:
            np.testing.assert_allclose(found[name], np.array(column, float), 1e-5, 1e-9, True, name)
    near = model.neighbors_encoded(queries, 3)
    assert near.rows.tolist() == recorded["neighbors"]
    np.testing.assert_allclose(near.masses, recorded["masses"], rtol=1e-6)


@pytest.mark.parametrize("files", [["committee.gmbl"], ["committee.json", "data.csv"]])
def test_version_2_files_predict_as_they_did(files):
    model = Model.load(*(VERSION2 / name for name in files))
    found = model.predict(pd.read_csv(VERSION2 / "queries.csv"), interval=True, gradient=True)
    recorded = pd.read_csv(VERSION2 / "answers.csv").iloc[:, 3:]
    pd.testing.assert_frame_equal(pd.DataFrame(found.columns()), recorded, rtol=1e-5, atol=1e-13)


@pytest.mark.parametrize(
    "overrides", [{}, {"width": np.inf}, {"neighbors": 12, "width": 0.3, "scales": [2.5, None]}]
)
def test_a_saved_gmstring_keeps_its_overrides(overrides, tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 2))
    model = Model(Dataset(x, x[:, 0] ** 2, ["größe", 'a "b"']), "E42:FW:90", **overrides)
    model.save(tmp_path / "m.json")
    loaded = Model.load(tmp_path / "m.json", model.dataset)
    assert loaded.predictor == model.predictor
    assert loaded.loocv().scores == model.loocv().scores


def test_the_datafile_is_the_memory_and_the_saved_ranges_apply(tmp_path):
    data, saved = tmp_path / "d.csv", tmp_path / "m.json"
    data.write_text("y,a,b\n1,0,0\n2,1,1\n")
    Model(Dataset.load(data, target="y"), "A01:99").save(saved)
    data.write_text(data.read_text() + "7,100,0\n")
    answer = Model.load(saved, data).predict([[99, 0], [1, 0.4]])
    assert answer.values[:, 0].tolist() == [7, 2]
    assert answer.status.tolist() == ["ok", "ok"]


def test_data_without_the_groups_of_the_search_get_a_notice():
    data = Dataset.load(DATA, target=["grade", "yield"])
    assert "batch" in Model.load(GMSTRING, data).loocv().notices[0]


def test_data_with_other_columns_are_refused(tmp_path):
    (tmp_path / "d.csv").write_text("p,q\n1,2\n3,4\n")
    with pytest.raises(GmblError, match="no column day"):
        Model.load(GMSTRING, tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a model file"),
        (b"x,y\n1,2\n", "not a model file"),
        (b"\xff\x00\xfe", "not a model file"),
        (b"[" * 100_000, "not a model file"),
        (b'{"version": 1}', "not a model file"),
        (b'{"format": "gmbl model", "version": 3}', "newer release"),
        (b'{"format": "gmbl model", "version": 1, "inp', "damaged"),
        (b'{"format": "gmbl model", "version": 1}', "is missing"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_its_cause(content, cause, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(GmblError, match=f"m.json.*{cause}"):
        ModelFile.read(tmp_path / "m.json")


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(GmblError, match=r"absent\.json: No such file"):
        ModelFile.read(tmp_path / "absent.json")


def test_a_file_that_an_editor_saved_with_a_byte_order_mark_opens(tmp_path):
    (tmp_path / "m.json").write_text(GMSTRING.read_text(), "utf-8-sig", newline="\r\n")
    assert ModelFile.read(tmp_path / "m.json") == ModelFile.read(GMSTRING)


def places(node, path=()):
    children = node.keys() if isinstance(node, dict) else range(len(node))
    for key in children:
        yield (*path, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*path, key))


GONE = object()
WRONG = [GONE, None, True, -1, 0, 1e308, 10**400, float("nan"), "", "x", "\ud800", [], [[]], {}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("path", "tries"), [*((path, 3) for path in SAVED), (VERSION2 / "committee.json", 1)]
)
def test_any_damaged_field_gives_a_working_model_or_our_error(path, tries, tmp_path):
    random, damaged = np.random.default_rng(0), tmp_path / "m.json"
    every = places(json.loads(path.read_text()))
    one_of_a_kind = {tuple(key for key in place if isinstance(key, str)): place for place in every}
    for *parents, key in one_of_a_kind.values():
        for choice in random.permutation(len(WRONG))[:tries]:
            document = json.loads(path.read_text())
            parent = reduce(getitem, parents, document)
            parent[key] = WRONG[choice]
            if WRONG[choice] is GONE:
                del parent[key]
            damaged.write_text(json.dumps(document))
            try:
                model = Model.load(damaged, data_of(path))
                answer = model.predict_encoded(model.dataset.x[:2], interval=True)
                assert model.explain()
                assert not np.isinf(answer.values).any()
            except GmblError:
                pass
