"""Writing a model to a file that others may be adding rows to."""

import os
from contextlib import suppress

from gmbl.data.dataset import Dataset
from gmbl.data.formats import BUNDLE_ENDING, bundle, is_bundle
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, Guard, is_same_file, not_replaced, replacing
from gmbl.storage.bundle import cells_of, write_with_rows
from gmbl.storage.modelfile import ModelFile, Seen
from gmbl.storage.sole_rows import model_guard, rows_lacking


def takes_rows(path: FilePath, data: Dataset, seen: Seen | None = None) -> bool:
    """The name decides, but a file that these very rows came from keeps them under any name."""
    is_their_file = seen is not None or (data.path is not None and is_same_file(path, data.path))
    return os.fspath(path).lower().endswith(BUNDLE_ENDING) or (is_their_file and is_bundle(path))


def guard_for(path: FilePath, data: Dataset, seen: Seen | None = None) -> Guard:
    return model_guard(data, takes_rows(path, data, seen))


def with_rows_added_meanwhile(path: FilePath, data: Dataset, seen: Seen | None) -> Dataset:
    """`data`, or a copy with the rows that the file has gained since it was `seen`."""
    if seen is None or not is_bundle(path):
        return data
    is_new = rows_lacking(bundle.read_cells(path), cells_of(data.take(slice(seen.rows))))
    if not is_new.any():
        return data
    saved = ModelFile.read(path)
    if Seen.of(saved, seen.rows) != seen:
        raise not_replaced(path, "has become another model with other rows since it was loaded")
    merged = data.take(slice(None))
    merged.extend(Dataset.load(path, schema=data.schema, blank=saved.blank).take(is_new))
    return merged


def write_model(
    path: FilePath, saved: ModelFile, data: Dataset, memory: Rows | None, guard: Guard
) -> None:
    """With the rows if their `memory` is given. Hold the lock from before `data` were merged."""
    stored: set[str] = set()
    if memory is not None and is_bundle(path) and (data.lines >= data.added_from).any():
        with suppress(GmblError):  # The guard will speak of it.
            stored = {heading.name for heading in bundle.read_cells(path).headings}
    with replacing(path, guard) as file:
        if memory is None:
            file.write(saved.text().encode())
        else:
            write_with_rows(file, saved, data, memory, stored)
