"""Keeps the k least of the distances that it is offered, with their positions.

A ranking is an array of two rows, distances and positions (floats hold them exactly), in which
infinity marks a free place. For small k it is sorted, and an offer passes through all of it in
vectors, with no branch to mispredict. For large k it is a heap with the greatest distance first.
"""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, greater, if_less, lesser, load, repeat, shifted, store

_MOST_SORTED = 128


def room_for_ranking(k: int) -> Floats:
    return np.empty((2, -(-k // WIDTH) * WIDTH))


@kernel(inline=True, allocates=False)
def clear(ranking: Floats) -> None:
    for start in range(0, ranking.shape[1], WIDTH):
        store(ranking, start, repeat(np.inf))


@kernel(inline=True, allocates=False)
def last_distance(ranking: Floats, k: int) -> float:
    """Only a smaller distance can still get in."""
    return ranking[0, k - 1 if k <= _MOST_SORTED else 0]


@kernel(inline=True, allocates=False)
def offer(ranking: Floats, k: int, distance: float, position: int) -> None:
    if k > _MOST_SORTED:
        if distance < ranking[0, 0]:
            _replace_greatest(ranking, k, distance, float(position))
        return
    size = ranking.shape[1]
    new_distance, new_position = repeat(distance), repeat(float(position))
    distances = positions = repeat(-1.0)
    start = 0
    while start < size:
        last_distances, last_positions = distances, positions
        distances, positions = load(ranking, start, WIDTH), load(ranking, size + start, WIDTH)
        before = shifted(last_distances, distances)
        comer = if_less(new_distance, before, shifted(last_positions, positions), new_position)
        store(ranking, start, lesser(greater(new_distance, before), distances))
        store(ranking, size + start, if_less(new_distance, distances, comer, positions))
        start += WIDTH


@kernel(inline=True, allocates=False)
def read_out(ranking: Floats, distances: Floats, positions: Ints) -> int:
    """Empty the ranking into these, in ascending order. Returns how many places were taken."""
    k, count = len(distances), 0
    for place in range(k - 1, -1, -1):
        source = place if k <= _MOST_SORTED else 0
        distances[place] = ranking[0, source]
        if distances[place] < np.inf:
            positions[place] = int(ranking[1, source])
            count += 1
        if k > _MOST_SORTED:
            _replace_greatest(ranking, place, ranking[0, place], ranking[1, place])
    return count


@kernel(allocates=False)
def _replace_greatest(heap: Floats, size: int, distance: float, position: float) -> None:
    place, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += heap[0, child + 1] > heap[0, child]
        if heap[0, child] <= distance:
            break
        heap[0, place], heap[1, place] = heap[0, child], heap[1, child]
        place, child = child, 2 * child + 1
    heap[0, place], heap[1, place] = distance, position
