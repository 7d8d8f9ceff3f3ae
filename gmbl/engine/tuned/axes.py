"""From inputs in the user's units to a member's coordinates, and to and from its outputs."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.model.committee import Axis, Local, Member


def ramps(values: Floats, knots: tuple[float, ...]) -> Floats:
    """(knots, values): rising curves, each with slope 1 at its own knot and 0 at the others.

    Slopes change linearly between knots and stay as they are beyond them, so a weighted sum of
    ramps is a smooth curve whose slopes at the knots are the weights.
    """
    at = np.array(knots)[:, None]
    gaps = np.diff(at, axis=0)
    along = np.clip((values - at[:-1]) / gaps, 0.0, 1.0)
    late = gaps * along * along / 2
    curves = np.zeros((len(knots), len(values)))
    curves[:-1] += gaps * along - late
    curves[1:] += late
    curves[0] += np.minimum(values - knots[0], 0.0)
    curves[-1] += np.maximum(values - knots[-1], 0.0)
    return curves


def axis_basis(x: Floats, axis: Axis) -> Floats:
    """The rows that an axis weights by its slopes."""
    values = x[:, axis.input]
    return ramps(values, axis.knots) if axis.level is None else 1.0 * (values == axis.level)[None]


def place(x: Floats, local: Local) -> Floats:
    """(axes, rows): where rows of inputs lie in a member's space."""
    points = np.array([np.array(axis.slopes) @ axis_basis(x, axis) for axis in local.axes])
    return np.array(local.mixing) @ points if local.mixing else points


def to_fitted(y: Floats, member: Member) -> Floats:
    """Outputs on the scale on which the member fits them."""
    if not member.logarithms:
        return y
    origin, unit = np.array(member.logarithms).T
    z = (y - origin) / unit
    return np.sign(z) * np.log1p(np.abs(z))


def from_fitted(fitted: Floats, member: Member) -> Floats:
    if member.sharpness:
        odds = np.exp(member.sharpness * (fitted - fitted.max(axis=1, keepdims=True)))
        return odds / odds.sum(axis=1, keepdims=True)
    if not member.logarithms:
        return fitted
    origin, unit = np.array(member.logarithms).T
    with np.errstate(over="ignore"):  # predictions are bounded afterwards
        return origin + unit * np.sign(fitted) * np.expm1(np.abs(fitted))
