"""scikit-learn estimators. With no arguments they search for a model in `fit`."""

import warnings
import zlib
from collections.abc import Sequence
from datetime import date, time, timedelta
from functools import partial
from typing import Any, Self

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.bounds import Limits
from gmbl.data.dataset import Dataset
from gmbl.engine.runtime.options import options
from gmbl.errors import GmblError, GmblWarning
from gmbl.inspection.prediction import Prediction, query_notices
from gmbl.model import Model, as_searched

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'gmbl.sklearn needs scikit-learn 1.6 or later: pip install "scikit-learn>=1.6"'
    ) from error

_MOST_COPIES = 10


class _Estimator(BaseEstimator):
    def __init__(
        self,
        gmstring: str | None = None,
        *,
        spec: str | None = None,
        metric: str = "rmse",
        max_inputs: int | None = None,
        seconds: float | None = None,
        time: bool = False,
        categorical: Sequence[str | int] = (),
        seed: int = 0,
        threads: int | None = None,
        horizon: int | None = None,
        keep_outliers: bool = False,
        family: str | None = None,
        use: Sequence[str] = (),
        bounds: Limits | None = None,
        time_column: Sequence[str | int] = (),
        series: Sequence[str | int] = (),
        independent: bool = False,
    ) -> None:
        self.gmstring = gmstring
        self.spec = spec
        self.metric = metric
        self.max_inputs = max_inputs
        self.seconds = seconds
        self.time = time
        self.categorical = categorical
        self.seed = seed
        self.threads = threads
        self.horizon = horizon
        self.keep_outliers = keep_outliers
        self.family = family
        self.use = use
        self.bounds = bounds
        self.time_column = time_column
        self.series = series
        self.independent = independent

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    @property
    def _takes_gaps(self) -> bool:
        return self.gmstring is None and self.spec is None

    @property
    def _finite(self) -> dict[str, Any]:
        return {"ensure_all_finite": "allow-nan" if self._takes_gaps else True}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _validated(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        """scikit-learn's checks. A table with types of its own is left for gmbl to read."""
        if self.gmstring is not None and self.spec is not None:
            raise GmblError("give a gmstring to use, or a spec to search, but not both")
        if _has_types(X):
            y = validate_data(self, y=y, **checks)
            validate_data(self, X, skip_check_array=True)
            check_consistent_length(X, y)
            return X, y
        checks |= self._finite
        return validate_data(self, X, y, ensure_min_samples=1 if self.gmstring else 2, **checks)

    def _learn(self, X: Any, y: Any, given: Any, groups: Any, sample_weight: Any) -> Self:
        """`given` is y as the user passed it, whose names a saved model should have."""
        names = getattr(self, "feature_names_in_", None)
        categorical = _column_keys(self.categorical, self.n_features_in_)
        inputs = None if names is None else list(names)
        outputs = list(getattr(given, "columns", [getattr(given, "name", None)]))
        if not inputs or not all(isinstance(name, str) and name not in inputs for name in outputs):
            outputs = [f"target {column}" for column in range(y.shape[1])]
        weights, rows = _weights_and_rows(sample_weight, len(y))
        read = partial(
            self._dataset, input_names=inputs, output_names=outputs, categorical=categorical
        )
        if rows is None:
            self.model_ = self._model(read(X, y, groups, weights), outputs)
        else:
            given = X, y, groups, None
            copies = (None if each is None else _safe_indexing(each, rows) for each in given)
            self.model_ = self._model(read(*copies), outputs)
            predictor = self.model_.predictor
            # Groups and series count a row once, however often it was pasted.
            if (predictor.group_inputs or predictor.time_inputs) and (np.diff(rows) == 0).any():
                self.model_ = self._model(read(X, y, groups, weights), outputs)
        for notice in self.model_.notices:
            warnings.warn(notice, GmblWarning, stacklevel=3)
        return self

    def _dataset(self, X: Any, y: Any, groups: Any, weights: Any, **columns: Any) -> Dataset:
        dataset = Dataset(X, y, groups=groups, weights=weights, **columns)
        if self._takes_gaps:
            dataset = as_searched(dataset, None, keep_outliers=True)
        if len(dataset) < (len(y) if weights is None else np.count_nonzero(weights)):
            remedy = "drop those rows" if self._takes_gaps else "impute first, or give no gmstring"
            raise GmblError(f"the data are incomplete ({' '.join(dataset.notices)}); {remedy}")
        return dataset

    def _model(self, dataset: Dataset, outputs: list[Any]) -> Model:
        if self.gmstring is None:
            is_ordered = self.time or self.horizon
            return self._searched(
                dataset if is_ordered else _in_fixed_order_if_copied(dataset), outputs
            )
        model = Model(dataset, self.gmstring)
        model.time = self.time
        return model

    def _searched(self, dataset: Dataset, outputs: list[Any]) -> Model:
        def names(chosen: Any, option: str) -> list[str]:
            keys, inputs = _column_keys(chosen, self.n_features_in_, option), dataset.schema.inputs
            return [key if isinstance(key, str) else inputs[key - 1].name for key in keys]

        with options(threads=self.threads):
            model = Model.search(
                dataset,
                spec=self.spec,
                metric=self.metric,
                max_inputs=self.max_inputs,
                seconds=self.seconds,
                time=self.time,
                seed=self.seed,
                horizon=self.horizon,
                time_column=names(self.time_column, "time_column"),
                series=names(self.series, "series"),
                independent=self.independent,
                keep_outliers=self.keep_outliers,
                family=self.family,
                use=self.use,
                bounds=dict.fromkeys(outputs, self.bounds) if self.bounds else None,
            )
        if model.report and model.report.interrupted:
            raise KeyboardInterrupt  # or Ctrl-C could not stop a loop of fits
        return model

    def _answer(self, X: Any, **asked: Any) -> Prediction:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=_has_types(X), **self._finite)
        with options(threads=self.threads):
            answer = self.model_.predict(X, **asked)
        if np.isnan(answer.fits.mean).any():
            raise GmblError("; ".join(query_notices(answer.troubles)))
        return answer


class GMBLRegressor(RegressorMixin, _Estimator):
    """Memory-based regression of one output or several.

    `gmstring` fixes the model. Otherwise `fit` searches, with the options of `gmbl.Model.search`.
    Text columns are categories, and so are those that `categorical` lists by name or by index
    from 0. After `fit`, `model_` is the `gmbl.Model`, with gradients, reasons and its report.
    `fit` gives each notice of reading and searching as a `gmbl.GmblWarning`.
    """

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows of one group are left out together while searching. Weights are precisions."""
        gaps = np.zeros((0, 0), bool)
        if self._takes_gaps and len(shape := np.shape(y)) == 2 and shape[1] > 1:
            gaps = np.isnan(np.asarray(y, np.float64))  # scikit-learn's check allows none
        known = np.where(gaps, 0.0, y) if gaps.any() else y
        X, values = self._validated(X, known, multi_output=True, y_numeric=True)
        values = np.where(gaps, np.nan, values) if gaps.any() else values
        self._output_shape = values.shape[1:]
        return self._learn(
            X, values.reshape(len(values), -1).astype(np.float64), y, groups, sample_weight
        )

    def predict(self, X: Any) -> Floats:
        return self._answer(X).values.reshape(-1, *self._output_shape)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """The low and the high ends of the intervals for new observations, each as `predict`'s.

        Args:
            X: The queries, as for `predict`.
            level: The share of observations that the intervals cover.
        """
        answer = self._answer(X, interval=True, level=level)
        assert answer.low is not None and answer.high is not None
        shape = -1, *self._output_shape
        return answer.low.reshape(shape), answer.high.reshape(shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class GMBLClassifier(ClassifierMixin, _Estimator):
    """Memory-based classification. The arguments are those of `GMBLRegressor`."""

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows of one group are left out together while searching. Weights are precisions."""
        X, y = self._validated(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(column_or_1d(y), return_inverse=True)
        # Labels can be any objects. These names sort as they do, and none reads as missing.
        names = np.array([f"class {code:04}" for code in range(len(self.classes_))], dtype=object)
        return self._learn(X, names[codes, None], None, groups, sample_weight)

    def predict(self, X: Any) -> Any:
        winners = self._answer(X).winners[:, 0]
        return self.classes_[self._codes()[winners]]

    def predict_proba(self, X: Any) -> Floats:
        found = self._answer(X).probabilities
        chances = np.zeros((len(found), len(self.classes_)))
        chances[:, self._codes()] = found
        return chances

    def _codes(self) -> Ints:
        """The places of the model's classes in `classes_`. It lacks any that had no weight."""
        return np.array(
            [int(name.split()[1]) for name in self.model_.dataset.schema.outputs[0].classes]
        )


def _weights_and_rows(sample_weight: Any, count: int) -> tuple[Floats | None, Ints | None]:
    """The weights, and the rows of copies that may stand for them. Only their ratios count.

    scikit-learn's checks demand that 1, 2 and 3 give exactly what so many copies of the rows give.
    """
    if sample_weight is None:
        return None, None
    weights = np.asarray(sample_weight, dtype=np.float64)
    weights = np.full(count, weights) if not weights.ndim else weights
    if weights.shape != (count,) or not (weights >= 0).all() or not weights.any():
        raise GmblError("sample_weight needs a weight of 0 or more for each row, and not all zero")
    ratios = weights / weights[weights > 0].min()
    copies = ratios.round()
    if copies.max() > _MOST_COPIES or not np.allclose(ratios, copies, rtol=0.01):
        return weights, None
    return weights, np.repeat(np.arange(count), copies.astype(np.int64))


def _in_fixed_order_if_copied(dataset: Dataset) -> Dataset:
    """Copies and counts must give the same model in any order, but a search's folds follow it."""
    if dataset.copies().max() + 1 == len(dataset):
        return dataset
    table = np.nan_to_num(np.hstack([dataset.x, dataset.y]))
    return dataset.take(np.argsort([zlib.crc32(row.tobytes()) for row in table], kind="stable"))


def _column_keys(chosen: Any, columns: int, option: str = "categorical") -> list[str | int]:
    """From scikit-learn's names, indices from 0 or mask to gmbl's names or numbers from 1."""
    keys: Any = (
        [chosen] if isinstance(chosen, str | int) else [] if chosen is None else list(chosen)
    )
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != columns:
            raise GmblError(f"the mask {option} has {len(keys)} entries for {columns} columns")
        keys = np.flatnonzero(keys).tolist()
    for key in keys:
        is_index = isinstance(key, int | np.integer) and not isinstance(key, bool)
        if not (isinstance(key, str) or (is_index and -columns <= key < columns)):
            raise GmblError(f"{option} has {key!r}; give names, indices below {columns} or a mask")
    return [key if isinstance(key, str) else int(key) % columns + 1 for key in keys]


def _has_types(X: Any) -> bool:
    """Whether X is a frame, or has text or times, which scikit-learn would cast to numbers."""
    if hasattr(X, "columns"):
        return True
    cells = np.asarray(X)
    if cells.ndim != 2 or cells.dtype.kind not in "OUMm":
        return False
    types = str, date, time, timedelta, np.datetime64, np.timedelta64
    return any(isinstance(cell, types) for cell in cells.flat)
