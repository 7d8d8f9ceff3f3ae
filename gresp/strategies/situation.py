"""From a study and its runs to an outlook."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.space import Space
from gresp.strategies.merit import Merit
from gresp.strategies.outlook import Outlook
from gresp.strategies.searcher import Searcher, SearchSettings
from gresp.surfaces.choice import SURFACES
from gresp.surfaces.fitted import Fitted


@dataclass(frozen=True)
class Options:
    """A `gmstring` has one scale for each factor of the space, and implies the local surface."""

    seed: int = 0
    gmstring: str | None = None
    surface: str = "auto"
    search: SearchSettings = SearchSettings()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        if self.surface not in SURFACES:
            raise GmblError(f"There is no surface {self.surface}. Use {', '.join(SURFACES)}.")
        if self.gmstring and self.surface == "kriging":
            raise GmblError("A gmstring describes a local surface. Drop it, or drop kriging.")

    def generator(self, experiments: Experiments) -> np.random.Generator:
        """Each round of a study gets other random numbers from the same seed."""
        return np.random.default_rng([self.seed % 2**64, len(experiments)])


def survey(
    space: Space, merit: Merit, experiments: Experiments, names: Iterable[str], options: Options
) -> Outlook:
    """Fit the named responses."""
    fitted = Fitted(space, experiments, names, options.surface, options.gmstring)
    finished = experiments.settings[experiments.having(merit.names[:1])]
    template = fixed_factors(space, finished, measured_only=True)
    searcher = Searcher(space, template, options.search, options.generator(experiments))
    runs, found = space.repair(finished)
    runs = searcher.complete(runs[found]) if found.any() else searcher.pool
    return Outlook(fitted, merit, searcher, runs, pending=runs[:0])


def fixed_factors(space: Space, runs: Floats, measured_only: bool = False) -> Floats:
    """A setting with held factors at their values, and each block the chosen or else the latest.

    Nothing is known of a block without runs, so with `measured_only` the latest stands in for it.
    """
    template = np.array([factor.low for factor in space.factors], float)
    for column, factor in enumerate(space.factors):
        unknown = measured_only and factor.low not in runs[:, column]
        if factor.block and len(runs) and (unknown or not factor.choices):
            template[column] = runs[-1, column]
    return template
