"""Tuning a metric by gradient descent.

The settings are one vector, in which 0 is a sensible start and a step is a ratio. It is made of
named blocks, and each part that is tuned brings its own, with their gradients. A normal prior holds
every block near 0, and fades as the rows grow. The steps are Adam's (Kingma and Ba, 2015), and
shrink toward the end.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, product

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.features import Axis, Metric
from gmbl.committee.parts import rounded

State = dict[tuple[str, Hashable], float]  # settings by block and label, which outlast their axes

_MOST_ROTATED = 12  # the leading axes
_TRAVEL = 9.0  # the sum of the full-size steps, if there are few
_MOMENTUM, _MEMORY = 0.8, 0.95


class Block:
    """Some settings, with their `gradient`, their step's size, and their prior's precision."""

    def __init__(self, name: str, labels: Iterable[Hashable], step: float, precision: float):
        self.keys = [(name, label) for label in labels]
        self.values, self.gradient = np.zeros((2, len(self.keys)))
        self.step, self.precision = step, precision


class Descent:
    def __init__(self, blocks: Sequence[Block], steps: int, starts: Sequence[State] = ()) -> None:
        """Each setting starts at its mean over those of the `starts` that have it."""
        self.blocks, self.steps = blocks, steps
        for block in blocks if starts else ():
            for place, key in enumerate(block.keys):
                if known := [start[key] for start in starts if key in start]:
                    block.values[place] = sum(known) / len(known)
        sizes = [len(block.keys) for block in blocks]
        self._places = [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]
        self._rate = np.repeat([block.step for block in blocks], sizes)
        self._rate *= np.clip(_TRAVEL / max(steps, 1), 0.1, 0.25)
        self._precision = np.repeat([block.precision for block in blocks], sizes)
        self._first, self._second = np.zeros((2, sum(sizes)))
        self._done = 0

    def gentle(self) -> "Descent":
        """For a start that is good already, which large steps would only lose."""
        self._rate *= 0.25
        return self

    def step(self, per_row: float, prior: float) -> None:
        """Go downhill. The gradients times `per_row` are those of a row's log likelihood."""
        values = np.concatenate([block.values for block in self.blocks])
        gradient = per_row * np.concatenate([block.gradient for block in self.blocks])
        gradient += prior * self._precision * values
        self._done = done = self._done + 1
        self._first += (1 - _MOMENTUM) * (gradient - self._first)
        self._second += (1 - _MEMORY) * (gradient**2 - self._second)
        size = np.sqrt(self._second / (1 - _MEMORY**done)) + 1e-4
        direction = self._first / (1 - _MOMENTUM**done) / size
        values -= self._rate * min(1.0, 2 - 2 * done / (self.steps + 1)) * direction
        for block, places in zip(self.blocks, self._places, strict=True):
            block.values[:] = values[places]

    def state(self) -> State:
        return {
            key: value
            for block in self.blocks
            for key, value in zip(block.keys, block.values.tolist(), strict=True)
        }


class TunableMetric:
    """points = scales x (identity + rotation) x (sum over knots of exp(warp) x ramp)

    Call `place` after each step: `backward` and `scales` use what it works out.
    """

    def __init__(self, axes: list[Axis], x: Floats, first_scale: float, rotated: bool) -> None:
        self.axes, self.labels = axes, [(axis.input, axis.level) for axis in axes]
        count, knots = len(axes), max(len(axis.slopes) for axis in axes)
        self._ramps, self._slopes = np.zeros((count, knots, len(x))), np.zeros((count, knots))
        for index, axis in enumerate(axes):
            ramps, slopes = axis.ramps(x), np.array(axis.slopes)
            slopes /= (slopes @ ramps).std() if axis.level is None else 0.5
            self._slopes[index, : len(slopes)] = slopes
            self._ramps[index, : len(slopes)] = slopes[:, None] * ramps
        self._warpable = (self._slopes > 0) & ((self._slopes > 0).sum(axis=1, keepdims=True) > 2)
        self._rotated = min(count, _MOST_ROTATED) * rotated
        self._first_scale = first_scale * min(1, (8 / count) ** 0.5)
        self.width = Block("width", [0], 1.0, 0.1)  # all scales together
        self.log_scales = Block("scales", self.labels, 1.0, 1.0)
        self.warps = Block("warps", product(self.labels, range(knots)), 0.5, 5.0)
        self.rotation = Block("rotation", product(self.labels[: self._rotated], repeat=2), 0.15, 30)
        self.blocks = [self.width, self.log_scales, self.warps, self.rotation]

    def place(self, rows: slice | Sequence[int] | np.ndarray = slice(None)) -> Floats:
        """(axes, rows)"""
        self._stretch = np.exp(self.warps.values.reshape(self._slopes.shape))
        self.scales = self._first_scale * np.exp(self.width.values + self.log_scales.values)
        self._placed = self._ramps[:, :, rows]
        self._warped = (self._stretch[:, None] @ self._placed)[:, 0]
        self._points = self._warped * self.scales[:, None]
        size = self._rotated
        self._points[:size] = self._mixing() @ self._warped[:size]
        return self._points

    def backward(self, d_points: Floats, d_log_scales: Floats | float = 0.0) -> None:
        """Fill the gradients, from that by the last points and any that the scales have besides."""
        self.log_scales.gradient[:] = np.einsum("ar,ar->a", d_points, self._points) + d_log_scales
        self.width.gradient[:] = self.log_scales.gradient.sum()
        d_warped, size = d_points * self.scales[:, None], self._rotated
        d_rotation = d_warped[:size] @ self._warped[:size].T
        self.rotation.gradient[:] = (d_rotation * (1 - np.eye(size))).ravel()
        d_warped[:size] = self._mixing().T @ d_points[:size]
        d_warps = (self._placed @ d_warped[:, :, None])[:, :, 0] * self._stretch
        # Stretching a whole axis is its scale's job.
        mean = d_warps.sum(axis=1) / np.maximum(self._warpable.sum(axis=1), 1)
        self.warps.gradient[:] = ((d_warps - mean[:, None]) * self._warpable).ravel()

    def metric(self, kept: Sequence[int] | None = None) -> Metric:
        """The settings as they stand, for all axes or the `kept` ones."""
        self.place(slice(0))
        slopes, mixing = self._slopes * self._stretch, np.empty((0, 0))
        kept = range(len(self.axes)) if kept is None or self._rotated else kept
        if self._rotated:
            mixing = np.diag(self.scales)
            mixing[: self._rotated, : self._rotated] = self._mixing()
        else:
            slopes = slopes * self.scales[:, None]
        axes = (
            replace(self.axes[i], slopes=rounded(slopes[i, : len(self.axes[i].slopes)]))
            for i in kept
        )
        return Metric(tuple(axes), tuple(map(rounded, mixing)))

    def _mixing(self) -> Floats:
        """Among the rotated axes, with their scales."""
        size = self._rotated
        return (np.eye(size) + self.rotation.values.reshape(size, size)) * self.scales[:size, None]
