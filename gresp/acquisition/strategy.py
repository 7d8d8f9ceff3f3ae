"""What every way of choosing a run offers."""

from abc import ABC, abstractmethod

from gmbl.arrays import Floats
from gresp.candidates import Candidates
from gresp.posterior import Posterior


class Strategy(ABC):
    """An acquisition function, maximized over the candidates."""

    cautious = False  # Whether it stays near earlier runs, also before there is anything to fit.

    @abstractmethod
    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        """One setting."""

    def notices(self, posterior: Posterior, chosen: Floats) -> list[str]:
        """What users must know of the runs that it chose."""
        return []
