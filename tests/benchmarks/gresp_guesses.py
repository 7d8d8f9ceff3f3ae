"""What gresp's guesses about the runs change on tables of real experiments, and if it helps.

Each table is read as it comes, with no factor declared: whole, and as random studies of 30 runs
whose other rows are held out. Then each of those studies gets one planted typo.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from gmbl import GmblError
from gresp import Study
from tests.benchmarks.common import data_folder, print_table

LABS = "alkox arylation barrel catalysts coupling dyes fullerenes pce10 silver suzuki"
EXPERIMENTS = "cake etch fishp mpv oats plasma solder stackloss wool"
MINIMIZED = ("silver", "dyes", "pce10", "catalysts", "solder", "stackloss")
YIELDS = ("alkox", "arylation", "coupling", "suzuki")
GUESSES = {  # by their notices
    "results left out": "Suspect run",
    "settings left out": r"Line \d+ .* left out",
    "limits": "is taken to be",
    "mixture": "parts of a mixture",
    "columns left out": "Not taken as a factor",
    "does not apply": "not to apply",
    "stops to ask": "Which columns are settings|is spelled",
}


class Trial:
    """A table's runs as a study, with the guesses or without those that can be turned off."""

    def __init__(self, name, runs, guesses=True):
        self.response = "y" if "y" in runs else runs.columns[-1]
        goal = {"minimize" if name in MINIMIZED else "maximize": self.response}
        off = {} if guesses else {"keep_outliers": True, "bounds": {self.response: (None, None)}}
        self._folder = tempfile.TemporaryDirectory()
        runs.to_csv(path := Path(self._folder.name, "runs.csv"), index=False)
        try:
            self.study = Study(path, **goal, **off)
            self.best = self.study.best()
            self.notices = self.best.notices
        except GmblError as error:
            self.study, self.notices = None, [str(error)]

    def guesses(self):
        return Counter(
            g for g, words in GUESSES.items() for n in self.notices if re.search(words, n)
        )

    def error(self, held):
        """The RMSE on the rows whose levels the study knows."""
        found = self.study.predict(held.drop(columns=self.response))
        errors = found[f"{self.response}_pred"] - held[self.response].to_numpy()
        return np.sqrt(np.mean(errors[found.status != "unseen"] ** 2))


def tables():
    for folder, names in (("labs", LABS), ("experiments", EXPERIMENTS)):
        for name in names.split():
            yield name, pd.read_csv(data_folder() / folder / f"{name}.csv")


def studies(table, seeds):
    table = table.drop(columns="wp", errors="ignore")  # It numbers the plots, so gresp would ask.
    size = min(30, int(0.8 * len(table)))
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(table))
        yield seed, table.iloc[order[:size]].reset_index(drop=True), table.iloc[order[size:]]


def whole():
    lines = []
    for name, table in tables():
        found = Trial(name, table).guesses()
        lines.append([name, len(table), *(found[guess] for guess in GUESSES)])
    print_table(["whole table", "rows", *GUESSES], lines)


def held_out(seeds):
    lines, ratios = [], []
    for name, table in tables():
        found, errors, tops = Counter(), [], []
        for _, runs, held in studies(table, seeds):
            trial = Trial(name, runs)
            found += trial.guesses()
            if trial.study:
                errors.append([trial.error(held), Trial(name, runs, False).error(held)])
                tops.append(trial.best.predicted[trial.response])
        ratios.append(np.divide(*np.mean(errors, axis=0)))
        plausible = [max(t.value for t in tops), np.mean([t.high > 100 for t in tops])]
        lines.append([name, *(found[guess] for guess in GUESSES), ratios[-1]])
        lines[-1] += plausible if name in YIELDS else ["", ""]
    header = ["RMSE over that without", "highest predicted yield", "intervals past 100"]
    print_table([f"{seeds} studies of", *GUESSES, *header], lines)
    print(
        f"RMSE with the guesses over without, geometric mean: {np.exp(np.log(ratios).mean()):.3f}"
    )


def planted(seeds):
    """A typo is planted in a cell above its column's median, where it is large enough to matter."""
    lines = []
    for kind, times in (("result", 10), ("result", 0.1), ("setting", 10)):
        caught, ratios = [], []
        for name, table in tables():
            for seed, runs, held in studies(table, seeds):
                clean, rng = Trial(name, runs), np.random.default_rng(seed)
                numbers = runs.drop(columns=clean.response).select_dtypes("number").columns
                if not clean.study or (kind == "setting" and numbers.empty):
                    continue
                column = clean.response if kind == "result" else rng.choice(numbers)
                sizes = runs[column].abs()
                row = rng.choice(np.flatnonzero((sizes >= sizes.median()) & (sizes > 0)))
                runs = runs.astype({column: float})
                runs.loc[row, column] = float(f"{runs.loc[row, column] * times:.12g}")
                if (trial := Trial(name, runs)).study:
                    named = rf"(Suspect run on line|Line) {row + 2}\b"
                    caught.append(any(re.match(named, text) for text in trial.notices))
                    errors = trial.error(held), Trial(name, runs, False).error(held)
                    ratios.append(np.divide(errors, clean.error(held)))
        means = np.exp(np.log(ratios).mean(axis=0))
        lines.append([f"{kind} x {times}", len(caught), f"{np.mean(caught):.0%}", *means])
    print_table(
        ["typo", "studies", "named", "RMSE over the clean study's", "without guesses"], lines
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    whole()
    held_out(seeds)
    planted(seeds // 2)
