"""How the library, which never prints, tells a front end about long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]


class Reporter:
    """Says nothing. A front end overrides what it wants to show."""

    def notice(self, text: str) -> None:
        pass

    @contextmanager
    def task(self, label: str, total: float) -> Iterator[Advance]:
        """Yield a function to call with each amount of work done. Tasks may nest."""
        yield lambda amount: None


_SILENT = Reporter()
_current: ContextVar[Reporter] = ContextVar("reporter", default=_SILENT)


def reporter() -> Reporter:
    return _current.get()


@contextmanager
def reporting_to(new: Reporter) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)
