"""The search's policy: which learners it tries, and how much work each gets.

All of it follows from the data's shape and a time limit, if there is one, so that a seed always
gives the same model.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gmbl.committee.fits.glm import GlmLearner
from gmbl.committee.fits.kernel_ridge import KernelRidgeLearner
from gmbl.committee.fits.local_tuning import LocalLearner
from gmbl.committee.fits.network import NetworkLearner
from gmbl.committee.fits.tree_growing import TreeLearner
from gmbl.committee.fits.trend import Mean, Ridge
from gmbl.committee.learner import Effort, Learner, PathLearner
from gmbl.data.bounds import Limits
from gmbl.data.dataset import Dataset
from gmbl.engine.exclusion import Exclusion, exclusion_for
from gmbl.errors import GmblError
from gmbl.family import CLASSES, NUMBER_FAMILIES, Family, Poisson, family_named
from gmbl.inspection.scores import Thresholds, check_metric

MOST_SEPARATE_OUTPUTS = 4  # up to so many numbers, each gets members of its own
RESERVED_ROWS = 2_000  # for the holdout, when only a sample is searched
TUNING_SHARE = 0.8  # of a time limit
MOST_LEARNERS = 200

_MOST_ROWS, _MOST_CELLS = 50_000, 1_500_000
# Further learners add only noise, unless there are many rows for each input.
_USUAL_LEARNERS, _MANY_ROWS, _FEW_INPUTS = 9, 4_000, 8
_MOST_MEMBERS, _MEMBER_CELLS = 8, 30_000_000
_KERNEL_RIDGE_ROWS, _REFITTED_ROWS, _REFITTED_CELLS = 2_000, 300_000, 600_000
_MOST_TERMS, _MOST_TREND_CELLS = 600, 25_000_000

_SPLINES = Ridge(splines=True, screened=True)
_PRODUCTS = Ridge(splines=True, products=True, screened=True)
_SYMMETRIC_TREES = TreeLearner(
    6, symmetric=True, ridge=2.0, input_share=0.35, row_share=0.7, noise=2.0, gaps_apart=True
)
_DEEP_TREES = TreeLearner(7, ridge=3.0, least_rows=5, input_share=0.4, row_share=0.9, noise=1.0)
_SMALL_TREES = replace(_SYMMETRIC_TREES, depth=4, rate=0.035, input_share=0.4)
_SHALLOW_TREES = replace(
    _DEEP_TREES, depth=2, rate=0.05, input_share=0.2, row_share=0.6, speedup=4.0
)
_GREEDY_TREES = TreeLearner(7, ridge=0.05, least_rows=15, noise=0.3, speedup=4.0)
_RANDOM_TREES = TreeLearner(8, least_rows=2, input_share=0.15, row_share=0.7, noise=6.0)
_FOR_NUMBERS: Sequence[Learner] = (
    LocalLearner("smooth", 32, rotated=True),
    replace(_SYMMETRIC_TREES, logarithm=True),
    LocalLearner("linear", 64, screened=False),
    LocalLearner("rough", 32, _SPLINES, screened=False),
    KernelRidgeLearner(0.5),
    KernelRidgeLearner(1.5, rotated=True, logarithm=True),
    _SMALL_TREES,
    LocalLearner("rough", 32, _PRODUCTS, screened=False, share=0.8, logarithm=True),
    _DEEP_TREES,
    LocalLearner("quadratic", 192, rotated=True),
    LocalLearner("linear", 128, _SPLINES, screened=False, rotated=True, logarithm=True),
    LocalLearner("smooth", 48, _SPLINES),
)
_FOR_CLASSES: Sequence[Learner] = (
    _GREEDY_TREES,
    GlmLearner(),
    LocalLearner("linear", 128, _SPLINES, screened=False, rotated=True),
    NetworkLearner(),
    _SMALL_TREES,
    KernelRidgeLearner(2.5),
    _RANDOM_TREES,
    KernelRidgeLearner(2.5, rotated=True, screened=True),
    _SHALLOW_TREES,
    LocalLearner("rough", 32, screened=False),
    GlmLearner(screened=True),
    _SYMMETRIC_TREES,
    _DEEP_TREES,
    LocalLearner("quadratic", 192, rotated=True),
)
PILOT = TreeLearner(depth=4, rate=0.25, least_rows=8, speedup=1.0)  # finds suspect rows
ERROR_SIZES, MOST_ERROR_INPUTS = LocalLearner("average", 64), 12  # for intervals


@dataclass(frozen=True)
class Options:
    """What the user asks of a search."""

    spec: str | None = None
    metric: str = "rmse"
    max_inputs: int | None = None
    seconds: float | None = None
    time: bool = False
    horizon: int | None = None
    seed: int = 0
    keep_outliers: bool = False
    bounds: Mapping[str, Limits] = field(default_factory=dict)
    thresholds: Thresholds = field(default_factory=dict)  # they bear only on the report
    family: str | None = None
    use: Sequence[str] = ()
    time_column: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    independent: bool = False

    def __post_init__(self) -> None:
        check_metric(self.metric)
        wholes = (
            ("max_inputs", self.max_inputs, 0),
            ("seed", self.seed, 0),
            ("horizon", self.horizon, 1),
        )
        for name, value, least in wholes:
            if value is not None and (not isinstance(value, int | np.integer) or value < least):
                raise GmblError(f"{name} must be a whole number from {least}, not {value!r}")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise GmblError(f"seconds must be a number above 0, not {self.seconds!r}")
        if self.family is not None:
            family_named(self.family, NUMBER_FAMILIES)
            if self.spec is not None:
                raise GmblError("a family is for the default search; a gmstring fits plain numbers")
        if self.spec is not None and (self.time_column or self.series):
            raise GmblError(
                "a time column and series are for the default search, not for gmstrings"
            )
        if self.independent and (self.time or self.time_column or self.series):
            raise GmblError("rows cannot be both independent and in time order; drop one option")
        if self.bounds and self.spec is not None:
            raise GmblError("bounds are for the default search; a gmstring is never limited")

    def exclusion(self, dataset: Dataset) -> Exclusion:
        return exclusion_for(dataset.groups, len(dataset), self.time, self.horizon)


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self.seconds, self._began = seconds, time.monotonic()

    @property
    def used(self) -> float:
        """The share of the time limit that has passed; 0 without one."""
        return (time.monotonic() - self._began) / (self.seconds or math.inf)

    def passed(self, share: float) -> Callable[[], bool]:
        return lambda: self.used >= share


@dataclass(frozen=True)
class Policy:
    """For one blend."""

    rows: int  # that are searched
    memory_rows: int  # that the model will serve
    inputs: int
    targets: int
    family: Family
    ordered: bool
    grouped: bool  # many rows are held out with others
    blends: int
    seconds: float | None

    def quick_learners(self) -> list[Learner]:
        """Global regressions, which take next to no time."""
        learners: list[Learner] = [Ridge(), Ridge(splines=True)]
        if self.family is not CLASSES and self.inputs <= _FEW_INPUTS:
            learners.append(Ridge(products=True, screened=True))
        return [Mean(), *filter(self._suits, learners)]

    def learners(self) -> list[Learner]:
        """In the order of what they add to those before them, as a search may be cut short."""
        learners = _FOR_CLASSES if self.family is CLASSES else _FOR_NUMBERS
        if type(self.family) is Poisson:
            learners = [GlmLearner(splines=True), GlmLearner(), *learners]
        if not self._has_trends:
            learners = [
                replace(d, trend=None) if isinstance(d, LocalLearner) else d for d in learners
            ]
        most = _USUAL_LEARNERS + (self.inputs <= _FEW_INPUTS or self.family is CLASSES)
        most = len(learners) if self.rows >= _MANY_ROWS or self.seconds else most
        return list(filter(self._suits, learners))[:most]

    def _suits(self, learner: Learner) -> bool:
        """Fits to all rows are made anew whenever a model is opened, so that must be quick."""
        if isinstance(learner, KernelRidgeLearner):
            return self.memory_rows <= _KERNEL_RIDGE_ROWS and not self.ordered
        # A network remembers its rows too well for what is built on their residuals.
        if isinstance(learner, NetworkLearner) and (self.grouped or self.ordered):
            return False
        if isinstance(learner, PathLearner):
            cells = self.memory_rows * self.targets
            return self.memory_rows <= _REFITTED_ROWS and cells <= _REFITTED_CELLS
        return isinstance(learner, LocalLearner) or self._has_trends

    def further_learners(self, random: np.random.Generator) -> Iterator[Learner]:
        """Endless variations, for a search with time to spare."""
        usual = [each for each in self.learners() if not isinstance(each, GlmLearner)]
        while usual:
            yield from (self._varied(learner, random) for learner in usual)

    def _varied(self, learner: Learner, random: np.random.Generator) -> Learner:
        def around(value: float, factor: float) -> float:
            return value * factor ** random.uniform(-1, 1)

        learner = replace(learner, logarithm=bool(random.random() < 0.3))
        if isinstance(learner, TreeLearner):
            return replace(
                learner,
                depth=int(np.clip(learner.depth + random.integers(-2, 3), 1, 8)),
                rate=learner.rate / 2,
                ridge=around(learner.ridge, 5),
                least_rows=max(round(around(learner.least_rows, 3)), 1),
                input_share=min(around(learner.input_share, 2), 1.0),
                noise=around(learner.noise, 3),
                most_trees=2 * learner.most_trees,
            )
        if isinstance(learner, KernelRidgeLearner):
            smoothness, block = float(random.choice([0.5, 1.5, 2.5])), 2 * learner.block
            return replace(learner, smoothness=smoothness, block=block)
        if isinstance(learner, NetworkLearner):
            return replace(learner, width=128, dropout=around(learner.dropout, 2))
        assert isinstance(learner, LocalLearner)
        return replace(
            learner,
            neighbors=int(learner.neighbors * random.choice([0.5, 1, 1.5, 2])),
            trend=_SPLINES if random.random() < 0.6 and self._has_trends else None,
            share=float(random.choice([1.0, 1.0, 0.8, 0.6])),
            jitter=0.5,
        )

    @property
    def _has_trends(self) -> bool:
        return self.memory_rows <= 250_000  # a trend keeps the terms of every row

    @property
    def effort(self) -> Effort:
        """Few inputs have few settings to tune, and many rows tell finer ones apart."""
        steps = min(max(10 * self.inputs - 6, 24), max(self.rows // 2, 24), 60)
        steps = max(steps, 60) if self.rows > 1_500 else steps
        if self.seconds:
            steps = round(np.clip(16 * self.seconds, 12, steps * max(1, min(self.seconds / 30, 3))))
        return Effort(
            steps=steps,
            batch=min(max(self.rows // 16, 32), 128),
            most_terms=max(min(_MOST_TERMS, _MOST_TREND_CELLS // self.memory_rows), 2),
            leading_inputs=min(max(20_000 // self.rows, 24), 128),
        )

    def folds(self, small: bool) -> int:
        """Each small fold lies within a large one."""
        if small:
            return 6 if self.rows < 1_500 else 4
        return 6 if self.rows < 150 else 3 if self.rows < 1_500 else 2

    @property
    def most_members(self) -> int:
        """Each keeps its own copy of the rows."""
        cells = self.memory_rows * (self.inputs + 1) * self.blends
        most = _MOST_MEMBERS * (2 if self.seconds else 1)
        return min(max(_MEMBER_CELLS // cells, 1), most)


def held_rows(targets: int) -> int:
    """On which members are judged and blended."""
    return min(8_000, max(200_000 // targets, 500))


def rows_to_search(inputs: int, seconds: float | None) -> int:
    """Of more rows, a search tunes on a sample."""
    rows = max(2_000, min(_MOST_ROWS, _MOST_CELLS // max(inputs, 1)))
    return min(rows, max(1_000, round(500 * seconds))) if seconds else rows


def compile_kernels() -> None:
    """All that the learners need, side by side, if this machine has not compiled them yet."""
    from gmbl.committee.fits import feature_kernels, local_kernels, tree_kernels
    from gmbl.engine.runtime.jit import compile_ahead

    # The largest of each begin side by side. The local ones share code, so one process takes both.
    local, trees = local_kernels.FIRST_CALLS, tree_kernels.FIRST_CALLS
    compile_ahead(local[0], trees[0], *local[1:], *trees[1:], *feature_kernels.FIRST_CALLS)
