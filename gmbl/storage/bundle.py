"""A model and its rows as one file, which holds only the columns that the model uses.

The others stay in the schema as blank inputs, so that queries and settings keep their places.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import IO

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.dataset import Dataset
from gmbl.data.formats import bundle
from gmbl.data.formats.bundle import Cells, Heading
from gmbl.data.schema import Kind
from gmbl.storage.modelfile import ModelFile


def write_with_rows(
    file: IO[bytes],
    saved: ModelFile,
    data: Dataset,
    ignored: Bools,
    stored: Collection[str],
    last_line: int,
) -> None:
    """Unused inputs stay if they are `stored` already, as added rows have them only there.

    Rows that are added later come after the `last_line` of the file that is replaced.
    """
    inputs = data.schema.inputs
    kept = [
        (used or part.name in stored) and part.name not in data.blank
        for part, used in zip(inputs, saved.predictor.used, strict=True)
    ]
    pairs = list(zip(inputs, kept, strict=True))
    shared = replace(
        saved,
        schema=replace(data.schema, inputs=tuple(p if held else p.blanked() for p, held in pairs)),
        predictor=saved.predictor.with_ignored(
            data.schema, np.where(kept, data.x, 0.0), data.y, ignored
        ),
        blank=tuple(part.name for part, held in pairs if not held),
    )
    cells = cells_of(data, shared.blank)
    bundle.write(file, shared.text(), cells._replace(last_line=max(cells.last_line, last_line)))


def cells_of(data: Dataset, without: Collection[str] = ()) -> Cells:
    """The rows as a .gmbl file has them, `without` some inputs and the blank ones."""
    headings, columns = zip(*_columns(data, {*without, *data.blank}), strict=True)
    # Rows that were put in another order have no lines to speak of.
    lines = data.lines if (np.diff(data.lines) > 0).all() else np.arange(1, len(data) + 1)
    added = lines[data.lines >= data.added_from]
    added_from = int(added[0]) if len(added) else np.inf
    return Cells(
        headings,
        np.column_stack(columns),
        lines.astype(np.int32),
        added_from,
        max(data.last_line, len(data)),
    )


def _columns(data: Dataset, blank: Collection[str]) -> list[tuple[Heading, Floats]]:
    schema, columns = data.schema, []
    for part, values in zip(schema.inputs, data.x.T, strict=True):
        # The column of groups serves as its input too.
        if part.name not in blank and not (data.groups is not None and part.name == data.group):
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
