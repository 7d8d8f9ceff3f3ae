"""A date, a duration, a truth value or a null is the same from any source."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_equal

from gmbl.data import queries
from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError

COLUMNS = {
    "day": [date(2026, 3, 16), date(1999, 1, 2)],
    "when": [datetime(2026, 3, 16, 8, 30), datetime(2026, 3, 17)],
    "clock": [time(1, 30), time(23, 0, 15)],
    "wait": [timedelta(hours=2), timedelta(hours=130)],
    "coated": [False, True],
    "region": ["EU", "NA"],
}
X = [
    [1773619200, 1773649800, 5400, 7200, 0, 0],
    [915235200, 1773705600, 82815, 468000, 1, 1],
]
TEXT = """day,when,clock,wait,coated,region,y
2026-03-16,2026-03-16 08:30,1:30,2:00:00,false,EU,1
1999-01-02,2026-03-17,23:00:15,5 days 10:00:00,true,'NA,2
"""


@pytest.fixture
def sources(tmp_path, book, save):
    pq.write_table(pa.table(COLUMNS | {"y": [1, 2]}), tmp_path / "t.parquet")
    sheet = book(Data=[[*COLUMNS, "y"], *zip(*COLUMNS.values(), [1, 2], strict=True)])
    return [sheet, tmp_path / "t.parquet", save(TEXT)]


def test_each_source_reads_alike_and_answers_the_others(sources):
    frames = [make(COLUMNS) for make in (dict, pd.DataFrame, pl.DataFrame, pa.table)]
    datasets = [*map(Dataset.load, sources), *(Dataset(frame, [1, 2]) for frame in frames)]
    for data in datasets:
        assert data.x.tolist() == X
        assert [part.kind[0] for part in data.schema.inputs] == list("dddncc")
        assert all(data.encode(frame).tolist() == X for frame in frames)
        assert all(data.like(other).x.tolist() == X for other in datasets)
    for data in datasets[:3]:
        for path in sources:
            (batch,) = queries.from_file(path, data.schema)
            assert batch.x.tolist() == X and not batch.notices


def test_a_query_can_spell_each_value_as_text(sources):
    schema = Dataset.load(sources[1]).schema
    texts = ["1999-01-02,2026-03-17,23:00:15,130:00,1,NA", "16.03.2026,,1:30,2:00,FALSE,?"]
    (batch,) = queries.from_texts(texts, schema)
    assert_equal(batch.x, [X[1], [X[0][0], np.nan, 5400, 7200, 0, np.nan]])
    assert batch.columns[-1] == ["NA", None]


def test_a_model_that_took_na_for_a_gap_still_does(sources):
    schema = Dataset.load(sources[1]).with_gaps().schema
    earlier = replace(schema, inputs=(replace(schema.inputs[-1], levels=("EU",)),))
    assert_equal(Dataset.load(sources[1], schema=earlier).x, [[0], [np.nan]])


def test_a_text_file_that_has_na_as_a_label_and_as_a_gap(load):
    text = "region,y\n'NA,1\nNA,2\nEU,3\nEU,4\n"
    assert load(text, schema=load(text).schema).lines.tolist() == [2, 4, 5]


def test_dates_match_as_levels(sources):
    schema = Dataset.load(sources[0], categorical="when").schema
    assert schema.inputs[1].levels == ("2026-03-16 08:30:00", "2026-03-17")
    assert all(Dataset.load(path, schema=schema).x[:, 1].tolist() == [0, 1] for path in sources)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_zone_is_heeded(make):
    east = datetime(2026, 3, 16, 12, tzinfo=timezone(timedelta(hours=2)))
    data = Dataset(make({"when": [east]}), [1])
    assert data.x[0, 0] == datetime(2026, 3, 16, 10, tzinfo=UTC).timestamp()


def test_categories_and_text_are_labels_even_if_they_are_digits(tmp_path):
    frame = pd.DataFrame(
        {"gear": pd.Categorical([4, 5]), "zip": ["01234", "99"], "mass": ["1.5", "2"], "y": [1, 2]}
    )
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (Dataset.load(tmp_path / "t.parquet"), Dataset(frame.iloc[:, :3], [1, 2])):
        assert [part.levels for part in data.schema.inputs] == [("4", "5"), ("01234", "99"), ()]


@pytest.mark.parametrize(
    ("cells", "kind", "seconds"),
    [
        (["23:00", "24:00"], "date", [82800, 86400]),
        (["23:00", "100:00:30"], "number", [82800, 360030]),
        (["PT1H30M", "-PT0.5S"], "number", [5400, -0.5]),
        (["0 days 00:01:00", "-1 day, 23:00:00"], "number", [60, -3600]),
        (["PT", "P1"], "category", [1, 0]),
    ],
)
def test_durations_in_text(cells, kind, seconds):
    data = Dataset(cells, [1, 2])
    assert (data.schema.inputs[0].kind, data.x[:, 0].tolist()) == (kind, seconds)


def test_a_date_is_not_taken_for_a_number():
    serials = Dataset({"day": [46097, 46098]}, [1, 2])
    with pytest.raises(GmblError, match="of a date"):
        serials.encode(pa.table({"day": COLUMNS["day"]}))
