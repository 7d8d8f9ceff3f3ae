"""Response surfaces: find the best settings of a process, and the next experiments.

`Study` loads on first use, so that `import gresp` costs nothing.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gresp.study import Study as Study
else:

    def __getattr__(name: str) -> object:
        if name != "Study":
            raise AttributeError(f"module 'gresp' has no attribute {name!r}")
        from gresp.study import Study

        return Study
