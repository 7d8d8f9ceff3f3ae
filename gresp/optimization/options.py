"""How a study fits its surfaces, and searches them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gmbl.errors import GmblError
from gresp.space import DesignSpace
from gresp.surfaces import SURFACES
from gresp.surfaces.experiments import Experiments

if TYPE_CHECKING:
    from gresp.surfaces.fitted import Surfaces


@dataclass(frozen=True)
class SearchSettings:
    """KernelML's settings. None leaves the choice to gresp."""

    realizations: int | None = None
    cycles: int | None = None
    simulations: int | None = None
    update_volume: int | None = None
    volatility: float | None = None
    sampler: str | None = None


@dataclass(frozen=True)
class StudyOptions:
    """A `gmstring` has one scale for each factor of the space, and implies the local surface."""

    seed: int = 0
    gmstring: str | None = None
    surface: str = "auto"
    search: SearchSettings = SearchSettings()
    keep_outliers: bool = False

    def __post_init__(self) -> None:
        if self.surface not in SURFACES:
            raise GmblError(f"There is no surface {self.surface}. Use {', '.join(SURFACES)}.")
        if self.gmstring and self.surface == "kriging":
            raise GmblError("A gmstring describes a local surface. Drop it, or drop kriging.")

    @property
    def keeps_outliers(self) -> bool:
        """A gmstring is to give what it gives in gmbl, which is from every run."""
        return self.keep_outliers or bool(self.gmstring)

    def fit(self, space: DesignSpace, experiments: Experiments) -> "Surfaces":
        from gresp.surfaces.fitted import Surfaces  # A design has options too, and fits nothing.

        return Surfaces(space, experiments, self.surface, self.gmstring, self.keeps_outliers)

    def generator(self, experiments: Experiments) -> np.random.Generator:
        """Each round of a study gets other random numbers from the same seed."""
        return np.random.default_rng([self.seed % 2**64, len(experiments)])
