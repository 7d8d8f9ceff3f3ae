"""A model and its file: loading, saving, and changing the rows that are stored."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gmbl.data.dataset import Dataset
from gmbl.data.formats import is_bundle
from gmbl.data.schema import Schema
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, is_same_file, locked, refuse_unwritable
from gmbl.model.core import checked_dataset, reading
from gmbl.model.updating import Lines, Updating, checked_count

if TYPE_CHECKING:
    from gmbl.reports.addition import Addition
    from gmbl.reports.removal import Removal, Windowed
    from gmbl.storage.modelfile import ModelFile


class Storing(Updating):
    @classmethod
    def load(
        cls,
        path: FilePath,
        data: Dataset | FilePath | None = None,
        *,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        group: str | None = None,
        weight: str | None = None,
        force: bool = False,
    ) -> Self:
        """Open a model file. Its roles, kinds and ranges apply to the rows.

        Args:
            path: The model file.
            data: The rows, as a data set or a datafile. By default those of a .gmbl file.
            encoding, sheet: Of the datafile, as for `Dataset.load`.
            group, weight: Its columns in these roles. By default those of the search.
            force: Take `data` that do not fit the model, with a notice in place of an error.
        """
        from gmbl.storage.modelfile import ModelFile

        if data is None:
            model, saved = cls._with_own_rows(path)
        else:
            saved = ModelFile.read(path)
            model = cls._of(saved, path, _rows_for(saved, data, encoding, sheet, group, weight))
            model._searched = saved.searched_rows(model.dataset, are_own=False)
            if cause := model._misfit(saved):
                misfit = f"{model.dataset.source} does not fit the model in {path}: {cause}"
                if not force:
                    raise GmblError(
                        f"{misfit}. Correct the rows, or search again without the model file. "
                        "--force takes them as they are."
                    )
                model._remarks.append(misfit)
        notices = []
        if saved.window and (rows := len(model.dataset)) > saved.window:
            added = model._report.added if model._report else None
            model._keep_to_window()
            model._report = model._report and replace(model._report, added=added)
            notices.append(
                f"the model has a window: it uses the latest {saved.window:,} of {rows:,} rows"
            )
        model._on_loading = (
            len(model.dataset),
            [*notices, *model._notices_of_further_rows(saved.schema)],
        )
        return model

    @classmethod
    def _of(cls, saved: ModelFile, path: FilePath, dataset: Dataset) -> Self:
        model, scoring = cls(dataset, saved.predictor), saved.scoring
        model.time, model.horizon, model.metric = scoring.time, scoring.horizon, scoring.metric
        model.thresholds, model._path = saved.thresholds, os.path.realpath(path)
        model._report, model._profile, model._window = saved.report, saved.profile, saved.window
        return model

    @classmethod
    def _with_own_rows(cls, path: FilePath) -> tuple[Self, ModelFile]:
        """All of them, also those before its window."""
        from gmbl.data.formats.bundle import stamp
        from gmbl.storage.modelfile import ModelFile
        from gmbl.storage.seen import Seen

        if not is_bundle(path):
            ModelFile.read(path)  # It may be no model at all.
            raise GmblError(f"{path} holds a model's settings, but no rows; give its data too")
        while True:  # Readers take no lock, so the file may be replaced between its two parts.
            before, saved = stamp(path), ModelFile.read(path)
            dataset = Dataset.load(path, schema=saved.schema, blank=saved.blank)
            if stamp(path) == before:
                break
        model = cls._of(saved, path, dataset)
        model._searched = saved.searched_rows(dataset)
        model._seen[os.path.realpath(path)] = Seen.of(saved, before, dataset.lines)
        return model, saved

    def _misfit(self, saved: ModelFile) -> str | None:
        """Why the rows are not what the saved model was made for. Added ones get their score."""
        from gmbl.storage.profile import misfits

        data, report, profile = self.dataset, saved.report, saved.profile
        rows = report.rows if report else 0
        cause = next(misfits(data, saved.schema, self.predictor, profile, rows), None)
        if not (report and len(data)):
            return cause
        self._report, first = replace(report, added=None), self._searched
        if not cause and not (profile and profile.is_unchanged(data, self.predictor)):
            from gmbl.storage.promises import first_rows, lost_score

            memory = self.memory if first == len(data) else first_rows(data, first)
            cause = lost_score(report, memory, self._exclusion.take(np.arange(first)))
        if len(data) > first + 1 and not saved.window:  # One row breaks no promise; a drift may.
            cause = cause or self._unexplained(first, len(data))
            self._score_added_rows()
        return cause

    def _notices_of_further_rows(self, saved: Schema) -> Iterator[str]:
        """Of the rows that a model has just been loaded with, beyond those it was made for."""
        data = self.dataset
        searched = min(self._report.rows, self._searched) if self._report else len(data)
        if len(data) > searched or data.schema.outputs != saved.outputs:
            from gmbl.reports.addition import held_back_notices, new_class_notices

            yield from new_class_notices(saved.outputs, data.schema.outputs)
            yield from held_back_notices(self._held_back(searched, len(data)))
        yield from self._strays()

    def _strays(self) -> Iterator[str]:
        if self._profile:
            yield from self._profile.strays(self.dataset, self.predictor, self._ignored)

    @reading
    def save(self, path: FilePath, keep_better: bool = False) -> bool:
        """Write the model file, and return whether it was written.

        What others have added to the file or removed, since this model read or wrote it, stays so.
        Nothing is replaced but a model, and no model whose rows would be lost.

        Args:
            path: Under a name that ends in .gmbl the rows go along, in the columns that are used.
            keep_better: Spare a model that is already there, unless this one is at least as good
                on today's data. After an interrupted search this always holds.
        """
        from gmbl.storage import saving
        from gmbl.storage.replacing import at_least_as_good

        refuse_unwritable(path)
        saved, real = self._as_file(), os.path.realpath(path)
        hurried = bool(self._report and self._report.interrupted)
        ignored = np.zeros((0, len(saved.schema.outputs)), bool)
        if len(self.dataset):
            ignored = self.predictor.ignored_outputs(self.memory)
        with locked(path):
            seen = self._seen.get(real)
            copy = saving.draft_of_copy(path, saved, self.dataset, ignored, self._seen)
            draft = copy or saving.draft(path, saved, self.dataset, ignored, seen)
            if (keep_better or hurried) and os.path.isfile(path):
                check_replaceable(path, draft.guard)
                if not at_least_as_good(saved, self.dataset, path, hurried):
                    return False
            if (written := draft.write(path, seen)) and not copy:
                self._seen = self._seen | {real: written}
        return True

    def _as_file(self) -> ModelFile:
        from gmbl.storage.modelfile import ModelFile, Scoring

        data = self.dataset
        return ModelFile(
            data.schema,
            self.predictor,
            self.report,
            Scoring(data.group, self.time, self.metric, data.weight, self.horizon),
            self.thresholds,
            self._searched_profile(),
            tuple(p.name for p in data.schema.inputs if p.name in data.blank and p == p.blanked()),
            self._window,
            self._searched,
        )

    @classmethod
    def add_to(
        cls,
        path: FilePath,
        data: Dataset | FilePath,
        *,
        force: bool = False,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
    ) -> Addition:
        """Add rows to a .gmbl file, as `gmbl add` does: all of them or none.

        Args:
            path: The model file. Those who add to it at the same time take turns.
            data: The rows, as a data set or a datafile, with the columns that the model uses.
            force: Take rows that a searched model clearly cannot explain, with a notice.
            encoding, sheet: Of the datafile, as for `Dataset.load`.
        """
        from gmbl.reports.addition import repeated_row_notices

        _check_changeable(path, "append the rows to that file")
        if not isinstance(data, Dataset) and is_same_file(path, data):
            raise GmblError(f"{path} has its own rows already. Give a file of new ones.")
        with locked(path):
            model = cls._with_own_rows(path)[0]
            stored = len(model.dataset)
            model._keep_to_window()
            rows, first, schema = model.dataset, len(model.dataset), model.dataset.schema
            if isinstance(data, Dataset):
                rows.extend(more := data.conform(schema, rows.blank))
            else:
                more = rows.add_file(data, encoding, sheet)
            added = model._addition(first, schema)
            if added.misfit and not force:
                raise GmblError(
                    f"the model in {path} cannot explain {more.source}: {added.misfit}. No row was "
                    "added. Correct the rows, or if they are right add them with --force."
                )
            model.save(path)
        added.path, added.source = os.fspath(path), more
        added.total = stored + added.rows
        added.remarks = [*more.notices, *added.remarks, *repeated_row_notices(rows, first)]
        added.remarks += [*model._strays(), *model.notices]
        return added

    @classmethod
    def remove_from(
        cls, path: FilePath, lines: Lines = (), *, keep_last: int | None = None
    ) -> Removal:
        """Take rows out of a .gmbl file, as `gmbl remove` does: all of them or none.

        Args:
            path: The model file. Those who change it at the same time take turns.
            lines, keep_last: As for `remove`, but among all the file's rows.
        """
        _check_changeable(path, "delete the rows in that file")
        with locked(path):
            model = cls._with_own_rows(path)[0]
            added_from = model.dataset.added_from
            removal = model.remove(lines, keep_last=keep_last)
            if len(removal.rows):
                model.save(path)
        removal.path = os.fspath(path)
        if (removal.rows.lines < added_from).any():
            removal.notices.append(
                "the model's datafile is unchanged, so a new search of that brings its rows back"
            )
        return removal

    @classmethod
    def set_window(cls, path: FilePath, rows: int | None) -> Windowed:
        """Give the model in a .gmbl file a `window`, as `gmbl window` does. No row is lost.

        Args:
            path: The model file.
            rows: How many of the latest it is to use, or None for all.
        """
        from gmbl.reports.removal import Windowed

        window = None if rows is None else checked_count("a window", rows)
        _check_changeable(path, "set Model.window in Python and save it")
        with locked(path):
            model = cls._with_own_rows(path)[0]
            stored, model.window = len(model.dataset), window
            model.save(path)
        return Windowed(os.fspath(path), window, stored, model.notices)


def _rows_for(
    saved: ModelFile,
    data: Dataset | FilePath,
    encoding: str,
    sheet: str | int | None,
    group: str | None,
    weight: str | None,
) -> Dataset:
    scoring = saved.scoring
    if not isinstance(data, str | os.PathLike):
        dataset = checked_dataset(data).conform(saved.schema, saved.blank)
        dataset.group = dataset.group or scoring.group
        dataset.weight = dataset.weight or scoring.weight
        return dataset
    if not is_bundle(data):  # which names its own
        group, weight = group or scoring.group, weight or scoring.weight
    return Dataset.load(
        data,
        schema=saved.schema,
        blank=saved.blank,
        encoding=encoding,
        sheet=sheet,
        group=group,
        weight=weight,
    )


def _check_changeable(path: FilePath, otherwise: str) -> None:
    if os.path.exists(path) and not is_bundle(path):
        raise GmblError(
            f"{path} is not a model with rows, such as 'gmbl search --save NAME.gmbl' writes. For "
            f"a model that is used beside its datafile, {otherwise}."
        )
    refuse_unwritable(path)
