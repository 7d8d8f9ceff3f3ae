"""Splits a design into blocks, so that a shift between blocks passes for as little else as it can.

A term is clear of the blocks if its centred column adds up to 0 in each. The split makes least

    cost = sum over blocks and terms of weight (the column's sum in the block)²

where main effects weigh far more than the others. From several starts, runs change places in pairs
while that helps. Two starts are the classical splits: by the signs of high-order interactions, and
with each run beside its mirror image.

Source: after Cook and Nachtsheim (1989) and Nguyen (2001).
"""

from collections.abc import Iterator

import numpy as np

from gmbl.arrays import Floats, Ints
from gresp.analysis.terms import TermModel, standardized, terms_of
from gresp.space import DesignSpace

_MAIN_WEIGHT = 1000.0
_MOST_TERMS = 600
_MOST_SWAPPED = 600  # runs; more are balanced well enough by chance
_WORK = 3e7  # swaps looked at
_CLEAR = 1e-12


def split(space: DesignSpace, settings: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each run's block, from 0."""
    model = TermModel(space, settings, scheffe=False)
    terms = sorted(terms_of(model.effects)[1:], key=lambda term: term.order > 1)[:_MOST_TERMS]
    weights = np.array([1 if term.order > 1 else _MAIN_WEIGHT for term in terms])
    columns = standardized(model.matrix(terms, centred=True)) * np.sqrt(weights)
    signs = np.sign(np.round(2 * columns[:, weights > 1] / np.abs(columns[:, weights > 1]).max(0)))

    dealt = rng.permutation(len(settings)) % count
    starts = [dealt, *_by_mirror(signs, count), *_by_interactions(signs, columns, count, rng)]
    if len(settings) > _MOST_SWAPPED:
        return min(starts, key=lambda blocks: _cost(columns, blocks))
    products = columns @ columns.T
    best = min((_swapped(products, blocks) for blocks in starts), key=lambda b: _cost(columns, b))
    for _ in range(min(300, int(_WORK / 10 / products.size))):
        if _cost(columns, best) < _CLEAR:
            break
        trial, some = best.copy(), rng.permutation(len(best))[: rng.integers(4, 12)]
        trial[some] = np.roll(trial[some], 1)
        best = min(_swapped(products, trial), best, key=lambda blocks: _cost(columns, blocks))
    return best


def _cost(columns: Floats, blocks: Ints) -> float:
    sums = np.zeros((blocks.max() + 1, columns.shape[1]))
    np.add.at(sums, blocks, columns)
    return round(float((sums**2).sum()), 9)


def _swapped(products: Floats, blocks: Ints) -> Ints:
    blocks, own = blocks.copy(), np.diag(products)
    apart = own[:, None] + own - 2 * products
    while True:
        with_block = (products @ (blocks[:, None] == np.arange(blocks.max() + 1)))[:, blocks]
        moved = with_block - np.diag(with_block)[:, None]
        changes = (moved + moved.T + apart).round(9)
        if changes.min() > -1e-8:
            return blocks
        pair = list(np.unravel_index(changes.argmin(), changes.shape))
        blocks[pair] = blocks[pair[::-1]]


def _by_mirror(signs: Floats, count: int) -> Iterator[Ints]:
    """If that leaves blocks within two runs of each other."""
    leading = signs[np.arange(len(signs)), (signs != 0).argmax(axis=1)]
    pairs = np.unique(signs * leading[:, None] + 0.0, axis=0, return_inverse=True)[1].ravel()
    pairs[leading == 0] = -1 - np.arange((leading == 0).sum())  # a centre run is its own mirror
    blocks = np.unique(-pairs, return_inverse=True)[1] % count
    sizes = np.bincount(blocks, minlength=count)
    if np.ptp(sizes) <= 2 and sizes.min() > 1:
        yield blocks


def _by_interactions(
    signs: Floats, columns: Floats, count: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """For 2, 4, 8, ... blocks of corners: each halving is by the product of some factors."""
    corners = (signs != 0).all(axis=1)
    if count.bit_count() > 1 or corners.sum() < 2 * count or corners.sum() % count:
        return
    lows, at_corners = (signs[corners] < 0).astype(float), columns[corners]
    for _ in range(int(np.clip(_WORK / 100 / at_corners.size, 1, 20))):
        labels = np.zeros(len(lows), int)
        for halving in range(1, count.bit_length()):
            halves = (rng.integers(2, size=(100, lows.shape[1])) @ lows.T % 2).astype(int)
            trials = [each for each in 2 * labels + halves if _even(each, 2**halving)]
            labels = min(trials, key=lambda each: _cost(at_corners, each), default=labels)
        if _even(labels, count):
            blocks = np.cumsum(~corners) % count
            blocks[corners] = labels
            yield blocks


def _even(blocks: Ints, count: int) -> bool:
    return not np.ptp(np.bincount(blocks, minlength=count))
