"""How often gresp's tests, guesses and chances are right, on synthetic studies.

All goes through the commands, so that `--parts plots` can also be run on another release.
"""

import argparse
import itertools
import json
import os
import shlex
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.stats import multivariate_normal

from gresp.cli import tool
from tests.benchmarks.common import print_table, run_process, script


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


def limited_study(rng, factors, copies, in_plots, opposed):
    """Runs, the limits of u and v, and their true means and errors.

    If y is `opposed` to the limits it is u + v, so that the optimum always presses on both.
    """
    runs = shuffled(pd.concat([ccd(factors)] * copies), rng)
    if in_plots:
        runs = pd.concat([grid([plot % 3 - 1], *[[-1, 0, 1]] * 2) for plot in range(9)])
        runs = runs.assign(plot=np.arange(81) // 9).groupby("plot").sample(4, random_state=rng)
    names, seeds = list("abc"[:factors]), rng.integers(2**32, size=2)

    def means(settings):
        return np.column_stack([quadratic(settings, np.random.default_rng(s)) for s in seeds])

    correlation = rng.uniform(-0.8, 0.8)
    errors = np.array([[1, correlation], [correlation, 1]])
    results = means(runs[names]) + rng.multivariate_normal([0, 0], errors, len(runs))
    if in_plots:
        results += rng.multivariate_normal([0, 0], errors, 9)[runs["plot"]]
    true = means(runs[names])
    goal = true.sum(axis=1) if opposed else quadratic(runs[names], rng)
    runs = runs.assign(y=goal + rng.normal(size=len(runs)), u=results[:, 0])
    limits = np.quantile(true, 0.7, axis=0).round(2)
    return runs.assign(v=results[:, 1]).round(3), limits, means, errors * (1 + in_plots)


def limits(studies):
    """The stated and the true chance that a run at the optimum meets two limits."""

    def judged(seed, factors, copies, in_plots, opposed, option):
        rng = np.random.default_rng([3, seed])
        runs, (u, v), means, errors = limited_study(rng, factors, copies, in_plots, opposed)
        rules = f"--maximize y --subject-to 'u <= {u}' --subject-to 'v <= {v}' {option}"
        found = gresp("optimize", runs, rules + (" --group plot" if in_plots else ""))
        (mean,) = means(pd.DataFrame([found["point"]]))
        true = multivariate_normal(mean, errors, seed=0).cdf([u, v])
        stated = found["reliability"]
        return stated, true, abs(stated - true), (mean <= [u, v]).mean()

    layouts = {
        "ccd of 2": (2, 1, False),
        "the same, twice": (2, 2, False),
        "ccd of 3": (3, 1, False),
        "9 plots of 4": (3, 1, True),
    }
    ways = [(False, ""), (False, "--reliability 0.9"), (True, ""), (True, "--confidence 0")]
    rows = []
    for (name, layout), way in itertools.product(layouts.items(), ways):
        found = np.mean([judged(seed, *layout, *way) for seed in range(studies // 5)], axis=0)
        rows.append([name, "opposed" if way[0] else "unrelated", way[1], *found])
    names = ["stated", "true", "mean gap", "means within their limit"]
    print_table(["runs", "goal", "option", *names], rows)


def speed(_):
    """CPU seconds of whole commands, for 50 runs of six factors and four goals."""
    rng = np.random.default_rng(4)
    runs = frame(rng.uniform(-1, 1, (50, 6))).round(2)
    runs = runs.assign(**{name: quadratic(runs, rng) + rng.normal(size=50) for name in "wxyz"})
    factors = " ".join(f"--factor {name}=-1:1" for name in "abcdef")
    four = "--maximize w --minimize x --maximize y --minimize z"
    bounded = f"{four} --subject-to 'x <= 50' --subject-to 'y >= 50' --reliability 0.9"
    with tempfile.TemporaryDirectory() as folder:
        runs.round(2).to_csv(path := Path(folder, "runs.csv"), index=False)

        def seconds(line, goals):
            command, *options = shlex.split(f"{line} {factors} {goals}")
            before = sum(os.times()[2:4])
            run_process([script("gresp"), command, path, *options])
            return sum(os.times()[2:4]) - before

        one = min(
            seconds("optimize", "--maximize w --ignore x --ignore y --ignore z") for _ in "123"
        )
        rows = [["optimize, one goal", one, 1.0, "", ""]]
        for line in (
            *("optimize", "optimize --pareto", "analyze", "predict --query '0 0 0 0 0 0'"),
            *("suggest --count 4", "suggest --count 4 --pareto", "graph"),
            f"report --out '{folder}/r.html'",
        ):
            took = [seconds(line, goals) for goals in (four, bounded)]
            rows.append([line.split(" '")[0], *(x for each in took for x in (each, each / one))])
    print_table(["command", "seconds", "times one goal", "with two limits", "times one goal"], rows)


PARTS = {part.__name__: part for part in (plots, guesses, limits, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        print(PARTS[part].__doc__)
        PARTS[part](options.studies)
