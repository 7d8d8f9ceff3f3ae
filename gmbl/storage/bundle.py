"""A model and its rows as one file, which holds only the columns that the model uses.

The others stay in the schema as blank inputs, so that queries and settings keep their places.
"""

import os
from contextlib import suppress
from dataclasses import replace
from typing import IO

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.dataset import Dataset
from gmbl.data.formats import BUNDLE_ENDING, bundle, is_bundle
from gmbl.data.formats.bundle import Heading
from gmbl.data.schema import Kind
from gmbl.data.text import count
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, Guard, not_replaced
from gmbl.storage.modelfile import ModelFile, refuse_foreign


def holds_rows(path: FilePath) -> bool:
    """Whether a model that is saved there takes its rows along. No file loses the ones it has."""
    return os.fspath(path).lower().endswith(BUNDLE_ENDING) or is_bundle(path)


def model_guard(data: Dataset) -> Guard:
    """What a model of these data may replace."""

    def guard(path: FilePath) -> None:
        refuse_foreign(path)
        _refuse_to_lose_rows(path, data)

    return guard


def _refuse_to_lose_rows(path: FilePath, data: Dataset) -> None:
    """Rows that were added to the file may be nowhere else, so `data` must have them too."""
    if not is_bundle(path):
        return
    try:
        saved = ModelFile.read(path)
        own = Dataset.load(path, schema=saved.schema, blank=saved.blank)
    except GmblError:
        return  # What cannot be read cannot be lost.
    added = own.take(slice(saved.report.rows if saved.report else len(own), None))
    lost = {row.tobytes() for row in _rows(added)}
    if lost:
        with suppress(GmblError):  # Data of other columns have none of them.
            lost -= {row.tobytes() for row in _rows(data.conform(own.schema, saved.blank))}
    if lost:
        rows = count(len(lost), "added row")
        raise not_replaced(path, f"has {rows} that {data.source} lacks")


def _rows(data: Dataset) -> Floats:
    """Equal rows have equal bytes, also if later classes have joined the schema."""
    y = [values for _, values in data.output_values()]
    return np.nan_to_num(np.column_stack([data.x, *y]), nan=np.inf) + 0.0


def write_with_rows(file: IO[bytes], saved: ModelFile, data: Dataset, memory: Rows) -> None:
    inputs, used = data.schema.inputs, saved.predictor.used
    kept = np.array(used, dtype=bool) & [part.name not in data.blank for part in inputs]
    pairs = list(zip(inputs, kept, strict=True))
    shared = replace(
        saved,
        schema=replace(data.schema, inputs=tuple(p if held else p.blanked() for p, held in pairs)),
        predictor=saved.predictor.for_inputs(memory, np.where(kept, data.x, 0.0)),
        blank=tuple(part.name for part, held in pairs if not held),
    )
    headings, cells = zip(*_columns(data, shared.blank), strict=True)
    # Rows that were put in another order have no lines to speak of.
    lines = data.lines if (np.diff(data.lines) > 0).all() else np.arange(1, len(data) + 1)
    bundle.write(file, shared.text(), headings, np.column_stack(cells), lines.astype(np.int32))


def _columns(data: Dataset, blank: tuple[str, ...]) -> list[tuple[Heading, Floats]]:
    schema, columns = data.schema, []
    for part, values in zip(schema.inputs, data.x.T, strict=True):
        if part.name not in blank:
            cells = np.where(values < 0, np.nan, values) if part.kind == "category" else values
            columns.append((Heading(part.name, "input", part.kind, part.levels), cells))
    for output, values in data.output_values():
        kind: Kind = "category" if output.classes else "number"
        columns.append((Heading(output.name, "output", kind, output.classes), values))

    def free(name: str) -> str:
        return free(f"{name}_") if any(name == each.name for each, _ in columns) else name

    if data.groups is not None:
        labels = data.group_labels()
        first, codes = np.unique(data.groups, return_index=True, return_inverse=True)[1:]
        heading = Heading(free(data.group or "groups"), "group", "category", labels[first].tolist())
        columns.append((heading, codes.astype(float)))
    if data.weights is not None:
        columns.append((Heading(free(data.weight or "weights"), "weight"), data.weights))
    return columns
