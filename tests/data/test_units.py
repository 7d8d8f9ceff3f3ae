"""A number in another unit than the model's is refused, and never taken as it stands."""

import pytest

from gmbl import Dataset, GmblError, Model
from gmbl.data import queries


def ask(schema, text):
    (batch,) = queries.from_texts([text], schema)
    return batch.x[0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "mass,b,y\n1 kg,1,1\n2.5 kg,2,2\n",
        "mass,b,y\n[kg],m,s\n1,1,1\n2.5,2,2\n",
        "mass (kg),b,y\n1,1,1\n2.5,2,2\n",
        "mass_kg,b,y\n1,1,1\n2.5,2,2\n",
    ],
)
def test_a_query_in_another_unit_is_refused(load, text):
    schema = load(text).schema
    assert ask(schema, "2 kg,1") == ask(schema, "2,1") == 2
    with pytest.raises(GmblError, match="'500 g' is not a number in kg, but in g"):
        ask(schema, "500 g,1")


def test_a_unit_may_be_spelled_another_way_and_a_name_may_hold_none(load):
    schema = load("t,p_in,y\n20 °C,1,1\n30 °C,2,2\n").schema
    (batch,) = queries.from_texts(["t=25 degC,p_in=2 bar"], schema)
    assert (batch.x.tolist(), batch.notices) == (
        [[25, 2]],
        ["Read p_in as numbers, without 'bar'."],
    )


@pytest.mark.parametrize(
    "text", ["a,y\n5 g,1 h\n", "a,y\n5 kg,1 min\n", "a,y\ng,h\n5,1\n6,2\n", "a,y\n5,30:00\n"]
)
def test_other_rows_must_be_in_the_same_units(load, save, text):
    data = load("a,y\n1 kg,1 h\n2 kg,2 h\n")
    for read in (data.like, data.add_file):
        with pytest.raises(GmblError, match=r"in (kg|h), but in|the model has it in kg|'30:00'"):
            read(save(text, "other.csv"))
    with pytest.raises(GmblError, match="in kg, but in g"):
        data.add(["5 g"], 1)
    assert len(data) == 2


@pytest.mark.parametrize("name", ["m.gmbl", "m.json"])
def test_a_saved_model_knows_its_units(load, tmp_path, name):
    data = load("a,y\n1 kg,1\n2 kg,2\n")
    Model(data, "L90:9").save(tmp_path / name)
    model = Model.load(
        tmp_path / name, None if name == "m.gmbl" else Dataset({"a": [1, 2]}, [1, 2])
    )
    with pytest.raises(GmblError, match="in kg, but in g"):
        model.predict(["500 g"])


def test_a_percentage_means_the_same_in_a_sheet_and_in_text(book, load, save):
    def as_percent(workbook):
        for cell in workbook["Data"]["A"][1:]:
            cell.number_format = "0.0%"

    path = book(as_percent, Data=[["share", "y"], [0.005, 1], [0.57, 2]])
    sheet, text = Dataset.load(path), load("share,y\n0.5%,1\n57%,2\n")
    assert [ask(sheet.schema, query) for query in ("50%", "0.5%", "0.5")] == [0.5, 0.005, 0.5]
    assert sheet.like(save("share,y\n0.5%,1\n57%,2\n")).x.tolist() == sheet.x.tolist()
    assert text.like(path).x.tolist() == [[0.5], [57]]


def test_a_percentage_is_refused_where_plain_numbers_look_like_fractions(load):
    schema = load("share,y\n0.2,1\n0.9,2\n").schema
    assert ask(schema, "0.5%") == 0.5
    with pytest.raises(GmblError, match="'50%' is far above the data"):
        ask(schema, "50%")
