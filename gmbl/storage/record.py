"""What is kept of a search's report, as `gmbl search --json` and model files have it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from gmbl.data.schema import Schema
from gmbl.errors import GmblError
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.importance import InputUse
from gmbl.inspection.scores import CLASS_FIGURES, FIGURES_BY_CLASS, NUMBER_FIGURES, Score
from gmbl.search.report import Later, SearchReport
from gmbl.storage.fields import NONE, Json, field, number, number_or_none, optional, whole

_LEADERS = 10
_SCORES = ("outputs", "baseline", "holdout", "holdout_baseline", "last_value")


class Leader(NamedTuple):
    gmstring: str
    error: float | None
    rows: int


@dataclass(frozen=True)
class SearchRecord:
    """The names are those of `SearchReport`. Version 1 of the file has only the first four."""

    gmstring: str  # the best plain one
    rows: int  # in the data at the time
    outputs: list[Score]  # the search's own score
    holdout: list[Score] | None
    baseline: list[Score] | None
    holdout_baseline: list[Score] | None
    last_value: list[Score] | None
    later: Later | None
    scored_rows: int
    holdout_rows: int
    wild_rows: int
    beats_mean: bool | None
    inputs: list[InputUse]
    measure: str
    leaderboard: list[Leader]

    @classmethod
    def of(cls, report: SearchReport, rows: int) -> SearchRecord:
        board = report.leaderboard
        return cls(
            gmstring=str(report.gmstring),
            rows=rows,
            outputs=report.scores,
            holdout=report.holdout,
            baseline=report.baseline,
            holdout_baseline=report.holdout_baseline,
            last_value=report.last_value,
            later=report.later,
            scored_rows=report.scored_rows,
            holdout_rows=report.holdout_rows,
            wild_rows=report.wild_rows,
            beats_mean=report.beats_mean,
            inputs=report.inputs,
            measure=board.measure,
            leaderboard=[
                Leader(str(each.gmstring), each.error, each.rows)
                for each in board.entries[:_LEADERS]
            ],
        )

    def to_json(self) -> Json:
        return _plain(vars(self))

    @classmethod
    def from_json(cls, saved: Json, schema: Schema) -> SearchRecord:
        gmstring = Gmstring.parse(field(saved, "gmstring", str), len(schema.required_inputs()))
        field(saved, "outputs", list)
        counts: Json = {
            key: whole(saved, key) if key in saved else 0
            for key in ("scored_rows", "holdout_rows", "wild_rows")
        }
        scores: Json = {key: _scores(saved, key, schema) for key in _SCORES}
        later = optional(saved, "later", None, dict, NONE)
        return cls(
            gmstring=str(gmstring),
            rows=whole(saved, "rows"),
            later=None if later is None else _later(later, schema),
            beats_mean=optional(saved, "beats_mean", None, bool, NONE),
            inputs=list(map(_use, optional(saved, "inputs", [], list))),
            measure=optional(saved, "measure", "", str),
            leaderboard=list(map(_leader, optional(saved, "leaderboard", [], list))),
            **counts,
            **scores,
        )


def _plain(value: Any) -> Any:
    if isinstance(value, Score):
        value = value.to_json()
    elif isinstance(value, Later | InputUse):
        value = vars(value)
    elif isinstance(value, Leader):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _scores(parent: Json, key: str, schema: Schema) -> list[Score] | None:
    if (entries := optional(parent, key, None, list, NONE)) is None:
        return None
    if len(entries) != len(schema.outputs):
        raise GmblError(f'"{key}" must have a score for each output')
    return list(map(_score, entries))


def _score(entry: Any) -> Score:
    name = field(entry, "name", str)
    figures: Json = {
        key: number_or_none(entry, key) for key in NUMBER_FIGURES + CLASS_FIGURES if key in entry
    }
    for key in FIGURES_BY_CLASS:
        if shares := optional(entry, key, None, dict, NONE):
            figures[key] = {label: number_or_none(shares, label) for label in shares}
    return Score(name, **figures)


def _later(saved: Json, schema: Schema) -> Later:
    scores: Json = {
        key: _scores(saved, key, schema) for key in ("scores", "baseline", "last_value")
    }
    if None in scores.values():
        raise GmblError('"later" lacks its scores')
    return Later(whole(saved, "rows_ahead"), whole(saved, "rows"), **scores)


def _use(entry: Any) -> InputUse:
    use = InputUse(
        field(entry, "name", str), field(entry, "used", bool), number(entry, "importance")
    )
    if not 0 <= use.importance <= 1:
        raise GmblError(f'"importance" cannot be {use.importance}')
    return use


def _leader(entry: Any) -> Leader:
    return Leader(
        field(entry, "gmstring", str), number_or_none(entry, "error"), whole(entry, "rows")
    )
