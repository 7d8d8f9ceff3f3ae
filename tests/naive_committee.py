"""A committee's members, one query at a time, from their JSON. Imports nothing from the product."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import softmax


class Known(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def take(self, rows):
        return Known(*(each[rows] for each in self))


def curve(values, knots, slopes):
    """The integral, from the first knot, of the slopes joined by straight lines."""
    inside = np.clip(values, knots[0], knots[-1])
    integral = make_interp_spline(knots, slopes, k=1).antiderivative()
    beyond = (values - inside) * np.where(values < inside, slopes[0], slopes[-1])
    return integral(inside) - integral(knots[0]) + beyond


def coordinates(x, metric):
    columns = [
        axis["slopes"][0] * (x[:, axis["input"]] == axis["level"])
        if "level" in axis
        else curve(x[:, axis["input"]], axis["knots"], axis["slopes"])
        for axis in metric["axes"]
    ]
    return np.column_stack(columns) @ np.array(metric.get("mixing", np.eye(len(columns)))).T


def ridge_regression(terms, y, ridges, masses):
    roots = np.sqrt(masses)[:, None]
    stacked = np.vstack([terms * roots, np.diag(np.sqrt(ridges))])
    sides = np.vstack([y * roots, np.zeros((len(ridges), y.shape[1]))])
    return np.linalg.lstsq(stacked, sides, rcond=None)[0]


def trend_values(known, query, trend):
    """The trend at the rows, and at the query."""
    both, basis, ridges = np.vstack([known.x, query]), trend["basis"], trend["ridges"]
    terms, lines = [(np.ones(len(both)), 0.0)], []
    for part, ridge in zip(basis["curves"], ridges[1:], strict=False):
        values = both[:, part["input"]]
        terms += [(1.0 * (values == level), ridge) for level in part.get("levels", [])]
        if knots := part.get("knots"):
            gaps, half = np.gradient(knots), len(knots) // 2
            lines.append(4 * (values - knots[half]) / sorted(gaps)[half] / len(knots))
            if len(knots) > 2:
                terms += [(curve(values, knots, s), ridge) for s in np.diag(1 / gaps / len(knots))]
    terms += [(line, ridges[0]) for line in lines]
    if basis.get("products"):
        terms += [(a * b, ridges[-1]) for i, a in enumerate(lines) for b in lines[i:]]
    table = np.column_stack([values for values, _ in terms])
    fitted = table @ ridge_regression(table[:-1], known.y, [r for _, r in terms], known.weight)
    return fitted[:-1], fitted[-1]


def matern(r, smoothness):
    return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[smoothness] * np.exp(-r)


def local_value(known, query, fit):
    offsets = coordinates(known.x, fit["metric"]) - coordinates(query[None], fit["metric"])
    count = np.inf if fit["kind"] == "kernel ridge" else fit["neighbors"]
    near = np.argsort((offsets**2).sum(axis=1))[: min(count, len(offsets))]
    offsets, y, model = offsets[near], known.y[near], fit["model"]
    squares = (offsets**2).sum(axis=1)
    edge = 1.001 * squares[-1] + 1e-12 if len(near) == count else np.inf
    taper = (1 - squares / edge) * known.weight[near]
    if model["kind"] == "kriging":
        between = np.linalg.norm(offsets[:, None] - offsets, axis=2)
        system = np.ones((len(near) + 1, len(near) + 1))
        system[:-1, :-1] = matern(between, model["smoothness"]) + np.diag(model["noise"] / taper)
        system[-1, -1] = 0
        sides = np.append(matern(np.sqrt(squares), model["smoothness"]), 1)
        return np.linalg.solve(system, sides)[:-1] @ y
    t = squares / (1 + model["growth"] * squares[: model["rank"]][-1])
    masses = taper / (1 + t) / (1 + model["tail"] * t) ** 3
    terms = np.column_stack([offsets[:, term].prod(axis=1) for term in [[], *model["terms"]]])
    return ridge_regression(terms, y, [0, *model["ridges"]], masses)[0]


def leaf_of(row, tree, fit, categories):
    node = 0
    for level in range(fit["depth"]):
        split = tree[level] if len(tree) == fit["depth"] else tree[2**level - 1 + node]
        value, edge = row[fit["columns"][split]], fit["edges"][split]
        right = value == edge if fit["columns"][split] in categories else value > edge
        node = 2 * node + int(split >= 0 and right)
    return node


def trees_value(known, query, fit, categories=(), classes=False):
    """Without extra columns."""
    y, weight, count = known.y, known.weight[:, None], known.y.shape[1]
    base = np.log((weight * y).sum(0) + 0.1) if classes else (weight * y).sum(0) / weight.sum()
    scores = np.tile(base, (len(y) + 1, 1))
    for tree in fit["trees"]:
        leaves = np.array([leaf_of(row, tree, fit, categories) for row in [*known.x, query]])
        fitted = softmax(scores[:-1], axis=1) if classes else scores[:-1].copy()
        curvature = fitted * (1 - fitted) * count / (count - 1) if classes else np.ones(y.shape)
        for leaf in set(leaves):
            own = leaves[:-1] == leaf
            pull, stiffness = (weight * (y - fitted))[own].sum(0), (weight * curvature)[own].sum(0)
            scores[leaves == leaf] += fit["rate"] * pull / (stiffness + fit["ridge"])
    return softmax(scores[-1]) if classes else scores[-1]


def fit_value(known, query, fit):
    if fit["kind"] == "trend":
        return trend_values(known, query, fit)[1]
    at_rows, value = trend_values(known, query, fit["trend"]) if "trend" in fit else (0, 0)
    return value + local_value(known._replace(y=known.y - at_rows), query, fit)


def member_value(known, query, member):
    transform = member.get("transform", {})
    if "origins" in transform:
        z = (known.y - transform["origins"]) / transform["units"]
        value = fit_value(known._replace(y=np.sign(z) * np.log(1 + abs(z))), query, member["fit"])
        return transform["origins"] + np.sign(value) * np.expm1(abs(value)) * transform["units"]
    value = fit_value(known, query, member["fit"])
    if "sharpness" in transform:
        odds = np.exp(transform["sharpness"] * value)
        odds *= (value.clip(0, 1) + 0.02) ** transform.get("power", 0)
        return odds / odds.sum()
    return value


def predict(known, query, committee, whole=None):
    """For one blend, and a query inside the inputs' ranges. `whole` is the outputs of all rows."""
    if not len(known.x):
        return np.full(known.y.shape[1], np.nan)
    y = known.y if whole is None else whole
    bounds = y.min(0) - np.ptp(y, 0) / 2, y.max(0) + np.ptp(y, 0) / 2
    return sum(
        member.get("weight", 1) * np.clip(member_value(known, query, member), *bounds)
        for member in committee["blends"][0]["members"]
    )


def leave_out(known, committee, groups=None, ordered=False):
    rows = np.arange(len(known.x))
    groups = rows if groups is None else groups
    seen = [(groups != groups[row]) & ((rows < row) | (not ordered)) for row in rows]
    return np.array(
        [predict(known.take(s), x, committee, known.y) for x, s in zip(known.x, seen, strict=True)]
    )
