"""A design as the rows to add to a runs table."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from gmbl.data.text import listed
from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gresp.acquisition.promise import promise_of
from gresp.analysis.plots import new_plots
from gresp.designs import KINDS, MOST_PLOTS, MOST_RUNS, plan
from gresp.designs.request import DesignRequest
from gresp.designs.split_plot import split_plot
from gresp.runs.columns import UNLABELLED
from gresp.runs.problem import Cells, Problem
from gresp.spec.arguments import Clash, require_count


class Wishes(NamedTuple):
    """The arguments of `Study.design`. What is None is left to gresp."""

    kind: str | None
    runs: int | None
    criterion: Literal["d", "i"] | None
    blocks: int | None
    augment: int | None
    decimal_comma: bool
    plots: int | None

    def check(self) -> None:
        if self.kind not in (None, *KINDS):
            raise GmblError(
                f"There is no design of the kind {self.kind}. Use {listed(list(KINDS))}."
            )
        if self.criterion not in (None, "d", "i"):
            raise GmblError(f"There is no criterion {self.criterion}. Use d or i.")
        for name in ("runs", "blocks", "augment"):
            if (number := getattr(self, name)) is not None:
                require_count(f"--{name}", number, MOST_RUNS)
        if self.plots is not None:
            require_count("--plots", self.plots, MOST_PLOTS)
        if self.criterion and self.kind not in (None, "optimal"):
            raise Clash("--criterion is for --kind optimal.")
        if self.augment and (
            self.runs or self.decimal_comma or self.kind not in (None, "optimal", "fill")
        ):
            raise Clash(
                "--augment takes no --runs, no --decimal-comma, and no --kind but optimal or fill."
            )


class PlannedRows(NamedTuple):
    rows: list[Cells]
    request: DesignRequest
    mirrored: int  # how many of them fold the earlier design over


def planned_rows(problem: Problem, wishes: Wishes, seed: int) -> PlannedRows:
    kind, runs, criterion, blocks, augment, _, plots = wishes
    if plots and not problem.hard:
        raise GmblError("--plots needs a factor that is set once for each. Name it with --hard.")
    if blocks and not problem.spec.block:
        raise GmblError("--blocks needs a column for the blocks. Name one, as in --block day.")
    rng = np.random.default_rng(seed % 2**64)
    request = DesignRequest(problem.space, augment or runs, rng, criterion or "d", blocks or 1)
    if augment:
        earlier = problem.experiments.settings[~problem.experiments.failed]
        request = replace(request, earlier=earlier, blocks=blocks or int(_starts_a_block(problem)))
    elif kind in (None, "fill") and not (criterion or problem.hard):
        with one_blas_thread():
            promise = promise_of(problem.space, problem.goals, problem.experiments)
        request = replace(request, promise=promise)
    if problem.hard:
        request = replace(request, hard=problem.hard, plots=plots)
        found = split_plot(kind or ("optimal" if criterion else None), request)
    elif augment and not kind:
        found = plan.augment(request)
    else:
        found = plan.design(kind or ("optimal" if criterion else "fill"), request)

    rows = list(map(problem.cells, found.settings))
    if found.plots is not None:
        labels = new_plots(problem, found.plots.max() + 1)
        rows = [row | labels[plot] for row, plot in zip(rows, found.plots, strict=True)]
    if blocks or (augment and request.blocks):  # They are numbered on from the highest in use.
        block = problem.space.factors[-1]
        used = block.levels if augment else ()
        first = 1 + max((int(level) for level in used if level.isdecimal()), default=len(used))
        for row, number in zip(rows, found.blocks, strict=True):
            row[block.name] = str(first + number)
    return PlannedRows(rows, request, found.mirrored)


def _starts_a_block(problem: Problem) -> bool:
    """Further runs do, unless the study labels them or no run has a label."""
    block = problem.spec.block
    return bool(block and not block.level and problem.space.factors[-1].levels != (UNLABELLED,))
