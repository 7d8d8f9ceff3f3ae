"""A model and its rows in one file."""

import io
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model
from tests.plant import HEADER, WILD_ROW, plant_rows, write_rows

pytestmark = pytest.mark.filterwarnings("error")

QUERIES = [["other", 30, "a", 0.5], ["secret1", 75.5, "c", None], ["secret0", 50, "new", 0.1]]


@pytest.fixture
def path(plant, tmp_path):
    return shutil.copyfile(plant[1] / "plant.gmbl", tmp_path / "m.gmbl")


def answers(model):
    return np.column_stack(list(model.predict(QUERIES, interval=True).columns().values()))


def test_it_is_the_same_model_of_the_same_rows(plant, path):
    found, loaded = plant[0], Model.load(path)
    np.testing.assert_allclose(answers(loaded), answers(found), rtol=1e-5)
    np.testing.assert_array_equal(loaded.dataset.x[:, 1:4], found.dataset.x[:, 1:4])
    for name in ("y", "lines", "weights"):
        np.testing.assert_array_equal(getattr(loaded.dataset, name), getattr(found.dataset, name))
    assert loaded.dataset.group_labels().tolist() == [row[4] for row in plant[2]]
    assert loaded.predictor.ignored(loaded.memory).tolist() == [WILD_ROW]
    assert loaded.loocv().scores[0].rmse == pytest.approx(found.report.scores[0].rmse, rel=1e-4)
    assert loaded.report == found.report


def test_it_is_plain_arrays_and_json_and_shows_nothing_of_an_unused_column(path):
    assert b"secret" not in path.read_bytes()
    with np.load(path, allow_pickle=False) as archive:
        names = [column["name"] for column in json.loads(archive["columns.json"])]
        assert names == ["temp", "kind", "flow", "yield", "batch", "precision"]
        assert archive["cells"].shape == (150, 6)


def test_files_are_told_by_their_content(plant, path, tmp_path):
    found, folder, _ = plant
    renamed = path.rename(tmp_path / "m.csv")
    Model.load(renamed).save(renamed)
    assert len(Model.load(renamed).dataset) == 150
    shutil.copyfile(folder / "plant.json", path)
    assert Model.load(path, folder / "plant.csv").predictor == found.predictor
    with pytest.raises(GmblError, match="no rows"):
        Model.load(path)


@pytest.mark.parametrize("as_dataset", [False, True])
def test_beside_data_it_is_a_model_file(plant, path, as_dataset):
    found, folder, _ = plant
    loaded = Model.load(path, found.dataset if as_dataset else folder / "plant.csv")
    np.testing.assert_allclose(answers(loaded), answers(found), rtol=1e-5)


def test_added_rows_are_kept_with_or_without_the_unused_input(path):
    model = Model.load(path)
    before = answers(model)
    model.add(["secret7", 30, "a", 0.5], 1.6)
    model.add({"temp": 50, "kind": "new", "flow": None}, 2, weights=5)
    model.save(path)
    again = Model.load(path)
    assert b"secret" not in path.read_bytes()
    assert again.dataset.y[-2:, 0].tolist() == [1.6, 2] and again.dataset.weights[-1] == 5
    assert len(set(again.dataset.groups)) == 52
    assert again.predict(QUERIES).status.tolist() == ["ok", "missing", "ok"]
    assert answers(again)[0, 0] > before[0, 0]


def test_a_files_rows_join_their_groups(path, tmp_path):
    model = Model.load(path)
    model.dataset.add_file(write_rows(tmp_path / "more.csv", plant_rows(3, 1)))
    model.save(path)
    for data in (model.dataset, Model.load(path).dataset):
        assert np.flatnonzero(data.groups == data.groups[0]).tolist() == [0, 1, 2, 150, 151, 152]
    lean = write_rows(tmp_path / "lean.csv", [[1, "a", 0, 25]], "yield,kind,flow,temp\n")
    assert "no column batch" in model.dataset.add_file(lean).notices[0]
    assert model.dataset.x[-1].tolist() == [0, 25, 0, 0, 0]


@pytest.mark.parametrize("gmstring", ["A02:9999", "L50:9-9-", "A90:----"])
def test_any_labels_dates_and_classes_come_back(gmstring, tmp_path):
    x = {
        "label": ["a", "1.10", "1.1", "=é", "a", "'x"],
        "code": [3, 1, 2, 3, 1, 10],
        "day": np.arange(6).astype("datetime64[D]"),
        "tiny": np.arange(6) * 1e-300,
    }
    data = Dataset(
        x, {"class": list("ab1ab1"), "y": range(6)}, categorical=[1, 2], groups=[1, 2] * 3
    )
    model = Model(data.take([5, 0, 1, 2, 3, 4]), gmstring)
    model.save(tmp_path / "m.gmbl")
    loaded = Model.load(tmp_path / "m.gmbl")
    used = np.array(model.predictor.used)
    np.testing.assert_array_equal(loaded.dataset.x[:, used], model.dataset.x[:, used])
    np.testing.assert_array_equal(loaded.predict(x).values, model.predict(x).values)
    assert loaded.loocv().scores == model.loocv().scores


def test_values_by_position_that_could_be_two_sets_of_inputs_are_refused(tmp_path):
    rows = [[row, row, row if row < 3 else "", row] for row in range(9)]
    write_rows(tmp_path / "d.csv", rows, "unused,a,sparse,y\n")
    schema = Dataset.load(tmp_path / "d.csv").with_gaps().schema
    schema = replace(schema, inputs=(schema.inputs[0].blanked(), *schema.inputs[1:]))
    data = Dataset.load(tmp_path / "d.csv", schema=schema, blank=["unused"])
    assert data.encode([7, 1, 2], [False, True, True]).tolist() == [[7, 1, 2]]
    with pytest.raises(GmblError, match="could be a, sparse or unused, a"):
        data.encode([1, 2], [False, True, True])


@pytest.mark.parametrize("content", [b"", bytes(range(256))])
def test_what_is_left_of_a_file_is_called_damaged(path, content):
    path.write_bytes(content)
    with pytest.raises(GmblError, match="damaged"):
        Model.load(path)


def repacked(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, data in members.items():
            if data is not None:
                archive.writestr(each, data)
    return path


def npy(array=None, shape=None):
    file = io.BytesIO()
    if shape:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    else:
        np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cells.npy", lambda: None, "damaged"),
        ("cells.npy", lambda: npy(np.array([{}])), "damaged"),
        ("cells.npy", lambda: npy(np.zeros((149, 6))), "do not match"),
        ("cells.npy", lambda: npy(np.full((150, 6), 0.5)), "none of its levels"),
        ("cells.npy", lambda: npy(shape=(10**14, 6)), "too large"),
        ("cells.npy", lambda: bytes(70_000_000), "too large"),
        ("lines.npy", lambda: npy(np.zeros(150, int)), "out of order"),
        ("columns.json", lambda: '[{"name": 1}]', "damaged"),
        ("gmbl-model.json", lambda: '{"format": "gmbl model", "version": 9}', "newer release"),
    ],
)
def test_a_bad_member_gets_its_cause(path, name, content, cause):
    with pytest.raises(GmblError, match=f"m.gmbl.*{cause}"):
        Model.load(repacked(path, name, content()))


def test_no_cut_and_no_flipped_bit_changes_the_model_unnoticed(plant, path):
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in [*random.integers(4, len(whole), 30), *range(len(whole) - 260, len(whole), 4)]:
        path.write_bytes(whole[:place])
        with pytest.raises(GmblError, match="damaged"):
            Model.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            loaded = Model.load(path)
        except GmblError as error:
            assert "m.gmbl" in str(error)
        else:
            assert loaded.report == plant[0].report
            np.testing.assert_array_equal(loaded.dataset.y, plant[0].dataset.y)


def test_a_datafile_is_never_replaced_whatever_its_name(plant, tmp_path):
    (path := tmp_path / "data.gmbl").write_text(HEADER)
    with pytest.raises(GmblError, match="not a model file"):
        plant[0].save(path)
