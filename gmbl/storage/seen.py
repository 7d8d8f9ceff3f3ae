"""What a model knew of a .gmbl file when it last read or wrote it, and what it has lost since."""

from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Bools
from gmbl.data.dataset import Dataset
from gmbl.data.formats.bundle import Stamp
from gmbl.data.table import Codes
from gmbl.serial import Json, fields_to_json
from gmbl.storage.modelfile import ModelFile


@dataclass(frozen=True)
class Seen:
    """`lines` are the file's, of the model's first rows. Its further rows are not saved yet."""

    origin: Json
    lineage: int | None
    stamp: Stamp
    window: int | None  # the model's own
    lines: Codes
    is_whole: bool  # But for those `removed`, the model has the file's rows, on the same lines.
    removed: tuple[int, ...] = ()  # lines
    unsaved: Dataset | None = None  # rows that have left the window before they were saved
    unsaved_ignored: tuple[tuple[int, int], ...] = ()  # their rows and outputs without weight

    @classmethod
    def of(cls, saved: ModelFile, stamp: Stamp, lines: Codes, is_whole: bool = True) -> "Seen":
        return cls(origin_of(saved), saved.lineage, stamp, saved.window, lines, is_whole)

    def is_of(self, saved: ModelFile) -> bool:
        """Whether it is still that model, in which lines mean the same rows."""
        return self.lineage == saved.lineage and self.origin == origin_of(saved)

    def after_removal(self, gone: Bools) -> "Seen":
        """The file is to lose these of the model's rows too."""
        gone = gone[: len(self.lines)]
        return replace(
            self, lines=self.lines[~gone], removed=(*self.removed, *self.lines[gone].tolist())
        )

    def after_window(self, gone: Bools) -> "Seen":
        """The file is to keep them."""
        return replace(self, lines=self.lines[~gone[: len(self.lines)]], is_whole=False)

    def with_unsaved(self, data: Dataset, gone: Bools, ignored: Bools) -> "Seen":
        """Those of these rows that the file lacks wait here for the next save."""
        rows = len(self.lines) + np.flatnonzero(gone[len(self.lines) :])
        if not len(rows):
            return self
        unsaved, first = data.take(rows), len(self.unsaved or ())
        if self.unsaved:
            self.unsaved.extend(unsaved)
        marks = [(first + row, output) for row, output in np.argwhere(ignored[rows]).tolist()]
        return replace(
            self,
            unsaved=self.unsaved or unsaved,
            unsaved_ignored=(*self.unsaved_ignored, *marks),
        )


def origin_of(saved: ModelFile) -> Json:
    """It tells a model from any other, and stays as rows come and go."""
    if saved.report is None:
        return saved.predictor.to_json()
    return fields_to_json(saved.report) | {"added": None}
