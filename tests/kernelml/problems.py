"""Standard test functions. Each scores the columns of x, and has its minimum of 0 at x = 0."""

import numpy as np
from scipy.optimize import least_squares


def sphere(x):
    return (x**2).sum(axis=0)


def rosenbrock(x):
    x = x + 1
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(axis=0)


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=0)


def ackley(x):
    bowl = 20 - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=0)))
    return bowl + np.e - np.exp(np.cos(2 * np.pi * x).mean(axis=0))


def ellipsoid(x):
    return np.logspace(0, 6, len(x)) @ x**2


def absolute(x):
    return np.logspace(0, 2, len(x)) @ np.abs(x)


def sharp_ridge(x):
    return x[0] ** 2 + 100 * np.sqrt(sphere(x[1:]))


def levy(x):
    w = 1 + x / 2
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum(axis=0)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + last


def schaffer(x):
    radii = np.hypot(x[:-1], x[1:])
    return (np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)).mean(axis=0) ** 2


def zakharov(x):
    tilt = 0.5 * np.arange(1, len(x) + 1) @ x
    return sphere(x) + tilt**2 + tilt**4


def styblinski_tang(x):
    def term(value):
        return (value**4 - 16 * value**2 + 5 * value) / 2

    lowest = -2.903534027771177
    return (term(x + lowest) - term(lowest)).sum(axis=0)


def three_blobs(dimensions, seed, rows=(300, 300, 300), deviations=(1, 1, 1)):
    """Centres at least 7 apart, and normal rows around them."""
    random = np.random.default_rng(seed)
    while True:
        centres = random.uniform(-10, 10, (3, dimensions))
        if np.linalg.norm(centres - np.roll(centres, 1, axis=0), axis=1).min() > 7:
            break
    blobs = zip(centres, deviations, rows, strict=True)
    return centres, np.vstack([random.normal(c, d, (n, dimensions)) for c, d, n in blobs])


def exponential_fit(seed):
    """The squared error of a exp(-b x) + c on a random rise or decay, and its least value."""
    random = np.random.default_rng(seed)
    length = 10 ** random.uniform(0.3, 1.5)
    x = np.linspace(0, length, 40)[:, None]
    a = random.choice([-1, 1]) * 10 ** random.uniform(0, 2)
    truth = [a, random.uniform(1.5, 6) / length, abs(a) * random.uniform(0, 1.5)]
    noise = 0.01 * a * random.normal(size=x.shape)

    def curve(W):
        with np.errstate(over="ignore", invalid="ignore"):
            return W[0] * np.exp(-W[1] * x) + W[2]

    def loss(W):
        with np.errstate(over="ignore"):
            return ((curve(W) - y) ** 2).sum(axis=0)

    y = curve(truth) + noise
    return loss, 2 * least_squares(lambda w: (curve(w) - y)[:, 0], truth).cost
