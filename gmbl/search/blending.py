"""Weights for a blend's members, from their predictions of rows that did not tune them (stacking;
Breiman, 1996).

Numbers get the non-negative weights of least loss. Classes get the logarithmic pool of least log
loss. Members differ by luck as much as by merit, so a prior pulls the weights toward each other.
"""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.blend import GeometricPool, LogPool, MedianPool, Pool, log_votes
from gmbl.committee.fits.local_tuning import BENDS
from gmbl.committee.learner import Sample
from gmbl.committee.parts import rounded
from gmbl.committee.transforms import Logarithm, Softmax
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import NORMAL, LogNormal, softmax

_LEAST_WEIGHT = 0.03
_EVENNESS = 150.0  # the pull, in rows
_FAR_BEHIND = 3.0  # times the least loss; past that, the pull holds a member near 0 instead
# Prior precisions in a logarithmic pool: of the differences between members' powers, of their sum
# from 1, and of each class's offset.
_EVEN_POWERS, _POWER, _OFFSETS = 50.0, 1.0, 2.0
_MERIT = 1.5  # roots of the least log loss, by which a member must trail to lose a factor of e
_FEW_EVENTS = 40  # rows outside the commonest class
_CLEAR_EVIDENCE = 4.0  # in log likelihood


def pooled(votes: Floats, sample: Sample, plain: Bools, most: int) -> tuple[Floats, Pool]:
    """Weights and their pool, for votes (members, rows, columns) on the rows of `sample`."""
    if sample.classes:
        return log_pool(votes, sample.y, sample.weight, plain, most)
    bend = BENDS[sample.metric] if sample.family.of_link is NORMAL else np.inf
    weights = mean_weights(standard_errors(votes, sample), bend, most)
    if isinstance(sample.family, LogNormal):
        pool = GeometricPool(float(sample.least_mean.min()))
        ratios = (sample.y / pool.combine(votes, weights)).mean(axis=1)
        factor = (
            np.median(ratios) if sample.metric == "mae" else np.average(ratios, 0, sample.weight)
        )
        return weights, replace(pool, factor=rounded([float(factor)])[0])
    if sample.metric != "mae":
        return weights, Pool()
    misses = sample.y - Pool().combine(votes, weights)
    return weights, MedianPool(rounded(np.median(misses, axis=0)))


def standard_errors(votes: Floats, sample: Sample) -> Floats:
    """The votes' errors, in units of the noise that the family expects at each row."""
    family, roots = sample.family, np.sqrt(sample.weight[:, None])
    if family is NORMAL:
        return (votes - sample.y) / sample.scale * roots
    if family.of_link is NORMAL:
        return (family.link(np.maximum(votes, sample.least_mean)) - family.link(sample.y)) * roots
    means = np.maximum(votes.mean(axis=0), sample.y.mean(axis=0) / 10) + sample.least_mean
    return (votes - sample.y) / np.sqrt(family.variance(means)) * roots


def mean_weights(errors: Floats, bend: float, most: int) -> Floats:
    """At most `most` weights above 0 that add up to 1, for errors (members, rows, outputs)."""
    rows, flat = errors.shape[1], errors.reshape(len(errors), -1)
    if not flat.size:
        return _simplex_minimum(np.eye(len(errors)), most)
    flat = flat / max(np.abs(flat).max(), 1e-300)
    emphasis, pull = np.ones(flat.shape[1]), _EVENNESS / rows
    for _ in range(1 if bend == np.inf else 4 if bend < 1 else 2):
        products = (flat * emphasis) @ flat.T
        losses = products.diagonal()
        behind = np.minimum(losses / max(losses.min(), 1e-100), 10.0)
        evenness = pull * losses.min() * (1 + (behind / _FAR_BEHIND) ** 4) + 1e-14 * losses
        weights = _simplex_minimum(
            products + np.diag(evenness + 1e-60 * products.max() + 1e-200), most
        )
        # Reweighted squares give the same robust loss that the members were tuned by.
        sizes = np.sqrt(weights @ flat**2)
        emphasis = 1 / np.hypot(sizes, min(bend, 1e9) * np.sqrt(np.mean(sizes**2)) + 1e-150)
    return weights


def log_pool(
    votes: Floats, y: Floats, weight: Floats, plain: Bools, most: int
) -> tuple[Floats, LogPool]:
    """At most `most` weights above 0 that add up to 1, for votes (members, rows, classes).

    The prior is on all members that do about as well as the best. A rare class's few rows could
    favor one by luck, so there it is firmly on the `plain` ones, unless the rows clearly object.
    """
    losses = -np.einsum("mrk,rk,r->m", log_votes(votes), y, weight)
    merits = np.exp((losses.min() - losses) / (_MERIT * np.sqrt(losses.min()) + 1e-9))
    loose = _log_pool(votes, y, weight, merits, most, _EVEN_POWERS)
    rarity = _FEW_EVENTS / (weight.sum() - (weight @ y).max() + 1)
    if rarity <= 1:
        return loose
    firm = _log_pool(votes, y, weight, plain.astype(float), most, _EVEN_POWERS * rarity**2)
    by_loose, by_firm = (
        weight @ np.log((pool.combine(votes, weights) * y).sum(axis=1))
        for weights, pool in (loose, firm)
    )
    return loose if by_loose > by_firm + _CLEAR_EVIDENCE else firm


def _log_pool(
    votes: Floats, y: Floats, weight: Floats, prior: Floats, most: int, evenness: float
) -> tuple[Floats, LogPool]:
    features, kept = log_votes(votes), np.arange(len(votes))
    while True:
        count = len(kept)
        precision = evenness * (np.eye(count) - 1 / count) + _POWER
        powers, offsets = _likeliest(
            features[kept],
            y,
            weight,
            precision,
            (prior[kept] + 1e-6) / (prior[kept] + 1e-6).sum(),
            _OFFSETS,
        )
        shares = (powers + 1e-12) / (powers + 1e-12).sum()
        if count <= most and shares.min() >= _LEAST_WEIGHT:
            break
        kept = kept[(shares > _LEAST_WEIGHT / 3) & (np.arange(count) != shares.argmin())]
    weights = np.zeros(len(votes))
    weights[kept] = shares
    return weights, LogPool(rounded([powers.sum()])[0], rounded(offsets))


def calibrating(fitted: Floats, y: Floats, weight: Floats) -> Softmax:
    """The transform under which one member's fitted 0/1 columns are likeliest."""
    answered = ~np.isnan(fitted).any(axis=1)
    features, precision = np.array(Softmax.features(fitted[answered])), np.diag([0.02, 0.2])
    start = np.array([2.0, 0.5])
    return Softmax(
        *rounded(_likeliest(features, y[answered], weight[answered], precision, start)[0])
    )


def smearing(transform: Logarithm, fitted: Floats, y: Floats, weight: Floats) -> Logarithm:
    """The transform under which a member's predictions add up to the rows' total (Duan, 1983).

    The way back from a log scale would give medians, which are too low.
    """
    answered = ~np.isnan(fitted).any(axis=1)
    logs, y, weight = transform.forward(fitted[answered]), y[answered], weight[answered]
    for _ in range(5 if len(y) else 0):
        lacking = (weight @ (y - transform.inverse(logs)) / transform.units).sum()
        slope = (
            weight @ transform.inverse_gradient(logs + transform.shift) / transform.units
        ).sum()
        transform = replace(
            transform, shift=transform.shift + float(np.clip(lacking / slope, -1, 1))
        )
    return replace(transform, shift=rounded([transform.shift])[0])


def _likeliest(
    features: Floats,
    y: Floats,
    weight: Floats,
    precision: Floats,
    prior: Floats,
    offsets: float = 0,
) -> tuple[Floats, Floats]:
    """Factors of 0 or more for the features of a softmax, and an offset for each class if those
    have a prior precision. The factors have a normal prior."""
    from scipy.optimize import minimize

    count, flat = len(features), features.reshape(len(features), -1)

    def loss(settings: Floats) -> tuple[float, Floats]:
        checkpoint()
        factors, shifts = settings[:count], settings[count:]
        chances = softmax((factors @ flat).reshape(y.shape) + (shifts if offsets else 0))
        excess, pull = (chances - y) * weight[:, None], precision @ (factors - prior)
        value = -weight @ np.log(np.einsum("rk,rk->r", chances, y) + 1e-300)
        value += (pull @ (factors - prior) + offsets * shifts @ shifts) / 2
        d_shifts = excess.sum(axis=0) + offsets * shifts if offsets else shifts
        return value, np.append(flat @ excess.ravel() + pull, d_shifts)

    start = np.append(prior, np.zeros(y.shape[1] if offsets else 0))
    bounds = [(0, 1e3)] * count + [(None, None)] * (len(start) - count)
    options = {"ftol": 1e-7, "maxiter": 60}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return found[:count], found[count:]


def _simplex_minimum(matrix: Floats, most: int) -> Floats:
    """The least w'Mw over few enough weights, none of them tiny."""
    allowed = np.ones(len(matrix), dtype=bool)
    while True:
        weights = np.zeros(len(matrix))
        weights[allowed] = _nonnegative(matrix[np.ix_(allowed, allowed)])
        weights /= weights.sum()
        allowed = weights > 0
        least = np.flatnonzero(allowed)[::-1][weights[allowed][::-1].argmin()]
        if allowed.sum() <= most and weights[least] >= _LEAST_WEIGHT:
            return weights
        allowed[least] = False


def _nonnegative(matrix: Floats) -> Floats:
    """Lawson and Hanson's active set for the least w'Mw / 2 - sum(w), a multiple of the answer."""
    matrix = matrix / matrix.diagonal().min()
    weights, free = np.zeros(len(matrix)), np.zeros(len(matrix), dtype=bool)
    for _ in range(3 * len(matrix)):
        gain = np.where(free, 0.0, (1 - matrix @ weights) / np.sqrt(matrix.diagonal()))
        if gain.max() <= 1e-10:
            break
        free[gain.argmax()] = True
        while True:
            wanted = np.zeros(len(matrix))
            wanted[free] = np.linalg.solve(matrix[np.ix_(free, free)], np.ones(free.sum()))
            if not len(negative := np.flatnonzero(wanted < 0)):
                break
            room = weights[negative] / (weights[negative] - wanted[negative])
            weights += room.min() * (wanted - weights)
            free[negative[room.argmin()]] = False
        weights = wanted
    return weights
