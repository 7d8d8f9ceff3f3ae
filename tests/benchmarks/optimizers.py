"""gresp and its peers. Each spends a problem's runs on `measure`, and recommends a point.

`measure(unit)` is noisy, and NaN where a run fails.
"""

import warnings

import numpy as np

from gresp.acquisition.proposals import suggest
from gresp.optimization.objectives import Goal
from gresp.optimization.options import StudyOptions
from gresp.space import DesignSpace, Factor
from gresp.surfaces.experiments import Experiments
from tests.gresp.cases import optimize


def gresp(problem, measure, seed, strategy="auto", surface="auto", batch=1):
    space = DesignSpace([Factor(f"x{i}", 0, 1) for i in range(problem.factors)])
    goals, options = [Goal("y", "minimize")], StudyOptions(seed, surface=surface)
    x, y = np.empty((0, problem.factors)), np.empty((0, 1))

    def so_far():
        return Experiments(x, y, ("y",), np.isnan(y[:, 0]))

    for _ in range(problem.runs // batch):
        for point in suggest(space, goals, so_far(), batch, strategy, options=options).settings:
            x, y = np.vstack([x, point]), np.vstack([y, measure(point)])
    return optimize(space, goals, so_far(), options=options).settings


def tpe(problem, measure, seed):
    """Optuna's default sampler, and its best trial."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    names = [f"x{i}" for i in range(problem.factors)]
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(
        lambda trial: measure(np.array([trial.suggest_float(name, 0, 1) for name in names])),
        n_trials=problem.runs,
    )
    return np.array([study.best_params[name] for name in names])


def gaussian_process(problem, measure, seed):
    """scikit-learn's Matern 5/2 process with a length per factor and fitted noise, refitted for
    every run of expected improvement after a Latin hypercube. It recommends the optimum of its
    mean. Failed runs count as the worst result so far.
    """
    from scipy.special import ndtr
    from scipy.stats import qmc
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng, size = np.random.default_rng(seed), problem.factors
    x = qmc.LatinHypercube(size, seed=seed).random(max(10, 2 * size + 2))
    y = np.array([measure(point) for point in x])
    matern = kernels.Matern(np.full(size, 0.5), (0.03, 30), nu=2.5)
    signal = kernels.ConstantKernel(1, (1e-2, 1e4)) * matern
    fresh = kernel = signal + kernels.WhiteKernel(1e-2, (1e-8, 1))

    def fit(starts):
        values = np.where(np.isnan(y), np.nanmax(y), y)
        values = (values - values.mean()) / values.std()
        with warnings.catch_warnings(action="ignore"):
            fits = [GaussianProcessRegressor(start).fit(x, values) for start in starts]
        return max(fits, key=lambda model: model.log_marginal_likelihood_value_)

    def maximize(score):
        points = np.vstack([x, rng.random((1000, size))])
        for reach in (0.1, 0.05, 0.02, 0.01, 0.003):
            best = points[np.argsort(-score(points))[:5]]
            nearby = np.tile(best, (40, 1)) + reach * rng.standard_normal((200, size))
            points = np.vstack([best, np.clip(nearby, 0, 1)])
        return points[score(points).argmax()]

    def improvement(points):
        mean, deviation = model.predict(points, return_std=True)
        deviation = np.sqrt(np.maximum(deviation**2 - kernel.k2.noise_level, 1e-14))
        z = (to_beat - mean) / deviation
        return deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))

    while len(x) < problem.runs:
        model = fit([kernel, fresh] if len(x) % 5 == 0 else [kernel])
        kernel, to_beat = model.kernel_, model.predict(x).min()
        point = maximize(improvement)
        x, y = np.vstack([x, point]), np.append(y, measure(point))
    model = fit([kernel, fresh])
    return maximize(lambda points: -model.predict(points))
