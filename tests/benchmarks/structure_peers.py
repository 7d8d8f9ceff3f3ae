"""The peers for groups and series: a mixed model, CatBoost and exponential smoothing.

Each takes the training rows, whose last column is the output, and predicts the test rows.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd


def mixed(train, test):
    """Splines and factors, and for each group of the first column a level and perhaps a slope."""
    from patsy import dmatrix
    from statsmodels.api import MixedLM

    group, *inputs, output = train.columns
    both, cut = pd.concat([train, test], ignore_index=True), len(train)
    numbers = [name for name in inputs if pd.api.types.is_numeric_dtype(both[name])]
    both[numbers] = (both[numbers] - train[numbers].mean()) / train[numbers].std()
    within = [name for name in numbers if train.groupby(group)[name].nunique().max() > 1]
    curved = [name for name in within if train[name].nunique() > 4]
    terms = [f"bs(Q('{name}'), df=4)" if name in curved else f"Q('{name}')" for name in inputs]
    fixed = np.asarray(dmatrix("+".join(["1", *terms]), both))
    fixed = fixed @ np.linalg.svd(fixed[:cut])[2][: np.linalg.matrix_rank(fixed[:cut])].T
    random = np.column_stack([np.ones(len(both)), both[within[:1]]])
    with warnings.catch_warnings(action="ignore"):
        model = MixedLM(train[output].to_numpy(float), fixed[:cut], train[group], random[:cut])
        fit = model.fit(method=["powell"])
    effects = {label: np.asarray(effect) for label, effect in fit.random_effects.items()}
    own = [effects.get(label, 0 * random[0]) for label in test[group]]
    return fixed[cut:] @ fit.fe_params + (random[cut:] * own).sum(axis=1)


def catboost(train, test):
    from catboost import CatBoostRegressor

    group, *inputs, output = train.columns
    labels = [group, *(name for name in inputs if not pd.api.types.is_numeric_dtype(train[name]))]
    x, queries = (
        each[[group, *inputs]].astype(dict.fromkeys(labels, str)) for each in (train, test)
    )
    model = CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False)
    return model.fit(x, train[output], cat_features=labels).predict(queries)


def by_series(forecast, train, test, series, time, season):
    """`forecast(values, leads, season)` for each series. `series` lists the columns of labels."""
    predictions = pd.Series(np.nan, test.index)
    past, future = (each.assign(all=0).sort_values(time) for each in (train, test))
    histories = dict(iter(past.groupby(["all", *series])))
    for label, rows in future.groupby(["all", *series]):
        values = histories[label][train.columns[-1]].to_numpy(float)
        predictions[rows.index] = forecast(values, len(rows), season)
    return predictions.to_numpy()


def naive(values, leads, season):
    return np.resize(values[-season:], leads)


def ets(values, leads, season):
    """The exponential smoothing of least AICc."""
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    kinds = ["add", "mul"] if values.min() > 0 else ["add"]
    seasonals = [None, *kinds] if 1 < season <= min(len(values) / 2, 24) else [None]
    trends, fits = [(None, False), ("add", False), ("add", True)], []
    for error, (trend, damped), seasonal in product(kinds, trends, seasonals):
        if (error, seasonal) != ("add", "mul"):
            with warnings.catch_warnings(action="ignore"):
                model = ETSModel(values, error, trend, damped, seasonal, seasonal and season)
                fits.append(model.fit(disp=False))
    return min(fits, key=lambda fit: np.nan_to_num(fit.aicc, nan=np.inf)).forecast(leads)
