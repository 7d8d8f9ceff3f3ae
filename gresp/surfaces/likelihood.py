"""The most probable parameters of a kernel, given the runs. They maximize

    evidence = -(y' K⁻¹ y + log |K|) / 2 + log prior,    K = kernel(runs, runs)

Newton steps with the average information matrix for the Hessian take about ten factorizations, and
need nothing but numpy.

Sources: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapter 5; Gilmour,
Thompson and Cullis (1995) for the average information.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.surfaces.embedding import Embedded
from gresp.surfaces.kernels import KernelTerm, Pairs, Parameter, Values

Start = Mapping[str, Floats | float]  # by name. Any other parameter starts at its prior's centre.

_STEPS = 25
_LONGEST_STEP = 1.5
_SMALL_GAIN = 0.03


class Estimated(NamedTuple):
    values: Values
    evidence: float  # The log of likelihood times prior, up to a constant.


class Likelihood(Protocol):
    runs: Embedded

    def climb(self, starts: Sequence[Start], held: Collection[str] = ()) -> Estimated: ...


class MarginalLikelihood:
    """Of the results `y` at the `runs`. The kernel includes their noise."""

    def __init__(self, kernel: KernelTerm, runs: Embedded, y: Floats) -> None:
        self._kernel, self.runs, self._y = kernel, runs, y
        self._fixed: dict[Any, Any] = {}
        # The search has all parameters end to end in one vector.
        size = sum(len(parameter.centre) for parameter in kernel.parameters)
        self._centre, self._lowest, self._highest = np.empty((3, size))
        self._places, covariance, end = dict[str, slice](), np.zeros((size, size)), 0
        for parameter in kernel.parameters:
            place = self._places[parameter.name] = slice(end, end := end + len(parameter.centre))
            self._centre[place], covariance[place, place] = parameter.centre, parameter.covariance
            self._lowest[place], self._highest[place] = parameter.lowest, parameter.highest
        self._precision = np.linalg.inv(covariance)

    def climb(self, starts: Sequence[Start], held: Collection[str] = ()) -> Estimated:
        """From the best of the starts. The parameters `held` stay there, and cost no evidence."""
        varied = self._varied(held)
        tried = [(at, *self._evaluate(at, held, varied)) for at in map(self._vector, starts)]
        vector, evidence, newton_step = max(tried, key=lambda entry: entry[1])
        for _ in range(_STEPS):
            step, before = newton_step(), evidence
            step *= min(1, _LONGEST_STEP / (np.abs(step).max() + 1e-300))
            for share in (1, 0.3, 0.1):
                trial = np.minimum(np.maximum(vector + share * step, self._lowest), self._highest)
                found, next_step = self._evaluate(trial, held, varied)
                if found > evidence:
                    vector, evidence, newton_step = trial, found, next_step
                    break
            if evidence - before < _SMALL_GAIN:
                break
        return Estimated(self._named(vector), evidence)

    def at(self, values: Values, held: Collection[str] = ()) -> float:
        return self._evaluate(self._vector(values), held, self._varied(held))[0]

    def _varied(self, held: Collection[str]) -> Bools:
        varied = np.ones(len(self._centre), bool)
        for name in held:
            varied[self._places[name]] = False
        return varied

    def _vector(self, start: Start) -> Floats:
        vector = self._centre.copy()
        for name, value in start.items():
            vector[self._places[name]] = value
        return vector

    def _named(self, vector: Floats) -> Values:
        return {name: vector[place] for name, place in self._places.items()}

    def _evaluate(
        self, vector: Floats, held: Collection[str], varied: Bools
    ) -> tuple[float, Callable[[], Floats]]:
        """The evidence here, and how to work out the next step should this point be kept."""
        pairs = Pairs(self.runs, self.runs, self._named(vector), self._fixed)
        covariance, slopes = self._kernel.evaluate(pairs)
        whiten, away = whitening(covariance), vector - self._centre
        white, pull = whiten @ self._y, self._precision @ away * varied
        evidence = np.log(whiten.diagonal()).sum() - (white @ white + away @ pull) / 2

        def newton_step() -> Floats:
            inverse, alpha = whiten.T @ whiten, whiten.T @ white
            totals: dict[Parameter, Floats] = {}
            for parameter, slope in slopes():
                if parameter.name not in held:
                    totals[parameter] = totals[parameter] + slope if parameter in totals else slope
            moved, traces = np.zeros((len(alpha), len(vector))), np.zeros(len(vector))
            for parameter, slope in totals.items():
                place = self._places[parameter.name]
                moved[:, place], traces[place] = parameter.effects(slope, pairs, alpha, inverse)
            gradient = (alpha @ moved - traces) / 2 - pull
            information = moved.T @ inverse @ moved / 2 + self._precision
            free = varied & np.where(gradient > 0, vector < self._highest, vector > self._lowest)
            step = np.zeros(len(vector))
            step[free] = np.linalg.solve(information[free][:, free], gradient[free])
            return step

        return float(evidence), newton_step


def whitening(covariance: Floats) -> Floats:
    """W with W' W = K⁻¹. A little on the diagonal keeps rounding from making K indefinite."""
    steadied = covariance.copy()
    steadied.flat[:: len(steadied) + 1] += 1e-11 * covariance.diagonal()
    return np.linalg.inv(np.linalg.cholesky(steadied))
