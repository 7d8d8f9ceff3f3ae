"""General Memory Based Learning.

The names below load on first use, so that `import gmbl` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gmbl.api.evaluation import Evaluation as Evaluation
    from gmbl.api.model import Model as Model
    from gmbl.api.options import options as options
    from gmbl.api.prediction import Neighbors as Neighbors
    from gmbl.api.prediction import Prediction as Prediction
    from gmbl.data.dataset import Dataset as Dataset
    from gmbl.errors import GmblError as GmblError
    from gmbl.kdtree import KDTree as KDTree
    from gmbl.model.gmstring import Gmstring as Gmstring
    from gmbl.search.report import SearchReport as SearchReport
    from gmbl.search.scores import Score as Score
else:
    _HOMES = {
        "Dataset": "data.dataset",
        "Evaluation": "api.evaluation",
        "GmblError": "errors",
        "Gmstring": "model.gmstring",
        "KDTree": "kdtree",
        "Model": "api.model",
        "Neighbors": "api.prediction",
        "Prediction": "api.prediction",
        "Score": "search.scores",
        "SearchReport": "search.report",
        "options": "api.options",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gmbl' has no attribute {name!r}")
        return getattr(import_module(f"gmbl.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
