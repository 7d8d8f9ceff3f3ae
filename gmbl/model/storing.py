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
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, is_same_file, locked, refuse_unwritable
from gmbl.model.core import checked_dataset
from gmbl.model.updating import Updating

if TYPE_CHECKING:
    from gmbl.reports.addition import Addition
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
        from gmbl.storage.modelfile import ModelFile, Seen

        source = path if data is None else data
        saved = ModelFile.read(path)
        scoring = saved.scoring
        if data is None and not is_bundle(path):
            raise GmblError(f"{path} holds a model's settings, but no rows; give its data too")
        if isinstance(source, str | os.PathLike):
            if not is_bundle(source):  # which names its own
                group, weight = group or scoring.group, weight or scoring.weight
            dataset = Dataset.load(
                source,
                schema=saved.schema,
                blank=saved.blank,
                encoding=encoding,
                sheet=sheet,
                group=group,
                weight=weight,
            )
        else:
            dataset = checked_dataset(source).conform(saved.schema, saved.blank)
            dataset.group = dataset.group or scoring.group
            dataset.weight = dataset.weight or scoring.weight
        model = cls(dataset, saved.predictor)
        model.time, model.horizon, model.metric = scoring.time, scoring.horizon, scoring.metric
        model.thresholds, model._path = saved.thresholds, os.path.realpath(path)
        model._report, model._profile = saved.report, saved.profile
        searched, profile = saved.report.rows if saved.report else len(dataset), saved.profile
        if searched < len(dataset) and (not profile or profile.begins(dataset, saved.predictor)):
            model._searched = searched
        if data is None:
            model._seen[model._path] = Seen.of(saved, len(dataset))
        elif cause := model._misfit(saved):
            if not force:
                raise GmblError(
                    f"{dataset.source} does not fit the model in {path}: {cause}. Correct the "
                    "rows, or search again without the model file. --force takes them as they are."
                )
            model._remarks.append(f"{dataset.source} does not fit the model in {path}: {cause}")
        model._on_loading = len(dataset), list(model._notices_of_further_rows(saved.schema))
        return model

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
        if len(data) > first + 1:  # One row breaks no promise.
            cause = cause or self._unexplained(first, len(data))
            self._score_added_rows()
        return cause

    def _notices_of_further_rows(self, saved: Schema) -> Iterator[str]:
        """Of the rows that a model has just been loaded with, beyond those it was made for."""
        data = self.dataset
        searched = self._report.rows if self._report else len(data)
        if len(data) > searched or data.schema.outputs != saved.outputs:
            from gmbl.reports.addition import held_back_notices, new_class_notices

            yield from new_class_notices(saved.outputs, data.schema.outputs)
            yield from held_back_notices(self._held_back(searched, len(data)))
        yield from self._strays()

    def _strays(self) -> Iterator[str]:
        if self._profile:
            yield from self._profile.strays(self.dataset, self.predictor, self._ignored)

    def save(self, path: FilePath, keep_better: bool = False) -> bool:
        """Write the model file, and return whether it was written.

        Rows that others have added to the file since this model read or wrote it stay in the file.
        Nothing is replaced but a model, and no model whose rows would be lost.

        Args:
            path: Under a name that ends in .gmbl the rows go along, in the columns that are used.
            keep_better: Spare a model that is already there, unless this one is at least as good
                on today's data. After an interrupted search this always holds.
        """
        from gmbl.storage import saving
        from gmbl.storage.modelfile import Seen
        from gmbl.storage.replacing import at_least_as_good

        refuse_unwritable(path)
        saved, real = self._as_file(), os.path.realpath(path)
        hurried = bool(self._report and self._report.interrupted)
        with locked(path):
            seen = self._seen.get(real)
            data = saving.with_rows_added_meanwhile(path, self.dataset, seen)
            guard = saving.guard_for(path, data, seen)
            if (keep_better or hurried) and os.path.isfile(path):
                check_replaceable(path, guard)
                if not at_least_as_good(saved, self.dataset, path, hurried):
                    return False
            if saving.takes_rows(path, data, seen):
                memory = self.memory if data is self.dataset else Rows.of(data)
                saving.write_model(path, saved, data, memory, guard)
                self._seen[real] = Seen.of(saved, len(self.dataset))
            else:
                saving.write_model(path, saved, data, None, guard)
        return True

    def _as_file(self) -> ModelFile:
        from gmbl.storage.modelfile import ModelFile, Scoring
        from gmbl.storage.profile import DataProfile

        data, profile = self.dataset, self._profile if self._report else None
        if profile is None:
            rows, ignored = self._searched if self._report else len(data), self._ignored
            counted = data if rows == len(data) else data.take(slice(rows))
            profile = DataProfile.of(counted, self.predictor, ignored[ignored < rows])
        return ModelFile(
            data.schema,
            self.predictor,
            self.report,
            Scoring(data.group, self.time, self.metric, data.weight, self.horizon),
            self.thresholds,
            profile,
            tuple(p.name for p in data.schema.inputs if p.name in data.blank and p == p.blanked()),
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

        _check_addable(path, data)
        with locked(path):
            model = cls.load(path)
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
        added.remarks = [*more.notices, *added.remarks, *repeated_row_notices(rows, first)]
        added.remarks += [*model._strays(), *model.notices]
        return added


def _check_addable(path: FilePath, data: Dataset | FilePath) -> None:
    if os.path.exists(path) and not is_bundle(path):
        raise GmblError(
            f"{path} is not a model with rows, such as 'gmbl search --save NAME.gmbl' writes. For "
            "a model that is used beside its datafile, append the rows to that file."
        )
    if not isinstance(data, Dataset) and is_same_file(path, data):
        raise GmblError(f"{path} has its own rows already. Give a file of new ones.")
    refuse_unwritable(path)
