"""What a run costs by --cost: a formula of the factors, and of other columns of the candidates."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import format_number
from gmbl.errors import GmblError
from gresp.runs.attachments import CandidateList
from gresp.space import DesignSpace, Factor
from gresp.spec.constraints import OtherLevels
from gresp.spec.formula import parse_cost

_CHECKED = 500  # settings, if they are too many to check them all


class RunCost:
    """A function of feasible settings. Raises `GmblError` if one has no cost, or a negative one."""

    def __init__(
        self, text: str, space: DesignSpace, listing: CandidateList | None, levels: OtherLevels
    ) -> None:
        self._text, self._space = text, space
        listed = {
            column.name: column
            for column in (listing.table.columns if listing else ())
            if column.name.casefold() not in map(str.casefold, space.names)
        }
        self._formula, used = parse_cost(text, [*space.factors, *map(Factor, listed)], levels)
        prices = [column for name, column in listed.items() if name in used]
        self._prices = {column.name: column.numbers(as_dates=False) for column in prices}
        for column in prices:
            column.refuse(np.isnan(self._prices[column.name]), "is no cost. Give each row one.")
        if listing and prices:
            self._rows = listing.rows_of(space)
        every = space.every
        self(space.sample(_CHECKED, np.random.default_rng(0)) if every is None else every)

    def __call__(self, settings: Floats) -> Floats:
        space = self._space
        used = np.where(space.applies(settings), settings, np.nan)
        columns = dict(zip(space.names, used.T, strict=True))
        if self._prices:
            rows = self._rows[space.nearest_candidates(settings)]
            columns |= {name: prices[rows] for name, prices in self._prices.items()}
        with np.errstate(all="ignore"):
            costs = self._formula(columns) + np.zeros(len(settings))
        for cost in costs[~(np.isfinite(costs) & (costs >= 0))][:1]:
            what = format_number(cost) if cost < 0 else "no number"
            raise GmblError(
                f"--cost {self._text!r}: that is {what} for a setting that the study allows. A "
                "cost must be 0 or more."
            )
        return costs
