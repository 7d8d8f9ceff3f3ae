"""Response surfaces: find the best settings of a process, and the next experiments.

The names below load on first use, so that `import gresp` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gresp.models import optimize_model as optimize_model
    from gresp.optimization.options import SearchSettings as SearchSettings
    from gresp.regions import find_regions as find_regions
    from gresp.study import Study as Study
else:
    _HOMES = {
        "SearchSettings": "optimization.options",
        "Study": "study",
        "find_regions": "regions",
        "optimize_model": "models",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gresp' has no attribute {name!r}")
        return getattr(import_module(f"gresp.{_HOMES[name]}"), name)
