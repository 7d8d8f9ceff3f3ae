"""Building a kd-tree and finding 8 neighbors, beside scipy's cKDTree and pykdtree."""

import argparse
from importlib.util import find_spec

import numpy as np
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from gmbl.engine.runtime.workers import thread_count
from gmbl.kdtree import KDTree
from tests.benchmarks.common import Comparison, print_comparisons, timed

K = 8
PEER_SECONDS = 10  # a peer answers queries for about so long, and its time is scaled to all


def ckdtree(points):
    # Sliding midpoint splits: quicker than its default medians on uniform points.
    tree = cKDTree(points, balanced_tree=False)
    return lambda queries: tree.query(queries, K, workers=thread_count())[0]


def pykdtree(points):
    from pykdtree.kdtree import KDTree

    tree = KDTree(points)

    def query(queries):
        with threadpool_limits(thread_count(), "openmp"):
            return tree.query(queries, K)[0]

    return query


def time_peer(peer, points, queries, our_distances):
    build_seconds, query = timed(lambda: peer(points))
    trial = queries[: len(queries) // 100]
    share = min(1, PEER_SECONDS / (100 * timed(lambda: query(trial))[0]))
    sample = queries[: int(share * len(queries))]
    query_seconds, distances = timed(lambda: query(sample))
    np.testing.assert_allclose(our_distances[: len(sample)], distances, rtol=1e-12)
    return build_seconds + query_seconds * len(queries) / len(sample)


def compare(rows, inputs):
    points, queries = np.random.default_rng(0).random((2, rows, inputs))
    KDTree(points[:1000]).nearest(queries[:10], K)  # loads the kernels
    ours, (_, distances) = timed(lambda: KDTree(points).nearest(queries, K))
    peers = {"cKDTree": ckdtree} | ({"pykdtree": pykdtree} if find_spec("pykdtree") else {})
    theirs = {name: time_peer(peer, points, queries, distances) for name, peer in peers.items()}
    ratio = min(theirs.values()) / ours
    return Comparison(
        f"tree and {K} neighbors, {rows:,} rows and queries x {inputs}",
        f"{ours:.3g} s",
        "; ".join(f"{name}, {seconds:.3g} s" for name, seconds in theirs.items()),
        f"{ratio:.1f} times faster",
        "as fast; aim 1.5 times",
        ratio >= 1 if "pykdtree" in peers else None,
    )


def comparisons(rows=1_000_000):
    return [compare(rows, inputs) for inputs in (3, 8)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    print_comparisons(comparisons(parser.parse_args().rows))
