"""General Memory Based Learning.

The names below load on first use, so that `import gmbl` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0.dev0"

if TYPE_CHECKING:
    from gmbl.data.dataset import Dataset as Dataset
    from gmbl.engine.runtime.options import options as options
    from gmbl.errors import GmblError as GmblError
    from gmbl.errors import GmblWarning as GmblWarning
    from gmbl.gmstring.syntax import Gmstring as Gmstring
    from gmbl.inspection.evaluation import Evaluation as Evaluation
    from gmbl.inspection.prediction import Neighbors as Neighbors
    from gmbl.inspection.prediction import Prediction as Prediction
    from gmbl.inspection.scores import Score as Score
    from gmbl.kdtree import KDTree as KDTree
    from gmbl.model import Model as Model
    from gmbl.model import NotSaved as NotSaved
    from gmbl.reports.addition import Addition as Addition
    from gmbl.reports.description import describe as describe
    from gmbl.reports.explanation import explain as explain
    from gmbl.reports.page import Page as Page
    from gmbl.reports.removal import Removal as Removal
    from gmbl.reports.suspects import Suspect as Suspect
    from gmbl.search.report import SearchReport as SearchReport
else:
    _HOMES = {
        "Addition": "reports.addition",
        "Dataset": "data.dataset",
        "Evaluation": "inspection.evaluation",
        "GmblError": "errors",
        "GmblWarning": "errors",
        "Gmstring": "gmstring.syntax",
        "KDTree": "kdtree",
        "Model": "model",
        "Neighbors": "inspection.prediction",
        "NotSaved": "model",
        "Page": "reports.page",
        "Prediction": "inspection.prediction",
        "Removal": "reports.removal",
        "Score": "inspection.scores",
        "SearchReport": "search.report",
        "Suspect": "reports.suspects",
        "describe": "reports.description",
        "explain": "reports.explanation",
        "options": "engine.runtime.options",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gmbl' has no attribute {name!r}")
        return getattr(import_module(f"gmbl.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
