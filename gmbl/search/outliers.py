"""Finding the outliers among the rows of a search, by the rule in `gmbl.committee.outliers`.

A pilot model names suspects, the search runs without them, and its model then judges them. A slip
that only the tuned model can see makes the search run once more.
"""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.committee import Committee
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.committee.member import Queries
from gmbl.committee.outliers import Outliers, borne_out, is_slip, least_gap
from gmbl.data.dataset import Dataset
from gmbl.data.sentinels import far_codes
from gmbl.data.text import format_number
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.search.settings import PILOT
from gmbl.search.tuning import Tuning

_MOST_OUTLIERS, _TAIL = 0.03, 0.2  # shares of the rows
_FEWEST_ROWS, _FEWEST_VALUES = 12, 8
_PILOT_ROWS, _PILOT_STAGES, _PILOT_CLIP = 5_000, 4, 0.02
_MOST_SUSPECTS, _NAMED = 200, 6


class OutlierSearch:
    """Rows are kept by the index of their output."""

    def __init__(self, memory: Rows) -> None:
        self._memory, slices = memory, memory.schema.output_slices()
        self.columns = {i: slices[i].start for i, y in enumerate(memory.outputs) if not y.classes}
        self.coded: dict[int, Ints] = {}
        self.suspects: dict[int, Ints] = {}

    @property
    def trusted(self) -> Ints:
        doubted = _joined(*self.coded.values(), *self.suspects.values())
        return np.delete(np.arange(len(self._memory)), doubted)

    def find_codes(self) -> bool:
        """Whether every value that looks like a sentinel is one. A price of 999 is none if the
        inputs tell which rows have it. Time does not count, as a sensor stays broken."""
        memory, are_all = self._memory, True
        steps = np.diff(memory.x, axis=0)
        timeless = (steps > 0).any(axis=0) & (steps < 0).any(axis=0) | memory.categorical
        timeless &= [part.kind != "date" for part in memory.inputs]
        for output, column in self.columns.items():
            y, self.coded[output] = memory.y[:, column], _joined()
            for code in far_codes(y):
                rows = np.flatnonzero(y == code)
                some = rows[: _MOST_SUSPECTS // 10]
                if code > 0 and borne_out(memory.x[:, timeless], y, 1.0 * (y == code), some).all():
                    are_all = False
                else:
                    self.coded[output] = _joined(self.coded[output], rows)
        return are_all

    def find_suspects(self, sample: Sample, usable: list[int]) -> None:
        """`sample` has the trusted rows."""
        rows = self.trusted
        for output in self.columns:
            self.suspects[output] = rows[_suspects(sample.of_outputs((output,)), usable)]

    def find_slips(self, rows: Ints, tuning: Tuning) -> bool:
        """Whether a tuning on these rows shows further suspects, which a slip would explain."""
        before = len(self.trusted)
        for outputs, selection in tuning.selections.items():
            if (sample := selection.sample).classes or not _can_judge(sample):
                continue
            held, fitted, ensemble = selection.held_out(quick=True)
            known = ~np.isnan(fitted).any(axis=1)
            held, fitted, ensemble = held[known], fitted[known], ensemble[known]
            y, roots = sample.y[held], np.sqrt(sample.weight[held])
            for column, output in enumerate(outputs if len(held) else ()):
                scale = sample.noise_scales(fitted)[:, column] / roots
                usual = np.median(np.abs(y - fitted)[:, column] / scale) + 1e-300
                typical = np.hypot(usual * scale, ensemble[:, column])
                x = sample.x[held]
                found = _standing_out(x, y[:, column], fitted[:, column], typical, slips_only=True)
                found = rows[tuning.rows[held[found]]]
                self.suspects[output] = _joined(self.suspects[output], found)
        return len(self.trusted) < before

    def marked(self, committee: Committee) -> Committee:
        """Sentinels need no marks if the committee knows them by their values."""
        coded = () if committee.drops_codes else self.coded.values()
        rows = _joined(*self.suspects.values(), *coded)
        return replace(committee, outliers=Outliers.of(self._memory.x, self._memory.y, rows))

    def judge(
        self, committee: Committee, held: Ints, out_of_fold: Floats, holdout: Exclusion
    ) -> tuple[Ints, Floats]:
        """Clear the suspects whose errors belong with those of the held rows.

        Returns them with their predictions, which are as out_of_fold as the held rows'.
        """
        memory, accused = self._memory, self.accused
        if not len(accused):
            return accused, out_of_fold[:0]
        rows, committee = np.append(held, accused), self.marked(committee)
        queries = Queries(memory.x[rows], rows, holdout, refits=False)
        spreads = committee.spreads(memory.schema)
        fitted, _, features = committee.fitted(memory).error_features(queries, spreads, False)
        fitted = np.vstack([out_of_fold, fitted[len(held) :].clip(*committee.bounds(memory))])
        typical = {at: each.typical_error(features.of_column(at)) for at, each in spreads.items()}
        self.clear(rows, fitted, typical)
        cleared = ~np.isin(accused, self.accused)
        return accused[cleared], fitted[len(held) :][cleared]

    @property
    def accused(self) -> Ints:
        return _joined(*self.suspects.values())

    def clear(self, rows: Ints, fitted: Floats, typical_errors: dict[int, Floats]) -> None:
        """Keep the suspects that stand out among these rows. Typical errors are by column."""
        memory = self._memory
        for output, column in self.columns.items():
            if column in typical_errors:
                typical = (typical_errors[column] + 1e-300) / np.sqrt(memory.relative_weights(rows))
                known = ~np.isnan(fitted[:, column] + typical)
                x, y = memory.x[rows[known]], memory.y[rows[known], column]
                found = _standing_out(x, y, fitted[known, column], typical[known])
                self.suspects[output] = np.intersect1d(rows[known][found], self.suspects[output])

    def notices(self, dataset: Dataset, order: Ints) -> list[str]:
        """The memory has the data set's rows in this `order`."""
        noun, notices = "row" if dataset.table is None else "line", []
        for output, column in self.columns.items():
            rows = _joined(*(order[each[output]] for each in (self.coded, self.suspects) if each))
            places = ", ".join(
                f"{format_number(dataset.y[row, column])} on {noun} {dataset.lines[row]}"
                for row in rows[:_NAMED]
            )
            more = f" and {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
            those, them = ("That row gets", "it") if len(rows) == 1 else ("Those rows get", "them")
            if len(rows):
                notices.append(
                    f"{dataset.schema.outputs[output].name} looks wrong: {places}{more}. "
                    f"{those} no weight, and the reported errors leave {them} out. "
                    f"--keep-outliers keeps {them}"
                )
        return notices


def _joined(*rows: Ints) -> Ints:
    return np.unique(np.concatenate([np.empty(0, np.int64), *rows]))


def _can_judge(sample: Sample) -> bool:
    """Among few different values, a rare one is an event and no error."""
    return len(sample) >= _FEWEST_ROWS and all(
        len(counts) >= _FEWEST_VALUES and 2 * counts.max() <= len(sample)
        for counts in (np.unique(y, return_counts=True)[1] for y in sample.y.T)
    )


def _suspects(sample: Sample, columns: list[int]) -> Ints:
    """Rows of one numeric output that may be outliers, by the errors of a few stiff trees.

    They need only stand out half as far as the rule asks. The final model judges them.
    """
    y, columns = sample.y[:, 0], sample.varying(columns)
    if not _can_judge(sample):
        return np.empty(0, np.int64)
    ordered, clipped = np.sort(y), max(int(_PILOT_CLIP * len(y)), 2)
    tamed = replace(sample, y=sample.y.clip(ordered[clipped], ordered[-1 - clipped]))
    fitted = np.full(len(y), np.median(y))
    if columns:
        rows = np.linspace(0, len(y) - 1, min(len(y), _PILOT_ROWS)).astype(np.int64)
        task = Task(rows, rows[:0], columns, [], None, Effort(0, 0, 0), 0)
        pilot = tamed.take(rows).fitted(PILOT.finish(tamed, task, (), _PILOT_STAGES))
        fitted = pilot.predict(Queries(sample.x, compiled=True))[:, 0]
    return _standing_out(sample.x[:, columns], y, fitted, 1 / np.sqrt(sample.weight), 0.5)


def _standing_out(
    x: Floats,
    y: Floats,
    fitted: Floats,
    typical: Floats,
    strictness: float = 1.0,
    slips_only: bool = False,
) -> Ints:
    """The rows whose errors, in units of the `typical` ones, do not belong to the others' tail,
    and that no others bear out."""
    sizes = np.abs(y - fitted) / typical
    order = np.argsort(-sizes, kind="stable")
    logs, usual = np.log(sizes[order] + 1e-300), np.quantile(sizes, 0.95)
    tail = int(np.clip(_TAIL * len(y), 6, 100))
    top = order[:_MOST_SUSPECTS]
    slipped = np.logical_and.accumulate(is_slip(y[top], fitted[top], usual * typical[top]))
    most = min(max(int(_MOST_OUTLIERS * len(y)), 2), _MOST_SUSPECTS, len(y) - tail - 1)
    for count in range(most, 0, -1):
        index = float(np.mean(logs[count : count + tail] - logs[count + tail]))
        slips = bool(slipped[count - 1])
        if (slips or not slips_only) and logs[count - 1] - logs[count] > least_gap(
            index, slips, strictness
        ):
            rows = np.sort(order[:count])
            return rows[~borne_out(x, y, y - fitted, rows)]
    return order[:0]
