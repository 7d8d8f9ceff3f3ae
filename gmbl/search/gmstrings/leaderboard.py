"""The best gmstrings of a search, in order."""

from dataclasses import dataclass, field
from typing import Any

from gmbl.model.gmstring import MODELS, TREE_MODES, Gmstring

PLACES = 10
NO_LOSS = 1e-12  # below this, a loss is rounding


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


def rank(loss: float, gmstring: Gmstring) -> tuple[Any, ...]:
    """Sorts by loss, and where that is equal but for rounding, by simplicity."""
    return float(f"{max(loss, NO_LOSS):.8e}"), complexity(gmstring)


def complexity(gmstring: Gmstring) -> tuple[Any, ...]:
    """Fewer inputs are simpler, then a lower polynomial, a wider kernel and full scales."""
    return (
        sum(scale is not None for scale in gmstring.scales),
        MODELS.index(gmstring.model),
        -gmstring.width,
        gmstring.neighbors,
        TREE_MODES.index(gmstring.tree),
        gmstring.time,
        [-2.0 if scale is None else 1 - scale for scale in reversed(gmstring.scales)],
    )
