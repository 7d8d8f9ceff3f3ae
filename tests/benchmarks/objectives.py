"""Test functions for optimizers, each on the unit cube and to be minimised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    function: Callable
    factors: int
    minimum: float
    noise: float
    runs: int
    fails: Callable = lambda unit: False

    def regret(self, unit):
        return float(self.function(np.asarray(unit)) - self.minimum)


def branin(unit):
    a, b = 15 * unit[0] - 5, 15 * unit[1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def _hartmann(widths, centres):
    depths, widths, centres = np.array([1, 1.2, 3, 3.2]), np.array(widths), 1e-4 * np.array(centres)
    return lambda unit: -depths @ np.exp(-(widths * (unit - centres) ** 2).sum(axis=1))


hartmann3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = _hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def goldstein_price(unit):
    a, b = 4 * unit - 2
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    second = 18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2
    return first * (30 + (2 * a - 3 * b) ** 2 * second)


def rosenbrock(unit):
    x = 4 * unit - 2
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def ramp(unit):
    """In millionths, with two factors best on a bound and one that does nothing."""
    bowl = 4 * (unit[2] - 0.3) ** 2 + 2 * (unit[3] - unit[2] - 0.4) ** 2
    return 1e-6 * (500 + np.expm1(unit[0]) + (1 - unit[1]) ** 1.5 + bowl)


def ackley(unit):
    x = 8 * (unit - np.array([0.37, 0.62, 0.28]))
    ripples = np.exp(np.cos(2 * np.pi * x).mean())
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - ripples


def bowl(unit):
    return 10 * ((unit - np.array([0.69, 0.4])) ** 2).sum()


STANDARD = {
    "Branin": Problem(branin, 2, 0.397887, noise=1, runs=50),
    "Hartmann-3": Problem(hartmann3, 3, -3.862780, noise=0.05, runs=50),
    "Hartmann-6": Problem(hartmann6, 6, -3.322368, noise=0.05, runs=80),
}
OTHERS = {
    "Goldstein-Price": Problem(goldstein_price, 2, 3, noise=0, runs=40),
    "Rosenbrock-3": Problem(rosenbrock, 3, 0, noise=0.5, runs=40),
    "Ramp-5": Problem(ramp, 5, 500e-6, noise=1e-7, runs=40),
    "Ackley-3": Problem(ackley, 3, 0, noise=0.2, runs=40),
}
# 30% of the box fails, from 0.01 beside the optimum.
FAILING = {"Cliff": Problem(bowl, 2, 0, noise=0.05, runs=50, fails=lambda unit: unit[0] > 0.7)}
