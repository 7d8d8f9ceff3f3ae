"""How surely a setting keeps the bounds on the responses.

A setting whose prediction lies right on a bound breaks it half of the time. So there are two rules:

    margin       the interval of each long-run mean lies within its bounds, also where a factor is
                 at an end of its tolerance
    reliability  one new run meets all the bounds with at least some chance

No mean of counts is ever 0, so a bound such as `defects <= 0` has only the second rule.

That chance counts the noise, the doubt about the surface, failed runs, and factors that stray
evenly within their tolerances. The responses' errors go together as those of left-out runs do
(a Gaussian copula). Given draws for the earlier responses, the next has a normal chance to pass,
and the product of those is averaged over fixed draws.

Sources: Peterson (2004) for the reliability; Genz (1992) for the integral; Schäfer and Strimmer
(2005) for shrinking correlations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.optimization.candidates import Candidates, Score
from gresp.optimization.objectives import MARGIN_FOR_ROUNDING, Assurance, ResponseBound
from gresp.space.chunks import in_chunks
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.response import CountedFit, ResponseFit

LIKELY = 0.9  # the reliability that counts as safe, unless one is demanded

_DRAWS = 32
_TINY = 1e-12
_SPARE_DEVIATIONS = 0.005  # of the reliability, for rounding
# What is asked for in place of what cannot be had. It is less than the most, to leave a choice.
_OF_THE_WIDEST_MARGIN, _BELOW_THE_MOST_RELIABLE = 0.8, 0.02  # the latter in deviations
_RELIABILITY_FIRST = 10.0
_NEARLY_ALL = 0.97


def on_the_mean(bound: ResponseBound, fit: ResponseFit, chance: float = 0.0) -> ResponseBound:
    """A side that no mean can meet is moved to the mean at which one run has this chance to."""
    if not isinstance(fit, CountedFit):
        return bound
    (least, most), trials = fit.family.bounds, fit.runs.usual_weight
    if not chance:
        room = np.inf
    elif np.isfinite(most):
        room = 1 - chance ** (1 / trials)
    else:
        room = -np.log(chance) / trials
    low = most - room if bound.low == most else bound.low
    return replace(bound, low=low, high=least + room if bound.high == least else bound.high)


@dataclass(frozen=True)
class Limits:
    """`shares` has for each bound how much of its margin is asked for."""

    surfaces: Surfaces
    bounds: Sequence[ResponseBound]
    assurance: Assurance
    shares: Floats | float = 1.0

    @property
    def likely(self) -> float:
        return self.assurance.reliability or LIKELY

    @property
    def is_known(self) -> bool:
        """Whether there are bounds, and runs enough to say how they scatter."""
        some = (fit.estimates(fit.points[:1]) for fit in self._fits)
        return bool(self.bounds) and not any(np.isnan(each).any() for each in some)

    @cached_property
    def on_means(self) -> list[ResponseBound]:
        return list(map(on_the_mean, self.bounds, self._fits))

    @property
    def of_single_runs(self) -> list[ResponseBound]:
        return [a for a, b in zip(self.bounds, self.on_means, strict=True) if a != b]

    def as_meant(self) -> "Limits":
        """With a reliability, if nothing else would keep some bound."""
        return self.demanding(self.likely) if self.of_single_runs else self

    def demanding(self, reliability: float) -> "Limits":
        return replace(self, assurance=replace(self.assurance, reliability=reliability))

    def without_tolerances(self) -> "Limits":
        return replace(self, assurance=replace(self.assurance, tolerances={}))

    def shortfall(self, settings: Floats) -> Floats:
        """0 where both rules hold, and else above 0."""
        slack, margin = self._room(settings)
        lacking = np.maximum(np.reshape(self.shares, (-1, 1, 1)) * margin - slack, 0)
        return lacking.sum(axis=(0, 1)) + self._unreliability(settings)

    def keeps_margins(self, settings: Floats) -> Bools:
        """(bounds, settings), but for what rounding a setting takes away."""
        slack, margin = self._room(settings)
        return (slack + MARGIN_FOR_ROUNDING - _NEARLY_ALL * margin).min(axis=1) >= 0

    def reliability(self, settings: Floats) -> Floats:
        return in_chunks(self._reliability, settings, _DRAWS * len(self.bounds))

    def attainable(
        self, barred: Score, candidates: Candidates, starts: Floats
    ) -> tuple["Limits", Floats]:
        """These limits, eased as far as no setting keeps them; and a setting that keeps those.

        `barred` is above 0 for the settings that other rules forbid.
        """

        def safety(settings: Floats) -> Floats:
            slack, margin = self._room(settings)
            lacking = 1 - _covered(slack, margin).clip(0, 1)
            unsure = lacking.sum(axis=0) + _RELIABILITY_FIRST * self._unreliability(settings)
            broken = barred(settings) + np.maximum(-slack, 0).sum(axis=(0, 1))
            return np.where(broken > 0, -1 - broken, -unsure / (1 + unsure))

        known = np.vstack([starts, candidates.pool])
        if len(keeping := np.flatnonzero(safety(known) == 0)):
            return self, known[keeping[:1]]
        safest = candidates.maximize(safety, starts, thorough=True)[None]
        covered = _covered(*self._room(safest))[:, 0]
        if covered.min() < 0:  # Not even the predictions keep the bounds.
            return replace(self.demanding(0), shares=0.0), safest
        eased = replace(self, shares=np.where(covered < 1, _OF_THE_WIDEST_MARGIN * covered, 1))
        if self._unreliability(safest)[0]:
            from scipy.special import ndtr

            most = _deviations(self.reliability(safest))[0]
            eased = eased.demanding(float(ndtr(most - _BELOW_THE_MOST_RELIABLE)))
        return eased, safest

    def _unreliability(self, settings: Floats) -> Floats:
        if not (least := self.assurance.reliability):
            return np.zeros(len(settings))
        wanted = _deviations(least) + _SPARE_DEVIATIONS
        return np.maximum(wanted - _deviations(self.reliability(settings)), 0)

    def _room(self, settings: Floats) -> tuple[Floats, Floats]:
        """Each (bounds, low and high, settings), in ranges of the response: how far the prediction
        is inside the bound, and how far it ought to be. A side without a bound has room for ever.
        """
        strays = np.eye(settings.shape[1])[self._straying]
        moved = self._strayed(settings, np.vstack([np.zeros(settings.shape[1]), strays, -strays]))
        points, outward = self.surfaces.points(moved), np.array([[-1.0], [1.0]])
        slack, margin = np.empty((2, len(self.bounds), 2, len(settings)))
        for place, (bound, fit) in enumerate(zip(self.on_means, self._fits, strict=True)):
            mean, *ends = fit.long_run(points, self.assurance.confidence).reshape(
                3, -1, len(settings)
            )
            ends = outward[:, None] * np.array(ends)
            # The factors' worst cases add up.
            changes = (ends[:, 1:] - ends[:, :1]).reshape(2, 2, len(strays), len(settings))
            furthest = ends[:, 0] + changes.max(axis=1, initial=0).sum(axis=1)
            limits = np.array([[-bound.low], [bound.high]])
            limits[[bound.low <= fit.possible.low, bound.high >= fit.possible.high]] = np.inf
            span = np.ptp(fit.values) or np.abs(fit.values).max() or 1.0
            slack[place] = (limits - outward * mean[0]) / span - MARGIN_FOR_ROUNDING
            margin[place] = (furthest - outward * mean[0]) / span
        return slack, margin

    def _reliability(self, settings: Floats) -> Floats:
        from scipy.special import ndtr

        draws, columns = self._draws, settings.shape[1]
        strays = 2 * draws[:, :columns] - 1 if self._straying else np.zeros((1, columns))
        points = self.surfaces.points(self._strayed(settings, strays))
        chance = np.exp(self.surfaces.success.log_chance(points)).reshape(len(strays), -1)
        errors = np.zeros((_DRAWS, len(settings), len(self.bounds)))
        for place, (bound, fit) in enumerate(zip(self.bounds, self._fits, strict=True)):
            ends = _deviations(fit.chances(points, bound.low, bound.high))
            root = self._root_of_correlations[place]
            low, high = ndtr((ends.reshape(2, len(strays), -1) - errors @ root) / root[place])
            chance = chance * (high - low)
            errors[..., place] = _deviations(low + draws[:, [columns + place]] * (high - low))
        return chance.mean(axis=0)

    def _strayed(self, settings: Floats, strays: Floats) -> Floats:
        """All the settings for each row of `strays`, which is in tolerances."""
        space = self.surfaces.space
        if not self._straying:
            return settings
        amounts, shares = np.array(
            [self.assurance.tolerances.get(name, (0, 0)) for name in space.names]
        ).T
        moved = settings + strays[:, None] * (amounts + shares * np.abs(settings))
        moved = np.where([f.log for f in space.factors], np.maximum(moved, settings / 100), moved)
        moved = moved.reshape(-1, settings.shape[1])
        return space.polytope.onto_equalities(moved) if space.polytope.equal.any() else moved

    @property
    def _straying(self) -> list[int]:
        return list(map(self.surfaces.space.names.index, self.assurance.tolerances))

    @property
    def _fits(self) -> list[ResponseFit]:
        return [self.surfaces.responses[bound.response] for bound in self.bounds]

    @cached_property
    def _draws(self) -> Floats:
        """A Latin hypercube of mirrored pairs, with a column for each factor and each bound."""
        rng, shares = np.random.default_rng(0), (np.arange(_DRAWS // 2) + 0.5) / _DRAWS
        size = len(self.surfaces.space.factors) + len(self.bounds)
        half = rng.permuted(np.tile(shares, (size, 1)), axis=1).T
        half = np.where(rng.random(half.shape) < 0.5, half, 1 - half)
        return np.vstack([half, 1 - half])

    @cached_property
    def _root_of_correlations(self) -> Floats:
        runs = self.surfaces.trusted
        misses = np.zeros((len(self.bounds), len(runs)))
        for own, bound, fit in zip(misses, self.bounds, self._fits, strict=True):
            checked = fit.surface.checked_rows
            errors = fit.values[checked] - fit.back(fit.surface.left_out)
            errors = np.nan_to_num(errors / np.maximum(fit.noise(fit.points[checked]), _TINY))
            rows = np.flatnonzero(runs.having([bound.response]))[checked]
            own[rows] = errors / (np.linalg.norm(errors) or 1)
        same = np.eye(len(misses))
        between = misses @ misses.T * (1 - same)
        doubt = ((1 - between**2) ** 2 * (1 - same)).sum() / max(misses.any(axis=0).sum(), 1)
        kept = np.clip(1 - doubt / ((between**2).sum() or 1), 0, 0.999)
        return np.linalg.cholesky(same + kept * between)


def _covered(slack: Floats, margin: Floats) -> Floats:
    """(bounds, settings): how much of each margin is kept. It is below 0 beyond the bound."""
    return (slack / np.maximum(margin, _TINY)).min(axis=1)


def _deviations(chance: Floats | float) -> Floats:
    from scipy.special import ndtri

    return ndtri(np.clip(chance, _TINY, 1 - _TINY))
