"""A slow and obvious oracle for gmstrings. It imports nothing from the product.

One query at a time, with the SVD of the weighted rows. Categorical columns hold level numbers,
and `levels` gives the number of levels of each column, 0 for a number. `weights` are precisions.
"""

import math
from itertools import combinations_with_replacement

import numpy as np


class Oracle:
    def __init__(self, x, y, gmstring, levels=None, weights=None):
        head, *_, codes = gmstring.split(":")
        self.x, self.y = np.array(x, float), np.array(y, float).reshape(len(x), -1)
        self.model, self.smooth, self.k = head[0], int(head[1]), int(head[2])
        self.width = {0: 1e-9, 9: math.inf}.get(self.smooth, 2.0 ** (self.smooth - 9))
        self.levels = levels or [0] * len(codes)
        self.weights = np.ones(len(x)) if weights is None else weights / np.median(weights)
        self.span = np.ptp(self.x, axis=0)
        self.scale = {
            j: 0.0 if code == "0" else 2.0 ** (int(code) - 9)
            for j, code in enumerate(codes)
            if code != "-" and (self.levels[j] > 1 if self.levels[j] else self.span[j] > 0)
        }
        self.numbers = [j for j in self.scale if not self.levels[j]]
        self.borderline = False  # set once an eigenvalue has come close to the threshold

    def distances(self, query, rows):
        squared = np.zeros(len(rows))
        for j, scale in self.scale.items():
            gap = self.x[rows, j] - query[j]
            squared += (scale * ((gap != 0) if self.levels[j] else gap / self.span[j])) ** 2
        return np.sqrt(squared)

    def masses(self, distances):
        if self.smooth == 9:
            return np.ones(len(distances))
        exponent = distances**2 / (2 * self.width**2) * (1 if self.model == "A" else 2)
        if self.k == 0:
            exponent -= exponent.min()
        mass = np.exp(-exponent) if self.smooth else np.zeros(len(distances))
        if self.k:
            k = min(self.k, len(distances))
            last = np.sort(distances)[k - 1]
            largest = [self.scale[j] * abs(self.x[:, j]).max() / self.span[j] for j in self.numbers]
            tied = abs(distances - last) <= 1e-9 * last + 4 * 2.0**-52 * math.hypot(*largest)
            closer = (distances < last) & ~tied
            mass[closer] = 1
            mass[tied] = np.maximum(mass[tied], (k - closer.sum()) / tied.sum())
        return np.where(mass < 1e-16 * mass.max(), 0, mass)

    def terms(self, points, share, reach):
        """The terms of the points, of which all but the last have a share of the mass."""
        stretch = {j: max(1, scale / reach) for j, scale in self.scale.items()}
        centred = {}
        for j in self.numbers:
            unit = (points[:, j] - points[share.argmax(), j]) / self.span[j]
            centred[j] = unit - share @ unit[:-1]
        terms = [centred[j] * stretch[j] for j in self.numbers]
        if self.model == "E":
            terms += [z * z for z in terms]
        if self.model == "Q":
            terms += [a * b for a, b in combinations_with_replacement(terms, 2)]
        if self.model == "C" and self.numbers:
            least = min(stretch[j] for j in self.numbers)
            terms.append(sum(u * u for u in centred.values()) * least**2)
        for j in self.scale:
            for level in range(self.levels[j]):
                indicator = (points[:, j] == level) * 1.0
                terms.append((indicator - indicator[share.argmax()]) * stretch[j])
        terms = np.array(terms).reshape(-1, len(points)).T
        return terms - share @ terms[:-1]

    def influence(self, query, rows):
        """The prediction is these weights times the outputs of the rows."""
        distances = self.distances(query, rows)
        mass = self.masses(distances) * self.weights[rows]
        share = mass / mass.sum()
        if self.model == "A" or not self.scale:
            return share
        reach = max(self.width, np.sort(distances)[min(max(self.k, 1), len(rows)) - 1])
        terms = self.terms(np.vstack([self.x[rows], query]), share, reach)
        left, singular, right = np.linalg.svd(np.sqrt(share)[:, None] * terms[:-1], False)
        threshold = 1e-18 if self.smooth == 9 else 1e-9
        kept = singular**2 > threshold
        self.borderline |= ((singular**2 > threshold / 3) & (singular**2 < threshold * 1000)).any()
        through_slopes = terms[-1] @ right[kept].T / singular[kept] @ left[:, kept].T
        through_slopes *= np.sqrt(share)
        return share + through_slopes - share * through_slopes.sum()

    def predict(self, query, rows=None):
        rows = np.arange(len(self.x)) if rows is None else np.array(rows, int)
        if not len(rows):
            return np.full(self.y.shape[1], np.nan)
        return self.influence(np.array(query, float), rows) @ self.y[rows]

    def leave_out(self, row, groups=None, ordered=False):
        groups = np.arange(len(self.x)) if groups is None else np.asarray(groups)
        others = np.flatnonzero(groups != groups[row])
        return self.predict(self.x[row], others[others < row] if ordered else others)
