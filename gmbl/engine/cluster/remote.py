"""What runs on a Dask worker.

Parcels are kept here and not as Dask futures, because Dask thins out the copies of a future
whenever its workers pause, and loses it with the last worker that holds it.
"""

import hashlib
import pickle
import threading
from collections import OrderedDict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from distributed import get_worker

import gmbl
from gmbl.engine.cluster.parcels import unpack
from gmbl.engine.threads import Abandoned, thread_map, using_threads

_SPARE_PARTS = 16  # kept for later maps, beside those of the current one

_parts: OrderedDict[str, Any] = OrderedDict()  # least recently used first
_lock = threading.Lock()


@cache
def release() -> str:
    """The version, with a digest of the sources, since clones of one version can differ."""
    digest = hashlib.sha256()
    for path in sorted(Path(gmbl.__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{gmbl.__version__} (sources {digest.hexdigest()[:8]})"


def prepare(names: list[str]) -> tuple[str, list[str]]:
    """Make room for a map's parcels. Returns this worker's release, and the names it lacks."""
    with _lock:
        for name in _parts.keys() & names:
            _parts.move_to_end(name)
        lacking = [name for name in names if name not in _parts]
        while len(_parts) + len(lacking) > len(names) + _SPARE_PARTS:
            _parts.popitem(last=False)
    return release(), lacking


def receive(name: str, parcel: Any) -> None:
    with _lock, suppress(KeyError):  # another client has just cleared a part; ours will resend
        _parts[name] = unpack(parcel, _parts.__getitem__)


def forget(names: set[str]) -> None:
    with _lock:
        for name in names:
            _parts.pop(name, None)


def run_chunk(job: bytes, names: list[str], tasks: bytes, our_release: str) -> list[Any] | None:
    """The results of the tasks, or None if this worker has not been prepared for them."""
    with _lock:
        if release() != our_release or not all(name in _parts for name in names):
            return None
        function, shared = unpack(job, _parts.__getitem__)
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    with suppress(Abandoned), using_threads(1, abandoned=lambda: state.state == "cancelled"):
        return thread_map(function, shared, pickle.loads(tasks))
    return None
