"""Writing a model to a file that others may be adding rows to, or removing rows from.

A row of a .gmbl file keeps its line, and no later row gets that line again. So a model that was
read from the file saves only what it has changed:

    the file's rows as they are now  -  the lines that it removed  +  the rows that it added
"""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Bools
from gmbl.data.dataset import Dataset
from gmbl.data.formats import BUNDLE_ENDING, bundle, is_bundle
from gmbl.data.schema import Schema
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, Guard, is_same_file, not_replaced, replacing
from gmbl.storage.bundle import cells_of, write_with_rows
from gmbl.storage.modelfile import ModelFile
from gmbl.storage.seen import Seen, origin_of
from gmbl.storage.sole_rows import model_guard, rows_lacking


def takes_rows(path: FilePath, data: Dataset, seen: Seen | None = None) -> bool:
    """The name decides, but a file that these very rows came from keeps them under any name."""
    is_their_file = seen is not None or (data.path is not None and is_same_file(path, data.path))
    return os.fspath(path).lower().endswith(BUNDLE_ENDING) or (is_their_file and is_bundle(path))


def guard_for(path: FilePath, data: Dataset, seen: Seen | None = None) -> Guard:
    return model_guard(data, takes_rows(path, data, seen))


@dataclass(frozen=True)
class Draft:
    """What is to be written. Hold the file's lock from before it is made until it is written."""

    saved: ModelFile
    data: Dataset
    ignored: Bools  # as `Predictor.ignored_outputs`
    guard: Guard
    merged: Seen | None = None  # If the file's rows are among these: the model's lines and window.

    def write(self, path: FilePath, seen: Seen | None) -> Seen | None:
        data = self.data
        if not takes_rows(path, data, seen):
            with replacing(path, self.guard) as file:
                file.write(replace(self.saved, searched=None, lineage=None).text().encode())
            return None
        stored, last_line = set[str](), 0
        with suppress(GmblError):  # The guard will speak of it.
            if is_bundle(path):
                old = bundle.read_cells(path)
                has_added = (data.lines >= data.added_from).any() or self.merged
                stored = {heading.name for heading in old.headings if has_added}
                last_line = old.last_line
        cells, saved = cells_of(data), self.saved
        if saved.lineage is None:
            saved = replace(
                saved, lineage=zlib.crc32(cells.lines.tobytes() + cells.values.tobytes())
            )
        with replacing(path, self.guard) as file:
            write_with_rows(file, saved, data, self.ignored, stored, last_line)
        seen = Seen.of(saved, bundle.stamp(path), cells.lines)
        if self.merged:
            return replace(seen, lines=self.merged.lines, window=self.merged.window, is_whole=False)
        is_whole = np.array_equal(cells.lines, data.lines) and last_line <= data.last_line
        return replace(seen, is_whole=is_whole)


def draft(
    path: FilePath, saved: ModelFile, data: Dataset, ignored: Bools, seen: Seen | None
) -> Draft:
    """Of a model with these settings and rows, which has `seen` the file or is new to it."""
    as_new = Draft(saved, data, ignored, guard_for(path, data, seen))
    if seen is None or not is_bundle(path):
        return as_new
    stamp = bundle.stamp(path)

    def unchanged(path: FilePath) -> None:  # Other programs take no lock.
        if bundle.stamp(path) != stamp:
            raise GmblError(f"{os.fspath(path)} has changed while it was saved. Try again.")

    if stamp == seen.stamp and seen.is_whole:
        return Draft(replace(saved, lineage=seen.lineage), data, ignored, unchanged)
    theirs = ModelFile.read(path)
    if seen.is_of(theirs) and _fits_rows_of(saved, theirs):
        return _merged(replace(as_new, guard=unchanged), seen, path, theirs)
    old, own = bundle.read_cells(path), cells_of(data.take(slice(len(seen.lines))))
    if seen.unsaved or not np.array_equal(seen.lines, old.lines) or rows_lacking(old, own).any():
        raise not_replaced(path, "has become another model with other rows since it was loaded")
    return as_new


def draft_of_copy(
    path: FilePath, saved: ModelFile, data: Dataset, ignored: Bools, seen: dict[str, Seen]
) -> Draft | None:
    """Of a model with a window, for another file than its own: with the rows that it left there."""
    own = next(iter(seen), None)
    if not (saved.window and own and own != os.path.realpath(path) and takes_rows(path, data)):
        return None
    if not (is_bundle(own) and seen[own].is_of(ModelFile.read(own))):
        return None
    whole = draft(own, saved, data, ignored, seen[own])
    whole.guard(own)
    return replace(whole, guard=guard_for(path, whole.data))


def _fits_rows_of(ours: ModelFile, theirs: ModelFile) -> bool:
    """Whether the file has the inputs that we use; and if we are a new search, in our codes."""
    used = {
        part.name
        for part, used in zip(ours.schema.inputs, ours.predictor.used, strict=True)
        if used
    }
    if used.intersection(theirs.blank):
        return False
    if ours.report is None or origin_of(ours) == origin_of(theirs):
        return True
    pairs = zip(_labels(ours.schema), _labels(theirs.schema), strict=True)
    return all(own == other[: len(own)] for own, other in pairs)


def _labels(schema: Schema) -> list[tuple[str, ...]]:
    return [part.levels for part in schema.inputs] + [part.classes for part in schema.outputs]


def _merged(ours: Draft, seen: Seen, path: FilePath, theirs: ModelFile) -> Draft:
    """A row that both sides have keeps no weight only if neither has come to believe it."""
    data, known = Dataset.load(path, schema=theirs.schema, blank=theirs.blank), len(seen.lines)
    ignored, searched = theirs.predictor.ignored_outputs(Rows.of(data)), theirs.searched_rows(data)
    _, shared, own = np.intersect1d(data.lines, seen.lines, return_indices=True)
    if origin_of(ours.saved) == origin_of(theirs):
        ignored[shared] &= ours.ignored[own]
    else:  # a search that went on from the file
        ignored[shared] = ours.ignored[own]
        searched = int((data.lines <= seen.lines.max(initial=0)).sum())

    gone, waited = np.isin(data.lines, seen.removed), ignored[:0]
    if seen.unsaved:
        data.extend(seen.unsaved.conform(data.schema, data.blank))
        waited = np.zeros((len(seen.unsaved), ignored.shape[1]), bool)
        for place in seen.unsaved_ignored:
            waited[place] = True
    first = len(data)
    if len(ours.data) > known:
        data.extend(ours.data.take(slice(known, None)).conform(data.schema, data.blank))
    ignored = np.concatenate([ignored, waited, ours.ignored[known:]])
    lines = np.append(seen.lines, data.lines[first:])
    if gone.any():
        gone = np.pad(gone, (0, len(data) - len(gone)))
        if gone.all():
            raise not_replaced(path, "would be left with no rows, as others have removed the rest")
        data, ignored = data.without(gone, ours.data.schema.outputs), ignored[~gone]
        searched -= int(gone[:searched].sum())
    window = theirs.window if ours.saved.window == seen.window else ours.saved.window
    saved = replace(ours.saved, window=window, searched=searched, lineage=theirs.lineage)
    seen = replace(seen, lines=lines, window=ours.saved.window)
    return Draft(saved, data, ignored, ours.guard, seen)
