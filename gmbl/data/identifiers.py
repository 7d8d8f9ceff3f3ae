"""Columns of numbers that only number the rows, and names that suggest units."""

import re

import numpy as np

from gmbl.arrays import Floats

_ID_WORDS = {"id", "uid", "uuid", "serial"}
_COUNTING_WORDS = {
    *("no", "nr", "num", "number", "index", "idx", "row", "line", "record", "order", "std"),
    *("obs", "observation", "sample", "case", "part", "item", "subject", "patient", "specimen"),
    *("run", "trial", "exp", "experiment", "candidate"),
}
_UNIT_WORDS = {
    *("subject", "patient", "participant", "person", "animal", "litter", "household", "worker"),
    *("batch", "lot", "run", "block", "replicate", "plot", "plate", "wafer", "specimen"),
    *("site", "school", "clinic", "hospital", "cluster"),
}
_MANY = 30  # So many settings would hardly all differ.


def numbers_the_rows(name: str, values: Floats) -> bool:
    """The name suggests it, and the values must bear it out: whole numbers that nearly all differ,
    and that count or else are many. Pipes with an `ID` of 10, 16 and 25 mm do not."""
    words = words_of(name)
    if not (words & _ID_WORDS or ((words or "#" in name) and words <= _COUNTING_WORDS)):
        return False
    values = values[~np.isnan(values)]
    different = len(np.unique(values))
    if (values % 1).any() or different <= max(0.9 * len(values), 1):
        return False
    return bool(different >= _MANY or np.ptp(values) < 2 * different)


def names_units(name: str) -> bool:
    """Whether it suggests units that have several rows each. It is one sign among others."""
    words = words_of(name)  # patient_age names no patient
    return bool(
        words & _ID_WORDS or (words & _UNIT_WORDS and words <= _UNIT_WORDS | _COUNTING_WORDS)
    )


def words_of(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
