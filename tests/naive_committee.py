"""A tuned committee, one query at a time, from its JSON. Imports nothing from the product."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import softmax


def curve(values, knots, slopes):
    """The integral, from the first knot, of the slopes joined by straight lines."""
    inside = np.clip(values, knots[0], knots[-1])
    integral = make_interp_spline(knots, slopes, k=1).antiderivative()
    beyond = (values - inside) * np.where(values < inside, slopes[0], slopes[-1])
    return integral(inside) - integral(knots[0]) + beyond


def coordinates(x, local):
    columns = [
        curve(x[:, axis["input"]], axis["knots"], axis["slopes"])
        if axis["level"] is None
        else axis["slopes"][0] * (x[:, axis["input"]] == axis["level"])
        for axis in local["axes"]
    ]
    return np.column_stack(columns) @ np.array(local["mixing"] or np.eye(len(columns))).T


def ridge_regression(terms, y, ridges, masses=1.0):
    roots = np.sqrt(masses * np.ones(len(y)))[:, None]
    stacked = np.vstack([terms * roots, np.diag(np.sqrt(ridges))])
    sides = np.vstack([y * roots, np.zeros((len(ridges), y.shape[1]))])
    return np.linalg.lstsq(stacked, sides, rcond=None)[0]


def trend_values(x, y, query, trend):
    """The trend at the rows, and at the query."""
    both = np.vstack([x, query])
    terms, lines = [(np.ones(len(both)), 0.0)], []
    for part, ridge in zip(trend["curves"], trend["ridges"][1:], strict=False):
        values, knots = both[:, part["input"]], part["knots"]
        terms += [(1.0 * (values == level), ridge) for level in part["levels"]]
        if knots:
            gaps, half = np.gradient(knots), len(knots) // 2
            lines.append(4 * (values - knots[half]) / sorted(gaps)[half] / len(knots))
            if len(knots) > 2:
                terms += [(curve(values, knots, s), ridge) for s in np.diag(1 / gaps / len(knots))]
    terms += [(line, trend["ridges"][0]) for line in lines]
    if trend["products"]:
        terms += [(a * b, trend["ridges"][-1]) for i, a in enumerate(lines) for b in lines[i:]]
    table = np.column_stack([values for values, _ in terms])
    fitted = table @ ridge_regression(table[:-1], y, [ridge for _, ridge in terms])
    return fitted[:-1], fitted[-1]


def matern(r, smoothness):
    return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[smoothness] * np.exp(-r)


def local_value(x, y, query, local):
    offsets = coordinates(x, local) - coordinates(query[None], local)
    near = np.argsort((offsets**2).sum(axis=1))[: local["reach"]]
    offsets, y, fit = offsets[near], y[near], local["fit"]
    squares = (offsets**2).sum(axis=1)
    edge = 1.001 * squares[-1] + 1e-12 if len(near) == local["reach"] else np.inf
    taper = 1 - squares / edge
    if "noise" in fit:
        between = np.linalg.norm(offsets[:, None] - offsets, axis=2)
        system = np.ones((len(near) + 1, len(near) + 1))
        system[:-1, :-1] = matern(between, fit["smoothness"]) + np.diag(fit["noise"] / taper)
        system[-1, -1] = 0
        sides = np.append(matern(np.sqrt(squares), fit["smoothness"]), 1)
        return np.linalg.solve(system, sides)[:-1] @ y
    t = squares / (1 + fit["growth"] * squares[: fit["neighbor"]][-1])
    masses = taper / (1 + t) / (1 + fit["tail"] * t) ** 3
    terms = np.column_stack([offsets[:, term].prod(axis=1) for term in [[], *fit["terms"]]])
    return ridge_regression(terms, y, [0, *fit["ridges"]], masses)[0]


def member_value(x, y, query, member):
    if member["sharpness"]:
        return softmax(member["sharpness"] * member_value(x, y, query, member | {"sharpness": 0}))
    if member["logarithms"]:
        origin, unit = np.transpose(member["logarithms"])
        z = (y - origin) / unit
        value = member_value(x, np.sign(z) * np.log(1 + abs(z)), query, member | {"logarithms": []})
        return origin + unit * np.sign(value) * (np.exp(abs(value)) - 1)
    at_rows, value = trend_values(x, y, query, member["trend"]) if member["trend"] else (0, 0)
    return value + (local_value(x, y - at_rows, query, member["local"]) if member["local"] else 0)


def predict(x, y, query, committee, whole=None):
    """For a query inside the inputs' ranges. `whole` is the outputs before any were left out."""
    if not len(x):
        return np.full(y.shape[1], np.nan)
    low, high = (y if whole is None else whole).min(0), (y if whole is None else whole).max(0)
    bounds = low - (high - low) / 2, high + (high - low) / 2
    return sum(
        np.array(member["weights"]) * np.clip(member_value(x, y, query, member), *bounds)
        for member in committee["members"]
    )


def leave_out(x, y, committee, groups=None, ordered=False):
    rows = np.arange(len(x))
    groups = rows if groups is None else groups
    seen = [(groups != groups[row]) & ((rows < row) | (not ordered)) for row in rows]
    return np.array([predict(x[s], y[s], x[row], committee, y) for row, s in enumerate(seen)])
