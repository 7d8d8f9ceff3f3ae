"""Where the library does its work."""

from collections.abc import Iterator
from contextlib import contextmanager

from gmbl.engine.runtime.workers import working_on


@contextmanager
def options(threads: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within the `with` block, work on so many threads, or on the Dask cluster at `scheduler`.

    By default all cores are used. Results are the same either way.
    """
    with working_on(threads=threads, scheduler=scheduler):
        yield
