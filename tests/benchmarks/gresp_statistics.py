"""How often gresp's tests, guesses and chances are right, on synthetic studies.

All goes through the commands, so that `--parts plots` can also be run on another release.
"""

import argparse
import itertools
import json
import shlex
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from gresp.cli import tool
from tests.benchmarks.common import print_table


def gresp(command, runs, options):
    with tempfile.TemporaryDirectory() as folder:
        runs.to_csv(path := Path(folder, "runs.csv"), index=False)
        words = [command, str(path), *shlex.split(options), "--json"]
        done = CliRunner().invoke(tool, words, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def frame(rows):
    return pd.DataFrame(np.array(rows, float), columns=list("abcdef"[: len(rows[0])]))


def grid(*levels):
    return frame(list(itertools.product(*levels)))


def ccd(factors, centres=4):
    corners = list(itertools.product([-1, 1], repeat=factors))
    axes = factors**0.5 * np.eye(factors)
    return frame([*corners, *axes, *-axes, *np.zeros((centres, factors))]).round(3)


def quadratic(runs, rng, size=2.0):
    """Random effects of about so many times the noise."""
    x = runs.to_numpy(float)
    bend = rng.normal(0, size / 3, (x.shape[1],) * 2)
    return 50 + x @ rng.normal(0, size, x.shape[1]) + (x @ bend * x).sum(axis=1)


def split_plot(rng, ratio, effect=0.0):
    """8 plots of 4 runs, of which one in ten is lost. `a` is hard to change."""
    plots = rng.permutation(8)
    runs = pd.concat(
        grid([plot % 2 * 2 - 1], [-1, 1], [-1, 1]).sample(frac=1, random_state=rng).assign(plot=n)
        for n, plot in enumerate(plots, 1)
    )
    errors = ratio * rng.normal(size=9)[runs["plot"]] + rng.normal(size=32)
    runs["y"] = (50 + effect * runs.a + 2 * runs.b - runs.c + errors).round(2)
    return runs[rng.random(32) > 0.1]


def plots(studies):
    """How often a whole-plot factor with no effect is called clear."""
    rows = []
    for ratio in (0, 0.5, 1, 2):
        runs = [split_plot(np.random.default_rng([1, seed]), ratio) for seed in range(studies)]
        ways = ["--group plot", "", "--ignore plot --group none"]
        if "--group" not in CliRunner().invoke(tool, ["help", "analyze"]).stdout:
            ways = ["--ignore plot"]
        found = [[gresp("analyze", each, f"--maximize y {way}") for each in runs] for way in ways]
        rows.append(
            [ratio, *(f"{np.mean(['a' in f['clear'] for f in some]):.1%}" for some in found)]
        )
    print_table(["plots' deviation, over the runs'", *(way or "no option" for way in ways)], rows)


def shuffled(runs, rng):
    return runs.sample(frac=1, random_state=rng).reset_index(drop=True)


def dated(runs):
    return runs.assign(date=pd.date_range("2026-03-01", periods=len(runs)).date)


def in_replicates(rng):
    runs = pd.concat([grid([-1, 0, 1], [-1, -0.3, 0.3, 1])] * 4, ignore_index=True)
    return runs, lambda runs: runs.assign(block=np.repeat(["I", "II", "III", "IV"], 12))


LAYOUTS = {  # the settings, and what else the file has
    "a ccd of 3 factors, random order": lambda rng: (shuffled(ccd(3), rng), lambda runs: runs),
    "the same in standard order": lambda rng: (ccd(3), lambda runs: runs),
    "30 random runs of 2, with dates": lambda rng: (
        frame(rng.uniform(-1, 1, (30, 2))).round(2),
        dated,
    ),
    "2^4 with its repeats in a row": lambda rng: (
        grid(*[[-1, 1]] * 4).loc[np.arange(16).repeat(2)],
        lambda runs: runs,
    ),
    "3 x 4 in 4 blocks, standard order": in_replicates,
}


def guesses(studies):
    """How often each guess is announced, where there is nothing to find and where there is."""

    def said(layout, seed, drift):
        rng = np.random.default_rng([2, seed])
        runs, complete = LAYOUTS[layout](rng)
        y = quadratic(runs, rng) + rng.normal(size=len(runs)) + np.linspace(0, drift, len(runs))
        found = gresp("analyze", complete(runs).assign(y=y.round(2)), "--maximize y")
        return (
            found["groups"] != [],
            found["drift"] is not None,
            found["family"] != "normal",
            any(term["term"].count("*") > 1 for term in found["coefficients"]),
        )

    rows = []
    for layout in LAYOUTS:
        false = np.mean([said(layout, seed, 0) for seed in range(studies)], axis=0)
        found = np.mean([said(layout, seed, 6)[1] for seed in range(studies // 5)])
        rows.append([layout, *(f"{share:.1%}" for share in false), f"{found:.0%}"])
    names = ["groups", "drift", "another scale", "third order", "a true drift of 6 noises"]
    print_table(["runs", *names], rows)


PARTS = {part.__name__: part for part in (plots, guesses)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        print(PARTS[part].__doc__)
        PARTS[part](options.studies)
