"""What a kind of design is asked for, and how it declines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.errors import GmblError
from gresp.designs import MOST_RUNS
from gresp.space import DesignSpace
from gresp.space.filling import Promise, fill


@dataclass(frozen=True)
class DesignRequest:
    """`runs` is None for the kind's usual number. They will follow the `earlier` settings.

    They are to be split into `blocks` new blocks; with 0, they join the study's first block.
    With `hard` factors they lie in whole `plots`, of which None is the usual number.
    Runs that fill the space lean toward the settings with most `promise`.
    """

    space: DesignSpace
    runs: int | None
    rng: np.random.Generator
    criterion: Literal["d", "i"] = "d"
    blocks: int = 1
    earlier: Floats | None = None
    hard: Sequence[str] = ()
    plots: int | None = None
    promise: Promise | None = None

    def dealt(self, runs: int) -> Ints:
        """The new block of each run, if the runs are dealt out in turn."""
        return np.arange(runs) % max(self.blocks, 1)


class TooFewRuns(GmblError):
    def __init__(self, least: int) -> None:
        super().__init__(f"This design needs at least {least} runs.")


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise GmblError(
            f"This design would have more than the limit of {MOST_RUNS:,} runs. "
            "Use --kind fill or dsd, or --kind factorial with --runs for a fraction."
        )


def space_filling(request: DesignRequest) -> Floats:
    return fill(request.space, request.runs, request.rng, request.earlier, request.promise)
