"""Leave-one-out against statsmodels and locfit, the tree modes, and scaling to ten million rows."""

from tests.benchmarks import exact, scaling, tree_modes
from tests.benchmarks.common import print_comparisons


def comparisons():
    return [*exact.comparisons(), *tree_modes.comparisons(), *scaling.comparisons()]


def main():
    print_comparisons(comparisons())
