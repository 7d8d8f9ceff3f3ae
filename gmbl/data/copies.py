"""Finding rows that are exact copies, by sorting a hash of each and not the rows."""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats, Ints


def copy_groups(columns: Sequence[Floats]) -> Ints:
    """Ids from 0, in order of first appearance. Rows that agree in every column share one.

    Two gaps agree.
    """
    hashes = row_hashes(columns)
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    first = np.arange(len(hashes))
    if len(repeated) == 0:
        return first

    # Only rows with a repeated hash can be copies; their values decide.
    places = np.searchsorted(repeated, hashes).clip(max=len(repeated) - 1)
    rows = np.flatnonzero(repeated[places] == hashes)
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    del places, hashes
    starts = np.zeros(len(rows), bool)
    starts[0] = True
    for column in columns:
        values = _bits(column[rows])
        starts[1:] |= values[1:] != values[:-1]
    first[rows] = rows[starts][np.cumsum(starts) - 1]
    return (np.cumsum(first == np.arange(len(first))) - 1)[first]


def row_hashes(columns: Sequence[Floats]) -> np.ndarray:
    """64 bits for each row. Model files hold some, so they must stay as they are."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= _bits(column)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            hashes ^= hashes >> np.uint64(31)
            hashes *= np.uint64(multiplier)
    return hashes


def _bits(column: Floats) -> np.ndarray:
    """One pattern for each value, although 0 has two and NaN has many."""
    values = column + 0.0
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)


def joined_groups(groups: Ints, copies: Ints) -> Ints:
    """Groups that share a copy of a row become one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first = np.unique(copies, return_index=True)[1][copies]
    count = int(groups.max()) + 1
    links = coo_array((np.ones(len(groups)), (groups, groups[first])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1][groups], dtype=np.int64)
