"""What can be wrong with a query, and how to say so."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.dataset import Dataset
from gmbl.data.schema import Input
from gmbl.data.text import listed
from gmbl.model.gmstring import Gmstring

_TROUBLES = {
    "missing": "no prediction for {}: an input that the model uses is missing",
    "far": "no prediction for {}: over a million ranges outside the data",
    "unseen": "{} with a level that is not in the data",
    "outside": "{} outside the ranges of the data",
}


class Checked(NamedTuple):
    status: np.ndarray[Any, np.dtype[np.str_]]  # ok, missing, outside or unseen
    troubles: Counter[str]


def check_queries(
    queries: Floats,
    answers: Floats,
    inputs: Sequence[Input],
    used: Sequence[bool],
    extent: Floats,
) -> Checked:
    """Judge queries by the inputs that the model uses. `extent` is the data's (low, high)."""
    category = np.array([column.kind == "category" for column in inputs], dtype=bool)
    counted = np.array(used, dtype=bool)
    beyond = (queries < extent[0]) | (queries > extent[1])
    outside = beyond[:, counted & ~category].any(axis=1)
    unseen = (queries[:, counted & category] < 0).any(axis=1)
    unanswered = np.isnan(answers).any(axis=1)
    missing = unanswered & np.isnan(queries[:, counted]).any(axis=1)
    far = unanswered & ~missing

    status = np.full(len(queries), "ok", dtype="U7")
    status[outside] = "outside"
    status[unseen] = "unseen"
    status[far] = "outside"
    status[missing] = "missing"
    found = missing, far, unseen & ~unanswered, outside & ~unanswered
    counts = {kind: int(rows.sum()) for kind, rows in zip(_TROUBLES, found, strict=True)}
    return Checked(status, +Counter(counts))


def query_notices(troubles: Mapping[str, int]) -> list[str]:
    """A line for each kind of trouble. Add up the `troubles` of batches to report a stream once."""
    return [
        text.format(f"{count:,} {'query' if count == 1 else 'queries'}")
        for kind, text in _TROUBLES.items()
        if (count := troubles.get(kind))
    ]


def neighbor_notices(recipe: object, rows: int) -> list[str]:
    """A notice if the recipe wants more neighbors than the `rows` that it can learn from."""
    if isinstance(recipe, Gmstring) and recipe.neighbors > rows and recipe.width < np.inf:
        wanted = f"{recipe.neighbors} neighbors"
        return [f"the model asks for {wanted} and has only {rows} to learn from, so all rows count"]
    return []


def newly_varying(data: Dataset) -> list[str]:
    """A notice of inputs that were constant when the model was made, and are so no longer."""
    names = [
        part.name
        for part, values in zip(data.schema.inputs, data.x.T, strict=True)
        if part.kind != "category" and part.low == part.high and (values != part.low).any()
    ]
    advice = "was constant when the model was made, so it is ignored; search again to use it"
    return [f"{listed(names)} {advice}"] if names else []
