"""Four learners at their defaults, for tables with text and gaps (group bench)."""

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

PEERS = ("boosting", "catboost", "forest", "linear")
MANY_CLASSES = 10  # with more, CatBoost's target statistics take minutes, so it gets one-hot levels


def predict(peer, x, y, queries):
    """(queries, 1) for a numeric `y`; for text, the probability of each of its sorted classes."""
    learner, queries = fitted(peer, x, y), _with_missing_level(queries)
    return learner.predict(queries)[:, None] if is_numeric(y) else learner.predict_proba(queries)


def fitted(peer, x, y):
    text = [name for name in x if not is_numeric(x[name])]
    return _learner(peer, not is_numeric(y), text, y.nunique()).fit(_with_missing_level(x), y)


def _with_missing_level(x):
    return x.fillna({name: "(missing)" for name in x if not is_numeric(x[name])})


def is_numeric(column):
    return column.dtype.kind in "iuf"


def _learner(peer, classes, text, values):
    kind = "Classifier" if classes else "Regressor"
    if peer == "catboost":
        import catboost

        one_hot = {"one_hot_max_size": 255} if classes and values > MANY_CLASSES else {}
        return getattr(catboost, f"CatBoost{kind}")(
            verbose=0, allow_writing_files=False, thread_count=1, cat_features=text, **one_hot
        )
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if peer == "boosting":
        coded = ColumnTransformer([("levels", levels, text)], remainder="passthrough")
        boosting = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
        return make_pipeline(coded, boosting)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    coded = ColumnTransformer([("levels", levels, text)], remainder=numbers)
    if peer == "forest":
        return make_pipeline(coded, getattr(ensemble, f"RandomForest{kind}")(300, random_state=0))
    if classes:
        linear = linear_model.LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=300)
    else:
        linear = linear_model.RidgeCV(np.logspace(-3, 3, 13))
    return make_pipeline(coded, linear)
