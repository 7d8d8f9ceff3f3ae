"""The best gmstrings of a search, in order."""

from dataclasses import dataclass, field
from typing import Any

from gmbl.model.gmstring import Gmstring

PLACES = 10


@dataclass(frozen=True)
class Entry:
    gmstring: Gmstring
    loss: float  # the mean of `row_losses`
    error: float  # the same for people to read; see `Leaderboard.measure`
    rows: int  # how many were scored

    def to_json(self) -> dict[str, Any]:
        return {"gmstring": str(self.gmstring), "error": self.error, "rows": self.rows}


@dataclass
class Leaderboard:
    """`entries` are the best first, and were all scored on the same rows."""

    entries: list[Entry] = field(default_factory=list)
    measure: str = "rmse"  # or mae, in the output's units; or "relative ..." to its spread
    tried: int = 0  # different gmstrings that were raced
    work: int = 0  # leave-one-out predictions that were made
    notices: list[str] = field(default_factory=list)

    @property
    def best(self) -> Entry:
        return self.entries[0]
