"""What a search found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gmbl.model.committee import Committee
    from gmbl.model.gmstring import Gmstring
    from gmbl.search.gmstrings import Leaderboard
    from gmbl.search.scores import Score


@dataclass(frozen=True)
class InputUse:
    """`importance` is the input's share of the model's sensitivity; the shares add up to 1."""

    name: str
    used: bool
    importance: float


@dataclass(frozen=True)
class SearchReport:
    recipe: Gmstring | Committee  # the chosen model
    gmstring: Gmstring  # the best plain one
    leaderboard: Leaderboard
    inputs: list[InputUse]
    scores: list[Score]  # the chosen model's leave-one-out error
    baseline: list[Score]  # that of predicting the mean
    scored_rows: int  # fewer than all rows when the data are huge
    holdout: list[Score] | None  # on rows that did not steer; None if there are no such rows
    holdout_rows: int
    beats_mean: bool | None  # clearly, on the holdout; None without one
    interrupted: bool
    notices: list[str]
