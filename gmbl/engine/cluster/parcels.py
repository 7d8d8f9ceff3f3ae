"""Takes a value apart, so that its large parts need travel to a worker only once.

Each large array is a parcel of its own. So is each object whose class sets `stays_on_workers`,
which keeps what it has derived (a tree, say) from one map to the next. The rest is a pickle that
refers to them. Parcels are named after their content, so a changed array is never mistaken for
the one that was sent before.
"""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

Parcels = dict[str, np.ndarray | bytes]

_LARGE_BYTES = 1 << 14


def pack(value: Any, parcels: Parcels) -> bytes:
    """Pickle the value, adding its parts to `parcels`, each after the parts that it refers to."""

    class Packer(pickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            if part is value:
                return None
            if (
                type(part) is np.ndarray
                and part.nbytes >= _LARGE_BYTES
                and part.dtype.kind in "biuf"
            ):
                label = f"{part.dtype} {part.shape} {part.strides}".encode()
                return _add(parcels, part, label, part.ravel(order="K").data)
            if getattr(type(part), "stays_on_workers", False):
                content = pack(part, parcels)
                return _add(parcels, content, b"object", content)
            return None

    stream = io.BytesIO()
    Packer(stream, protocol=5).dump(value)
    return stream.getvalue()


def unpack(content: np.ndarray | bytes, part_named: Callable[[str], Any]) -> Any:
    if isinstance(content, np.ndarray):
        # Anything else would be another type to numba, and compile again.
        return np.require(content, requirements=["ALIGNED", "WRITEABLE"])

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return part_named(name)

    return Unpacker(io.BytesIO(content)).load()


def _add(parcels: Parcels, parcel: np.ndarray | bytes, label: bytes, content: Any) -> str:
    digest = hashlib.sha256(label)
    digest.update(content)
    name = digest.hexdigest()
    parcels[name] = parcel
    return name
