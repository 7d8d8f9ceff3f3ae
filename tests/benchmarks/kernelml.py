"""KernelML beside scipy's differential evolution and cma; its overhead; density factorization.

Needs the bench group. Takes about two minutes.
"""

import contextlib
import time
from dataclasses import dataclass, field

import numpy as np

from gresp import kernelml
from tests.benchmarks.common import print_table
from tests.kernelml import problems

BUDGETS = (5_000, 20_000)
SEEDS = range(5)
SOLVED = 1e-8

# The original KernelML package no longer installs, so these figures are recorded, not rerun.
ORIGINAL = {
    ("sphere", 5): (2e-5, 0),
    ("sphere", 10): (0.021, 0),
    ("rosenbrock", 5): (1.2, 5e-6),
    ("rosenbrock", 10): (47, 1.8),
    ("rastrigin", 5): (5.8, 2),
    ("rastrigin", 10): (40, 2.5),
    ("ackley", 5): (0.011, 2e-8),
    ("ackley", 10): (0.58, 7e-5),
}
OTHERS = ("ellipsoid", "absolute", "sharp_ridge", "zakharov", "levy", "schaffer", "styblinski_tang")
VARIANTS = {
    "rotated": {"rotated": True},
    "moved by 1000": {"origin": 1000.0},
    "loss x 1e6": {"factor": 1e6},
    "clipped to the box": {"clipped": True},
}


class Finished(Exception):
    pass


@dataclass
class Trial:
    """A shifted function in the start box origin +- 5, which records every loss in order."""

    name: str
    size: int
    seed: int
    rotated: bool = False
    origin: float = 0.0
    factor: float = 1.0
    clipped: bool = False
    losses: list = field(default_factory=list)

    def __post_init__(self):
        random = np.random.default_rng(self.seed)
        shift = random.uniform(-2, 2, (self.size, 1))
        self.optimum = self.origin + shift + (self.name == "rosenbrock")
        turn = np.linalg.qr(random.normal(size=(self.size, self.size)))[0]
        self.turn = turn if self.rotated else np.eye(self.size)
        self.low, self.high = self.origin - 5, self.origin + 5

    def __call__(self, points):
        losses = getattr(problems, self.name)(self.turn @ (points - self.optimum))
        self.losses.extend(losses)
        if losses.min() < SOLVED or len(self.losses) >= max(BUDGETS):
            raise Finished
        return self.factor * losses


def run_kernelml(trial):
    clip = (lambda W: W.clip(trial.low, trial.high)) if trial.clipped else None
    optimizer = kernelml.KernelML(
        lambda X, y, W: trial(W), parameter_transform_fcn=clip, seed=trial.seed
    )
    optimizer.optimize(
        None,
        None,
        trial.size,
        number_of_realizations=max(BUDGETS),
        number_of_random_simulations=100,
        prior_uniform_low=trial.low,
        prior_uniform_high=trial.high,
        print_feedback=False,
    )


def run_differential_evolution(trial):
    from scipy.optimize import differential_evolution

    bounds = [(trial.low, trial.high)] * trial.size
    random = np.random.default_rng(trial.seed)
    while True:
        differential_evolution(
            lambda point: trial(point[:, None])[0], bounds, tol=0, polish=False, seed=random
        )


def run_cma(trial):
    import cma

    random = np.random.default_rng(trial.seed)
    cma.fmin2(
        None,
        lambda: random.uniform(trial.low, trial.high, trial.size),
        (trial.high - trial.low) / 4,
        {"seed": trial.seed + 1, "verbose": -9},
        parallel_objective=lambda points: list(trial(np.array(points).T)),
        restarts=20,
    )


RIVALS = {"KernelML": run_kernelml, "diff. evolution": run_differential_evolution, "cma": run_cma}


def median_losses(run, name, size, **variant):
    """The best loss at each budget: the median of the seeds, and 0 once it is solved."""
    results = []
    for seed in SEEDS:
        trial = Trial(name, size, seed, **variant)
        with contextlib.suppress(Finished):
            run(trial)
        results.append([min(trial.losses[:budget]) for budget in BUDGETS])
    medians = np.median(results, axis=0)
    return np.where(medians < SOLVED, 0, medians)


def show(losses):
    return " / ".join(f"{float(f'{loss:.2g}'):g}" for loss in losses)


def as_good(ours, theirs):
    """Two runs that end in one local minimum differ by rounding alone."""
    return int((ours <= theirs * (1 + 1e-6)).sum())


def against_peers():
    rows, beats_older, beats_cma = [], 0, 0
    for (name, size), original in ORIGINAL.items():
        ours, evolution, cma = (median_losses(run, name, size) for run in RIVALS.values())
        beats_older += as_good(ours, np.minimum(original, evolution))
        beats_cma += as_good(ours, cma)
        rows.append([name, size, *map(show, (ours, evolution, cma, original))])
    print_table(["problem", "p", *RIVALS, "original"], rows)
    print(f"\nAs good as the original and differential evolution in {beats_older} of 16 cells,")
    print(f"and as good as cma in {beats_cma}.\n")


def variants():
    rows = [
        [name, size]
        + [show(median_losses(run_kernelml, name, size, **how)) for how in VARIANTS.values()]
        for name, size in ORIGINAL
    ]
    print_table(["problem", "p", *VARIANTS], rows)


def other_functions():
    rows = [
        [name, *(show(median_losses(run, name, 10, rotated=True)) for run in RIVALS.values())]
        for name in OTHERS
    ]
    print_table(["rotated, p = 10", *RIVALS], rows)


def exponential_fits():
    """With all defaults, from the box -1 to 1. Solved is within 1% of the least squares."""
    solved, evaluations, seeds = 0, 0, range(200)
    for seed in seeds:
        loss, least = problems.exponential_fit(seed)
        optimizer = kernelml.KernelML(lambda X, y, W, loss: loss(W), seed=seed)
        optimizer.optimize(None, None, 3, [loss], print_feedback=False)
        solved += optimizer.loss < 1.01 * least
        evaluations += optimizer.evaluations
    row = [len(seeds), solved, evaluations / len(seeds)]
    print_table(["exponential fits", "solved", "mean evaluations"], [row])


def overhead():
    """CPU seconds for 20,000 evaluations of a loss that costs next to nothing."""
    import cma

    rows = []
    for size in (10, 200):
        began = time.process_time()
        optimizer = kernelml.KernelML(lambda X, y, W: problems.rosenbrock(W), seed=0)
        optimizer.optimize(None, None, size, convergence_z_score=0, print_feedback=False)
        ours = time.process_time() - began

        began = time.process_time()
        peer = cma.CMAEvolutionStrategy(np.ones(size), 0.5, {"popsize": 1000, "verbose": -9})
        for _ in range(optimizer.kmldata.cycle_number):
            points = peer.ask()
            peer.tell(points, problems.rosenbrock(np.array(points).T))
        theirs = time.process_time() - began
        rows.append([size, optimizer.kmldata.cycle_number, ours, theirs, ours / theirs])
    print_table(["p", "cycles of 1,000", "KernelML, CPU s", "cma, CPU s", "ratio"], rows)


def blobs():
    rows = []
    for dimensions in (2, 5):
        began, errors = time.process_time(), []
        for seed in range(10):
            centres, X = problems.three_blobs(dimensions, seed)
            boxes = kernelml.region_estimator.DensityFactorization(3, seed=seed).optimize(X)
            errors.append(np.abs(centres[:, None] - boxes.centroids_).max(axis=2).min(axis=1).max())
        seconds = (time.process_time() - began) / len(errors)
        rows.append([dimensions, sum(error < 1 for error in errors), max(errors), seconds])
    print_table(["columns", "seeds of 10 right", "worst centre, in deviations", "CPU s"], rows)


def main():
    print(f"Best loss after {BUDGETS[0]:,} / {BUDGETS[1]:,} evaluations; 0 is under {SOLVED}.\n")
    against_peers()
    for table in (variants, other_functions, exponential_fits, overhead, blobs):
        table()
        print()
