"""Which effects to fit, when the runs cannot carry them all.

Models are ranked by their posterior probability. With n degrees of freedom left by the effects that
are always fitted, p further terms that explain a share R² of the rest have the evidence

    mean over g of (1 + g)^((n - p) / 2) (1 + g (1 - R²))^(-n / 2)

where g, the ratio of signal to noise, is inverse gamma (1/2, n/2). That is exact for any number of
runs, where AICc admits no fourth effect in eight runs, and too many once there are many to try.

A product or a square needs its factors' main effects (heredity). The share of active main effects
is unknown, and so is that of the products that they allow; averaging over both makes each term
dearer when there are more to choose from. The search grows the best few models of each size.

Sources: Zellner and Siow (1980) for the evidence; Chipman (1996) for heredity; Scott and Berger
(2010) for the shares.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logsumexp

from gmbl.arrays import Floats
from gresp.analysis.terms import ModelEffect, TermModel, in_order, standardized, terms_of

# A share of active effects is Beta(1, this): so one in three of the main effects is expected.
_INERT_MAINS, _INERT_PRODUCTS = 2, 3
_LOG_G = np.arange(-2.0, 24.0, 0.5)
_PATIENCE = 8  # sizes in a row that bring no better model
_MOST_CHOSEN = 100

Choice = frozenset[int]  # positions among the candidates


class Whitened(NamedTuple):
    """What least squares are taken of, and what makes the runs independent and alike."""

    y: Floats
    whiten: Callable[[Floats], Floats] = np.asarray


def choose(
    model: TermModel,
    runs: Whitened,
    always: Sequence[ModelEffect],
    candidates: Sequence[ModelEffect],
    inert_products: float = _INERT_PRODUCTS,
) -> list[ModelEffect]:
    """`always`, and the likeliest of the candidates. Each one's parents must be among the two."""
    search = _TermSearch(model, runs, always, candidates, inert_products)
    return in_order([*always, *(candidates[i] for i in sorted(search.best()))])


class _TermSearch:
    """Works on the products of the candidates' columns and y, with `always` taken out of each."""

    def __init__(
        self,
        model: TermModel,
        runs: Whitened,
        always: Sequence[ModelEffect],
        candidates: Sequence[ModelEffect],
        inert_products: float,
    ) -> None:
        y, whiten = runs
        known = np.linalg.qr(whiten(model.matrix(terms_of(always))))[0]
        columns = standardized(np.column_stack([model.matrix(terms_of(candidates)[1:], True), y]))
        columns = whiten(columns)
        columns /= np.linalg.norm(columns, axis=0).clip(1e-300)
        columns -= known @ (known.T @ columns)
        gram = columns.T @ columns
        self.df = len(y) - known.shape[1]
        self.unexplained = gram[-1, -1]
        self.gram, self.moments = gram[:-1, :-1], gram[-1, :-1] / np.sqrt(gram[-1, -1] or 1)

        places = {effect: place for place, effect in enumerate(candidates)}
        ends = np.cumsum([0, *(len(effect.terms) for effect in candidates)])
        self.columns = [list(range(*ends[i : i + 2])) for i in range(len(candidates))]
        self.with_parents = [
            frozenset(places[each] for each in (effect, *effect.parents) if each in places)
            for effect in candidates
        ]
        self.mains = frozenset(places[effect] for effect in candidates if effect.main)
        self.inert_products = inert_products

    def best(self) -> Choice:
        best: Choice = frozenset()
        if self.unexplained < 1e-20 or not self.columns:
            return best
        width = int(np.clip(1000 // len(self.columns), 3, 12))
        by_size: dict[int, dict[Choice, float]] = defaultdict(dict)  # each choice's R²
        by_size[0][best], top = 0.0, -np.inf
        for size in range(_MOST_CHOSEN):
            if size > len(best) + _PATIENCE or not by_size:
                break
            for choice, score in self._ranked(by_size.pop(size, {}))[:width]:
                if score > top:
                    best, top = choice, score
                for grown, r2 in self._grown(choice):
                    by_size[len(grown)].setdefault(grown, r2)
        return self._pruned(best)

    def _pruned(self, choice: Choice) -> Choice:
        """An effect that came early may have stood in for later ones."""
        while True:
            needed = {parent for each in choice for parent in self.with_parents[each] - {each}}
            rivals = [choice, *(choice - {each} for each in sorted(choice - needed))]
            better, _ = self._ranked({rival: self._r2(rival) for rival in rivals})[0]
            if better == choice:
                return choice
            choice = better

    def _columns_of(self, choice: Choice) -> list[int]:
        return [column for each in choice for column in self.columns[each]]

    def _r2(self, choice: Choice) -> float:
        used = self._columns_of(choice)
        coefficients = np.linalg.solve(self.gram[np.ix_(used, used)], self.moments[used])
        return float(self.moments[used] @ coefficients)

    def _grown(self, choice: Choice) -> Iterator[tuple[Choice, float]]:
        """With each further effect and its missing parents, if the runs can fit that; and R²."""
        used = self._columns_of(choice)
        root = np.linalg.cholesky(self.gram[np.ix_(used, used)])
        overlaps = np.linalg.solve(root, self.gram[used]).T
        explained = np.linalg.solve(root, self.moments[used])
        moments = self.moments - overlaps @ explained

        by_width = defaultdict(list)
        for family in self.with_parents:
            if 0 < len(added := self._columns_of(family - choice)) < self.df - len(used):
                by_width[len(added)].append((choice | family, added))
        for moves in by_width.values():
            new = np.array([added for _, added in moves])
            blocks = self.gram[new[:, :, None], new[:, None, :]]
            sizes, axes = np.linalg.eigh(blocks - overlaps[new] @ overlaps[new].mT)
            fits = np.flatnonzero(sizes[:, 0] > 1e-7)
            gains = ((moments[new][:, None] @ axes)[fits, 0] ** 2 / sizes[fits]).sum(axis=1)
            yield from zip((moves[i][0] for i in fits), explained @ explained + gains, strict=True)

    def _ranked(self, r2: dict[Choice, float]) -> list[tuple[Choice, float]]:
        """The likeliest first, each with its log posterior."""
        counts = [(len(c), len(c & self.mains), len(self._columns_of(c))) for c in r2]
        sizes, mains, terms = np.reshape(counts, (-1, 3)).T

        g, n, rest = np.exp(_LOG_G), self.df, (1 - np.array([*r2.values()])).clip(0)
        evidence = (np.outer(n - terms, np.log1p(g)) - n * np.log1p(np.outer(rest, g))) / 2
        scores = logsumexp(evidence - _LOG_G / 2 - n / (2 * g), axis=1) if r2 else np.zeros(0)

        count, products = len(self.mains), sizes - mains
        allowed = len(self.columns) - count
        allowed *= mains * (mains + 1) / (count * (count + 1)) if count else 1
        scores += betaln(1 + mains, _INERT_MAINS + count - mains)
        scores += betaln(1 + products, self.inert_products + np.maximum(allowed - products, 0))
        # Rounded, so that of equal models the first wins on any processor.
        return sorted(zip(r2, scores.round(4), strict=True), key=lambda pair: -pair[1])
