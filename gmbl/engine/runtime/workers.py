"""Where work runs: on threads of this process, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gmbl.engine.runtime.threads import (
    Result,
    Shared,
    Task,
    checkpoint,
    collect,
    inside_task,
    interruptibly,
    one_blas_thread,
    thread_count,
    thread_map,
    using_threads,
    with_rows,
    with_terms,
)
from gmbl.errors import GmblError

if TYPE_CHECKING:
    from gmbl.engine.runtime.cluster import Cluster

__all__ = [
    "checkpoint",
    "inside_task",
    "interruptibly",
    "on_cluster",
    "one_blas_thread",
    "parallel_map",
    "thread_count",
    "thread_map",
    "with_rows",
    "with_terms",
    "working_on",
]

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def working_on(threads: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the maps inside on so many threads, or on the Dask cluster at this address.

    What is not given stays as it was: at first, all cores and no cluster.
    """
    with ExitStack() as stack:
        if threads is not None:
            if not hasattr(threads, "__index__") or threads < 1:
                raise GmblError(f"threads must be a whole number of 1 or more, not {threads!r}")
            stack.enter_context(using_threads(threads))
        if scheduler is not None:
            cluster = stack.enter_context(closing(_connect(scheduler)))
            stack.callback(_cluster.reset, _cluster.set(cluster))
        yield


def on_cluster() -> bool:
    """Whether `parallel_map` would send its tasks away."""
    return _cluster.get() is not None and not inside_task()


def parallel_map(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    label: str | None = None,
) -> list[Result]:
    """`thread_map`, or the same on the cluster if there is one.

    For the cluster's sake `function` is module-level and changes no argument, and all else
    pickles. Large arrays in `shared` travel to each worker only once, however many maps use them.
    """
    cluster = _cluster.get()
    if cluster is None or inside_task():
        return thread_map(function, shared, tasks, label)
    tasks = list(tasks)
    return collect(cluster.run(function, shared, tasks), len(tasks), label)


def _connect(scheduler: str) -> "Cluster":
    if find_spec("distributed") is None:
        raise GmblError("a cluster needs Dask's distributed package: pip install distributed")
    from gmbl.engine.runtime.cluster import Cluster

    return Cluster(scheduler)
