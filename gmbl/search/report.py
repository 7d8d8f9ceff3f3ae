"""What a search found, in the order in which a user wants it: the error, the inputs, the model.

A new figure is a field of `SearchReport` with a default, which `--json` and the model file then
have. An error to expect is worded by an entry in `promises`, for the shell and the page alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gmbl.arrays import Floats
from gmbl.data.schema import Schema
from gmbl.data.text import count, listed
from gmbl.engine.predictor import Predictor
from gmbl.errors import GmblError
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.inspection.importance import InputUse
from gmbl.inspection.score_tables import Line, baseline_label, class_blocks, in_words, score_table
from gmbl.inspection.scores import Score, Thresholds
from gmbl.reports.sections import Block, Command, Notice, Result, Section, Table
from gmbl.serial import Json, fields_to_json, saved_as

_LEADERS, _INPUTS = 5, 20  # that are shown
_BAR = 30  # characters for the most important input
_LAST_VALUE = "repeating the last value"
_FORECASTS = "For later rows, forecasts of {} in all were made from earlier origins."
KINDS_OF_ROWS = ("later", "known_groups", "new_groups", "repeats")  # fields of a report

_UNSAVED = saved_as(None)


class Leader(NamedTuple):
    gmstring: str
    error: float | None  # by the report's `measure`
    rows: int  # how many were scored


class Leaders(list[Leader]):
    """The best gmstrings, the best first."""

    @property
    def best(self) -> Leader:
        return self[0]


@dataclass(frozen=True)
class Expected:
    """The error on one kind of rows, such as later ones or those of new groups."""

    rows_ahead: int | None  # of later rows: up to so many periods
    rows: int  # how many were scored
    scores: list[Score]
    baseline: list[Score]  # of predicting the mean
    last_value: list[Score] | None = None  # of repeating the last output of a row's series


@dataclass(frozen=True)
class Added:
    """The error on rows that were added after the search, each predicted from the other rows."""

    rows: int
    scored_rows: int  # without those that were held back, and a sample if they are many
    scores: list[Score]
    promised: list[Score]  # for known or new groups, or else the largest that the search promised
    broken: list[str]  # the outputs whose error is clearly larger than that

    def sentences(self, only_broken: bool = False) -> Iterator[str]:
        for found, promised in zip(self.scores, self.promised, strict=True):
            text = (
                f"For {found.name}, the search promised {in_words(promised)}, and the "
                f"{count(self.rows, 'row')} added since gave {in_words(found)}."
            )
            if found.name in self.broken:
                yield f"{text} Do not rely on that promise, or on intervals: search again."
            elif not only_broken:
                yield text


class Promise(NamedTuple):
    """The error to expect on one kind of rows, beside the guesses' on the same rows."""

    rows: str  # which they are, as it follows "expect this error on"
    label: str  # in a table
    method: str  # how it was measured
    scores: list[Score]
    baseline: list[Score] | None
    last_value: list[Score] | None = None


@dataclass(frozen=True, kw_only=True)
class SearchReport(Result):
    """`Model.report`. Each list of scores has one for each output.

    Version 1 of the model file has only the first four fields.
    """

    gmstring: str  # the best plain one
    rows: int  # in the data at the time
    scores: list[Score] = field(metadata=saved_as("outputs"))  # the model's, by leave-one-out
    holdout: list[Score] | None = None  # on rows that did not steer, if there are any
    baseline: list[Score] | None = None  # of predicting the mean, on the rows of `scores`
    holdout_baseline: list[Score] | None = None  # the same on the holdout's rows
    last_value: list[Score] | None = None  # in time order: the holdout of repeating the last output
    later: Expected | None = None  # if the rows are series
    known_groups: Expected | None = None  # if they are groups, or several series
    new_groups: Expected | None = None
    repeats: Expected | None = None  # if the model heeds rows that equal a query
    copies: int = 0  # rows that repeat an earlier one, if the holdout leaves them out together
    scored_rows: int = 0  # fewer than all rows when the data are huge
    holdout_rows: int = 0
    wild_rows: int = 0  # outliers, which no score counts
    beats_mean: bool | None = None  # clearly, on the holdout; None without one
    inputs: list[InputUse] = field(default_factory=list)
    measure: str = ""  # what the leaders' errors are
    leaderboard: Leaders = field(default_factory=Leaders)
    added: Added | None = None  # if rows have been added since

    # The model file has these under its other keys.
    predictor: Predictor = field(metadata=_UNSAVED, compare=False, repr=False)  # the chosen model
    schema: Schema = field(metadata=_UNSAVED, compare=False, repr=False)
    horizon: int | None = field(default=None, metadata=_UNSAVED)  # if the rows are in time order
    thresholds: Thresholds = field(default_factory=dict, metadata=_UNSAVED)

    # Only a search that has just run has these.
    notices: list[str] = field(default_factory=list, metadata=_UNSAVED, compare=False)
    interrupted: bool = field(default=False, metadata=_UNSAVED)
    tried: int | None = field(default=None, metadata=_UNSAVED, compare=False)  # of a pattern
    saved: str | None = field(default=None, metadata=_UNSAVED, compare=False)  # the file written
    next_steps: Sequence[str | Command] = field(
        default=(), metadata=_UNSAVED, compare=False, repr=False
    )
    # The holdout's outputs and their predictions, both like `Dataset.y`.
    held_out: tuple[Floats, Floats] | None = field(
        default=None, metadata=_UNSAVED, compare=False, repr=False
    )

    def check(self) -> None:
        """Raise unless the figures fit the schema. Files may have been edited."""
        lists = [self.scores, self.baseline, (self.added and self.added.promised) or None]
        lists += [scores or None for _, scores in self.error_lines()]
        if any(each is not None and len(each) != len(self.schema.outputs) for each in lists):
            raise GmblError('"search" must have a score for each output')
        if self.added and len(self.added.scores) != len(self.added.promised):
            raise GmblError('"added" must have a promise for each score')
        if self.rows < 1 or not all(0 <= use.importance <= 1 for use in self.inputs):
            raise GmblError('"search" has impossible "rows" or "importance"')

    @property
    def tuned(self) -> bool:
        return not isinstance(self.predictor, GmstringPredictor)

    def promises(self) -> list[Promise]:
        """Each error that the search measured on rows that did not steer it."""
        promises, holdout = [], "rows in between" if self.later else ""
        method = "Each of the holdout's {} was predicted by a search that it did not steer."
        if self.known_groups or self.later:
            method = "For the holdout, each of {} was predicted from the others."
        for expected, rows, how in self._kinds_of_rows():
            if expected and expected.scores == self.holdout:
                holdout, method = rows, how
            elif expected:
                figures = expected.scores, expected.baseline, expected.last_value
                promises.append(
                    Promise(rows, rows, how.format(count(expected.rows, "row")), *figures)
                )
        if self.holdout:
            rows, step = holdout, "period" if self.later else "row"
            if self.horizon:
                method = _FORECASTS if self.later else method
                rows = f"the next {count(self.horizon, step) if self.horizon > 1 else step}"
            label = f"holdout: {rows}" if rows else "holdout"
            method = method.format(count(self.holdout_rows, "row"))
            rivals = self.holdout_baseline, self.last_value
            promises.append(Promise(rows or "new rows", label, method, self.holdout, *rivals))
        return promises

    def _kinds_of_rows(self) -> Iterator[tuple[Expected | None, str, str]]:
        """New series are shown only if they were asked for, as they have no past to go by."""
        strangers = "For new groups, {} were left out with their whole groups."
        if self.later:
            ahead = count(self.later.rows_ahead or 1, "period")
            yield self.later, f"later rows, up to {ahead} ahead", _FORECASTS
        else:
            yield (
                self.known_groups,
                "known groups",
                "For known groups, {} were left out one by one.",
            )
        if self.new_groups and (not self.later or self.new_groups.scores == self.holdout):
            yield self.new_groups, "new groups", strangers
        repeats = "For repeats, {} that share their inputs with others were left out one by one."
        yield self.repeats, "rows that repeat known inputs", repeats

    def to_json(self) -> Json:
        return fields_to_json(self) | {
            "tuned": self.tuned,
            "explanation": self.predictor.explain(self.schema),
            "interrupted": self.interrupted,
            "saved": self.saved,
        }

    def sections(self) -> list[Section]:
        title = "Chosen model" if self.tuned else f"Chosen model: {self.gmstring}"
        sections = [
            Section("Error to expect", list(self._error_blocks())),
            *(Section("", [Notice(text)]) for text in self.verdicts()),
            inputs_section(self.inputs),
            Section(title, [f"It is {self.predictor.summary()}."]),
        ]
        if self.tried is not None:
            title = f"Best gmstring: {self.gmstring}, of {self.tried:,} tried"
            sections.append(self.leaders_section(title))
        ending = list(self.next_steps)
        if self.interrupted:
            ending.insert(0, "The search was interrupted. This is the best model so far.")
        return [*sections, Section("", ending)]

    def expectations(self) -> Iterator[str]:
        """A sentence for each output that has promises, unless added rows have broken them."""
        promises, broken = self.promises(), self.added.broken if self.added else []
        for scores in zip(*(promise.scores for promise in promises), strict=True):
            pairs = zip(scores, promises, strict=True)
            errors = ", and ".join(
                f"{in_words(score, with_range=True)} on {each.rows}" for score, each in pairs
            )
            if scores[0].name not in broken:
                yield f"For {scores[0].name}, expect {errors}."
        if self.added:
            yield from self.added.sentences()

    def error_lines(self) -> list[Line]:
        """What added rows gave, and each promise followed by its rivals."""
        lines: list[Line] = [("found on added rows", self.added.scores)] if self.added else []
        for each in self.promises():
            lines += [(each.label, each.scores), (baseline_label, each.baseline)]
            lines += [(_LAST_VALUE, each.last_value)]
        return lines

    def verdicts(self) -> Iterator[str]:
        """Where the model is no better than a guess."""
        if self.beats_mean is False:
            classes = all(score.accuracy is not None for score in self.scores)
            yield (
                f"Nothing clearly beats the mean{' (the commonest class)' if classes else ''}. "
                "These inputs may not predict the output, or there may be too few rows to tell."
            )
        for each in self.promises():
            opening, rivals = "One", {_LAST_VALUE: each.last_value}
            if each.scores is not self.holdout:  # for which `beats_mean` has spoken
                opening = f"On {each.rows.partition(',')[0]}, one"
                rivals = {"predicting the mean": each.baseline} | rivals
            for rival, theirs in rivals.items():
                pairs = zip(each.scores, theirs or (), strict=False)
                if beaten := [own.name for own, other in pairs if _loss(other) <= _loss(own)]:
                    yield f"{opening} would do as well by {rival} of {listed(beaten)}."

    def outlier_remarks(self) -> Iterator[str]:
        if self.wild_rows:
            rows = count(self.wild_rows, "row")
            yield f"These errors leave out {rows} whose output is taken for a mistake."

    def leaders_section(self, title: str) -> Section:
        table = Table(["gmstring", self.measure, "rows scored"], self.leaderboard[:_LEADERS], 4)
        return Section(title, [table]) if self.leaderboard else Section("", [])

    def _error_blocks(self) -> Iterator[Block]:
        lines: list[Line] = [*self.error_lines(), ("the search's own score", self.scores)]
        if expectations := list(self.expectations()):
            yield from [*expectations, ""]
        if not self.holdout:
            lines.append((baseline_label, self.baseline))
        yield score_table(lines)
        yield ""
        yield from (promise.method for promise in self.promises())
        if not self.holdout:
            yield "There is no holdout. To measure the error on other rows, use 'gmbl test'."
        sample = "" if self.scored_rows + self.wild_rows >= self.rows else f" of the {self.rows:,}"
        yield (
            f"The search's own score is leave-one-out over {self.scored_rows:,}{sample} rows. "
            "It tends to flatter, as the model was chosen for it."
        )
        if self.copies and self.holdout:
            yield (
                f"Exact copies of other rows: {self.copies:,}. The holdout leaves a row's copies "
                "out with it, so it is for rows that are new. The own score does not, so it is "
                "for rows that repeat old ones as often as these do."
            )
        yield from self.outlier_remarks()
        expected = self.holdout or self.scores, self.holdout_baseline or self.baseline
        yield from class_blocks(*expected, self.thresholds, self.beats_mean is not False)


def inputs_section(uses: Sequence[InputUse]) -> Section:
    blocks: list[Block] = []
    if used := sorted((use for use in uses if use.used), key=lambda use: -use.importance):
        unit = _BAR / (used[0].importance or 1.0)
        rows = [(u.name, f"{u.importance:.0%}", "━" * round(u.importance * unit)) for u in used]
        blocks.append(Table(["input", "share", ""], rows[:_INPUTS]))
        if rest := used[_INPUTS:]:
            share = sum(use.importance for use in rest)
            blocks.append(f"Together {share:.0%}: {listed([use.name for use in rest], 30)}")
    if unused := [use.name for use in uses if not use.used]:
        blocks.append(f"Unused: {listed(unused, 30)}")
    return Section("Inputs that matter" if blocks else "", blocks)


def _loss(score: Score) -> float:
    return score.rmse or score.brier or 0.0
