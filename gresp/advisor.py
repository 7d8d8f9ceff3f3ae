"""From runs to advice: numbers in, numbers out."""

from gresp.experiments import Experiments
from gresp.strategies.optimum import Estimate, Optimum, optimize, progress
from gresp.strategies.proposals import STRATEGIES, Suggestions, suggest
from gresp.strategies.searcher import Effort, SearchSettings
from gresp.strategies.situation import Options
from gresp.surfaces.choice import SURFACES

__all__ = [
    "STRATEGIES",
    "SURFACES",
    "Effort",
    "Estimate",
    "Experiments",
    "Optimum",
    "Options",
    "SearchSettings",
    "Suggestions",
    "optimize",
    "progress",
    "suggest",
]
