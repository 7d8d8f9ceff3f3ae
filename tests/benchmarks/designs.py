"""Efficiency of gresp's optimal designs beside a long independent search, and screening success.

The other search is Fedorov's: of all pairs of a run and a point of a fine grid, exchange the best,
from many random starts. It shares no code with gresp.
"""

import contextlib
import io
import itertools
import json
import shlex
import tempfile
import time
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from gresp.cli import tool
from tests.benchmarks.common import print_table

NAMES = "abcdefghij"
SEARCH_SECONDS = 20


def gresp(line):
    done = CliRunner().invoke(tool, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def design(options):
    """The settings of a new design."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = gresp(f"design r.csv --maximize y {options}")
    return np.genfromtxt(io.StringIO(rows), delimiter=",", skip_header=1)[:, :-1]


def cube(factors):
    return " ".join(f"--factor {name}=-1:1" for name in NAMES[:factors])


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float)


def second_order(x):
    pairs = itertools.combinations_with_replacement(x.T, 2)
    return np.column_stack([np.ones(len(x)), x, *(a * b for a, b in pairs)])


def scheffe(x):
    return np.column_stack([x, *(a * b for a, b in itertools.combinations(x.T, 2))])


def loss(rows, moments=None):
    """Efficiency is the ratio of two of these, for D or, with `moments`, for I."""
    if moments is None:
        return np.exp(-np.linalg.slogdet(rows.T @ rows)[1] / rows.shape[1])
    return np.trace(np.linalg.solve(rows.T @ rows, moments))


def fedorov(points, runs, rng, moments=None):
    """The loss at the end of one search among these rows of terms."""
    chosen = rng.choice(len(points), runs)
    while np.linalg.matrix_rank(points[chosen]) < points.shape[1]:
        chosen = rng.choice(len(points), runs)
    while True:
        spread = points @ np.linalg.inv(points[chosen].T @ points[chosen])
        own, cross = (spread * points).sum(axis=1), spread[chosen] @ points.T
        gains = ratios = np.outer(1 - own[chosen], 1 + own) + cross**2
        if moments is not None:
            mean, mixed = (spread @ moments * spread).sum(1), spread[chosen] @ moments @ spread.T
            drops = np.outer(1 - own[chosen], mean) - np.outer(mean[chosen], 1 + own)
            gains = 1 + np.where(ratios > 1e-6, (drops + 2 * cross * mixed) / ratios.clip(1e-6), 0)
        run, point = np.unravel_index(gains.argmax(), gains.shape)
        if gains[run, point] < 1 + 1e-7:
            return loss(points[chosen], moments)
        chosen[run] = point


def problems():
    """Name, options, runs, the feasible grid, and the model."""
    for k, runs, count in [(2, 6, 41), (3, 10, 11), (4, 18, 5), (5, 25, 3), (6, 32, 3), (8, 50, 3)]:
        yield f"{k} factors", cube(k), runs, grid(*[np.linspace(-1, 1, count)] * k), second_order

    x = grid(*[np.linspace(-1, 1, 41)] * 2)
    x = x[(x.sum(axis=1) <= 1 + 1e-9) & (x.sum(axis=1) >= -0.5 - 1e-9)]
    yield "2 factors in a band", f"{cube(2)} --subject-to '-0.5 <= a + b <= 1'", 10, x, second_order

    x = grid(*[np.linspace(-1, 1, 9)] * 4)
    x = x[(x.sum(axis=1) <= 1) & (x[:, 0] - 2 * x[:, 1] <= 1)]
    rules = "--subject-to 'a + b + c + d <= 1' --subject-to 'a - 2*b <= 1'"
    yield "4 factors, 2 constraints", f"{cube(4)} {rules}", 20, x, second_order

    x = grid(range(10, 61, 2), range(10, 51, 2), range(0, 21, 2))
    x = np.column_stack([x, 100 - x.sum(axis=1)])
    x = x[(x[:, 3] >= 4) & (x[:, 3] <= 40)]
    parts = "--factor a=10:60 --factor b=10:50 --factor c=0:20 --factor d=4:40"
    yield "4 bounded parts", f"{parts} --subject-to a+b+c+d=100", 14, x, lambda x: scheffe(x / 100)

    x = grid(np.arange(-1, 1.1, 0.25), [-1, -0.5, 1], [-1, 0, 1], range(3))
    x = x[(x[:, 3] < 2) | (x[:, 0] <= 0)]
    options = "--factor a=-1:1:0.25 --factor b=-1|-0.5|1 --factor c=-1:1:1 --factor d=0|1|2"
    options += " --exclude 'd = 2 and a > 0'"
    yield "steps, lists and an exclusion", options, 20, x, second_order


def efficiencies():
    for (name, options, runs, points, model), criterion in itertools.product(problems(), "di"):
        rows, rng, moments = model(points), np.random.default_rng(0), None
        if criterion == "i":
            if name.endswith(" factors"):  # The grid is too coarse to stand for the cube.
                moments = model(rng.uniform(-1, 1, (100_000, points.shape[1])))
            moments = rows if moments is None else moments
            moments = moments.T @ moments / len(moments)
        began = time.process_time()
        ours = design(f"{options} --runs {runs} --criterion {criterion}")
        seconds, best = time.process_time() - began, np.inf
        while time.process_time() < began + seconds + SEARCH_SECONDS:
            best = min(best, fedorov(rows, runs, rng, moments))
        plain = design(f"{options} --runs {runs}")
        shares = [f"{best / loss(model(x), moments):.1%}" for x in (ours, plain)]
        yield [name, runs, criterion.upper(), *shares, seconds]


def screen(settings, seed, coefficient=3.0):
    """Whether `analyze` calls all active terms clear, and how many others it fits.

    Three factors are active and two of them interact. From low to high, each changes the response
    by twice the coefficient, in units of the noise.
    """
    rng = np.random.default_rng(seed)
    active = rng.choice(settings.shape[1], 3, replace=False)
    pair = sorted(active[:2])
    columns = np.column_stack([settings[:, active], settings[:, pair].prod(axis=1)])
    y = 50 + columns @ rng.choice([-coefficient, coefficient], 4) + rng.normal(size=len(settings))
    names = NAMES[: settings.shape[1]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "r.csv")
        np.savetxt(path, np.c_[settings, y], "%.2f", ",", header=",".join(names + "y"), comments="")
        found = json.loads(gresp(f"analyze {shlex.quote(str(path))} --maximize y --json"))
    true = {*(names[i] for i in active), "*".join(names[i] for i in pair)}
    fitted = {each["term"] for each in found["coefficients"][1:]}
    return true <= set(found["clear"]), len(fitted - true)


def screens():
    for kind in ("dsd", "plackett-burman", "factorial --runs 16"):
        settings = design(f"{cube(8)} --kind {kind}")
        found, false = np.array([screen(settings, seed) for seed in range(100)]).T
        yield [kind, len(settings), int(found.sum()), float(false.mean())]


def main():
    print_table(["design", "runs", "all found, of 100", "false terms"], list(screens()))
    print()
    header = ["study", "runs", "criterion", "optimal", "fill", "CPU s"]
    print_table(header, list(efficiencies()))
