"""Fits boxes to the blurred 2-D histograms of every pair of columns.

The histograms are held in one symmetric matrix T of (columns x bins) squared cells, with a block
for each pair and zeros on the diagonal. A box is its low edges followed by its high edges, in bin
units. With u its profiles, which are its blurred, unit-mass extent in each column, the fit is

    minimize |T - sum over boxes of height u u'|²    (off the diagonal blocks)

KernelML fits one box at a time, against what the others leave over.
"""

import copy
from collections.abc import Callable
from itertools import combinations

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.data import KernelMLData
from gresp.kernelml.optimizer import KernelML

MOST_CELLS = 4100  # columns x bins: 100 columns of 41 bins, and 134 MB
AGGREGATES = ("mean", "variance", "max", "count", "false-positive-cost", "false-negative-cost")
THINNEST = 1.5  # bins


class Grid:
    """Bins over the columns of X. In bin units, bin b runs from b to b + 1."""

    def __init__(self, X: Floats, bins: int, smoothing: float) -> None:
        if X.shape[1] * bins > MOST_CELLS:
            raise ValueError(
                f"{X.shape[1]} columns of {bins} bins are too many: "
                f"the limit is {MOST_CELLS // bins} columns"
            )
        # A far outlier would squeeze all other rows into one bin, so it falls off the grid.
        least, low, high, most = np.quantile(X, [0, 0.01, 0.99, 1], axis=0, method="nearest")
        margin = np.where(high > low, (high - low) / 2, np.inf)
        low, high = np.maximum(least, low - margin), np.minimum(most, high + margin)
        self.bins = bins
        self.width = np.where(high > low, high - low, np.maximum(1, abs(low))) / (bins - 1)
        self.origin = (low + high) / 2 - self.width * bins / 2
        self.blur = _blur_matrix(bins, smoothing)

    def in_bins(self, values: Floats) -> Floats:
        return (values - self.origin) / self.width

    def in_units(self, positions: Floats) -> Floats:
        return self.origin + positions * self.width

    def histograms(self, X: Floats, y: Floats | None = None, aggregate: str = "count") -> Floats:
        """Where rows are dense, or by how much an aggregate of y is above its usual level."""
        positions = np.floor(self.in_bins(X))
        inside = (positions >= 0) & (positions < self.bins)
        columns = X.shape[1]
        blocks = np.zeros((columns, self.bins, columns, self.bins))
        for i, j in combinations(range(columns), 2):
            rows = inside[:, i] & inside[:, j]
            cells = (positions[rows, i] * self.bins + positions[rows, j]).astype(int)
            block = self._blurred(cells) if y is None else self._excess(cells, y[rows], aggregate)
            blocks[i, :, j], blocks[j, :, i] = block, block.T
        return blocks.reshape(columns * self.bins, -1) / (blocks.sum() or 1)

    def _blurred(self, cells: np.ndarray, values: Floats | None = None) -> Floats:
        sums = np.bincount(cells, values, self.bins**2).reshape(self.bins, self.bins)
        return self.blur @ sums @ self.blur.T

    def _excess(self, cells: np.ndarray, y: Floats, aggregate: str) -> Floats:
        # As if each place also held two ordinary rows, so that a lone row is no region.
        rows = self._blurred(cells) + 2 * self.blur.diagonal().min() ** 2

        def local_mean(values: Floats) -> Floats:
            return self._blurred(cells, values - values.mean()) / rows

        values = _row_values(cells, y, aggregate, local_mean)
        # The usual level is the background's, not a mean that the high regions have raised.
        usual = values.mean() + min(0, np.median(local_mean(values).ravel()[cells]))
        return np.maximum(0, self._blurred(cells, values - usual) / rows)


def _row_values(
    cells: np.ndarray, y: Floats, aggregate: str, local_mean: Callable[[Floats], Floats]
) -> Floats:
    """A value for each row, whose local mean is the aggregate."""
    if aggregate == "variance":
        return (y - y.mean() - local_mean(y).ravel()[cells]) ** 2
    if aggregate == "max":
        highest = np.full(cells.max() + 1, -np.inf)
        np.maximum.at(highest, cells, y)
        return highest[cells]
    return 1 - y if aggregate == "false-positive-cost" else y


def _blur_matrix(bins: int, deviation: float) -> Floats:
    """A Gaussian blur that is mirrored at both ends, so that nothing leaks off the grid."""
    centres = np.arange(bins) + 0.5
    images = np.array([centres, -centres, 2 * bins - centres])
    blur = np.exp(-0.5 * ((centres[:, None, None] - images) / max(deviation, 0.01)) ** 2).sum(1)
    return blur / blur.sum(axis=0)


class BoxFit:
    def __init__(
        self, grid: Grid, target: Floats, X: Floats, simulations: int, random: np.random.Generator
    ) -> None:
        self.grid, self.simulations, self.random = grid, simulations, random
        self.rows = grid.in_bins(X).clip(0, grid.bins - 0.5)
        self.columns = X.shape[1]
        self.residual = target.copy()
        self.total = self.misfit()
        self.boxes: list[Floats] = []
        self.heights: list[float] = []

    def misfit(self) -> float:
        return float(np.vdot(self.residual, self.residual))

    def add(self, box: Floats) -> None:
        """Add a box, at its least-squares height."""
        box = self._legal(box[:, None])
        self.boxes.append(box[:, 0])
        self.heights.append(max(0, self._gains(box)[0][0]))
        self._subtract(self.boxes[-1], self.heights[-1])

    def grown(self, count: int, least_gain: float) -> "BoxFit":
        """With up to `count` boxes, each explaining at least that share of the target.

        Each is a new box or half of an old one, since the first boxes may span several blobs.
        """
        fit = self
        while len(fit.boxes) < count:
            trials = (
                [fit._with_new_box(), fit._with_split()] if fit.boxes else [fit._with_new_box()]
            )
            best = min(trials, key=BoxFit.misfit)
            if least_gain and fit.misfit() - best.misfit() <= least_gain * self.total:
                break
            fit = best
        return fit

    def refine(self, rounds: int) -> None:
        """Refit each box in turn, anywhere, until a round gains next to nothing."""
        for _ in range(rounds):
            before = self.misfit()
            for _ in range(len(self.boxes)):
                self.add(self._search(self._remove(0)))
            if before - self.misfit() <= 1e-3 * self.total:
                break

    def _copy(self) -> "BoxFit":
        twin = copy.copy(self)
        twin.residual, twin.boxes, twin.heights = (
            self.residual.copy(),
            [*self.boxes],
            [*self.heights],
        )
        return twin

    def _with_new_box(self) -> "BoxFit":
        fit = self._copy()
        fit.add(fit._search(None))
        return fit

    def _with_split(self) -> "BoxFit":
        """Cut in two the box with the emptiest middle third in any column, and fit both sides."""
        boxes = np.array(self.boxes)
        widths = boxes[:, self.columns :] - boxes[:, : self.columns]
        cuts = widths[:, :, None] * np.eye(self.columns)  # (box, column to cut, column)
        middles = boxes[:, None] + np.concatenate([cuts, -cuts], axis=2) / 3
        gains = self._gains(middles.reshape(-1, 2 * self.columns).T)[1]
        index, column = divmod(int(gains.argmin()), self.columns)

        fit = self._copy()
        box, half = fit._remove(index), cuts[index, column] / 2
        for side in (np.concatenate([0 * half, -half]), np.concatenate([half, 0 * half])):
            part = self._legal((box + side)[:, None])[:, 0]
            fit.add(fit._search(part, within=part))
        return fit

    def _remove(self, index: int) -> Floats:
        self._subtract(self.boxes[index], -self.heights.pop(index))
        return self.boxes.pop(index)

    def _subtract(self, box: Floats, height: float) -> None:
        profiles = self._profiles(box[:, None]).ravel()
        self.residual -= height * np.outer(profiles, profiles)
        blocks = self.residual.reshape(self.columns, self.grid.bins, self.columns, self.grid.bins)
        blocks[np.arange(self.columns), :, np.arange(self.columns)] = 0

    def _profiles(self, boxes: Floats) -> Floats:
        """(boxes, columns, bins)"""
        low, high = boxes.T.reshape(-1, 2, self.columns, 1).swapaxes(0, 1)
        starts = np.arange(self.grid.bins)
        covered = ((high - starts).clip(0, 1) - (low - starts).clip(0, 1)) / (high - low)
        return (covered.reshape(-1, self.grid.bins) @ self.grid.blur.T).reshape(covered.shape)

    def _gains(self, boxes: Floats) -> tuple[Floats, Floats]:
        """Each box's least-squares height, and the misfit that it removes, signed like it."""
        profiles = self._profiles(boxes)
        flat = profiles.reshape(len(profiles), -1)
        match = ((flat @ self.residual) * flat).sum(axis=1)
        squares = (profiles * profiles).sum(axis=2)
        heights = match / (squares.sum(axis=1) ** 2 - (squares * squares).sum(axis=1))
        return heights, heights * np.abs(match)

    def _legal(self, boxes: Floats, within: Floats | None = None) -> Floats:
        least, most = (0, self.grid.bins) if within is None else within.reshape(2, -1, 1)
        low = boxes[: self.columns].clip(least, most - THINNEST)
        return np.concatenate([low, boxes[self.columns :].clip(low + THINNEST, most)])

    def _search(self, current: Floats | None, within: Floats | None = None) -> Floats:
        def prior(kmldata: KernelMLData) -> Floats:
            boxes = self._boxes_on_rows(kmldata.prior_random_samples)
            return boxes if current is None else np.column_stack([current, boxes])

        optimizer = KernelML(
            lambda X, y, boxes: -self._gains(boxes)[1],
            prior_sampler_fcn=prior,
            parameter_transform_fcn=lambda boxes: self._legal(boxes, within),
            seed=self.random,
        )
        optimizer.optimize(
            None,
            None,
            2 * self.columns,
            number_of_cycles=20,
            number_of_random_simulations=self.simulations,
            min_loss_per_change=1e-4,
            print_feedback=False,
        )
        return optimizer.w

    def _boxes_on_rows(self, count: int) -> Floats:
        """Boxes of many sizes, centred on the rows that lie where most is left to explain."""
        rows = self.rows[self.random.integers(len(self.rows), size=4 * count)]
        cells = rows.astype(int) + self.grid.bins * np.arange(self.columns)
        left = sum(self.residual[cells[:, [i]], cells].sum(axis=1) for i in range(self.columns))
        centres = rows[np.argsort(-left)[:count]].T
        sizes = self.random.uniform(-3.5, -1.2, count) + self.random.normal(0, 0.3, centres.shape)
        halves = self.grid.bins * np.exp(sizes)
        return np.concatenate([centres - halves, centres + halves])
