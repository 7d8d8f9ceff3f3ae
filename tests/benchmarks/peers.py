"""The learners that the search is compared with, as a careful user would run them."""

import warnings

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

MOST_GAUSSIAN_PROCESS_ROWS = 2_000

warnings.filterwarnings("ignore", category=ConvergenceWarning)


def split(rows, seed):
    """Four fifths of the rows for training, and the rest for testing."""
    return np.split(np.random.default_rng(seed).permutation(rows), [int(0.8 * rows)])


def tuned_neighbors(learner):
    grid = {
        "near__n_neighbors": [1, 2, 3, 5, 8, 12, 20, 30],
        "near__weights": ["uniform", "distance"],
        "near__p": [1, 2],
    }
    pipeline = Pipeline([("scale", StandardScaler()), ("near", learner)])
    return GridSearchCV(pipeline, grid, cv=KFold(5, shuffle=True, random_state=0))


def regressors(rows, inputs):
    from catboost import CatBoostRegressor

    peers = {
        "tuned k-NN": tuned_neighbors(KNeighborsRegressor()),
        "forest": RandomForestRegressor(random_state=0),
        "boosting": HistGradientBoostingRegressor(random_state=0),
        "CatBoost": CatBoostRegressor(verbose=0, allow_writing_files=False),
    }
    if rows <= MOST_GAUSSIAN_PROCESS_ROWS:
        matern = kernels.ConstantKernel() * kernels.Matern(np.ones(inputs), nu=2.5)
        process = GaussianProcessRegressor(matern + kernels.WhiteKernel(0.1), normalize_y=True)
        peers["Gaussian process"] = make_pipeline(StandardScaler(), process)
    return peers


def classifiers():
    return {
        "tuned k-NN": tuned_neighbors(KNeighborsClassifier()),
        "forest": RandomForestClassifier(random_state=0),
    }
