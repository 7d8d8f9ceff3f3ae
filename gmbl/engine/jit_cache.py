"""Compiled kernels on disk.

An entry is one file, named after all that its code depends on, written atomically and checked
against a checksum. So it is never stale, several processes can write at once, and a damaged one
is just compiled again.
"""

import hashlib
import os
import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from gmbl.engine.jit_key import source_key, variant_key
from gmbl.report import reporter

_CHECKSUM_BYTES = 32
_KEEP_SUPERSEDED_SECONDS = 7 * 24 * 3600  # another install may share the folder and still use them


class KernelCache(NullCache):
    """Takes the place of the cache of a numba dispatcher."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in self._folders():
            if payload := _read(folder / name):
                # numba would load its whole compiler here; compiled code needs only the runtime.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(payload))
        _say_once("Compiling for this machine. This happens once; later runs start quickly.")
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # holds addresses of this process
            return
        name = self._file_name(signature, result.codegen)
        payload = dumps(result._reduce())
        for folder in self._folders():
            with suppress(OSError):
                _write(folder / name, payload)
                _remove_superseded(folder / name)
                return
        _say_once(
            "The compiled code cannot be saved, so each run will compile again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to."
        )

    def _file_name(self, signature: Any, codegen: Any) -> str:
        variant = variant_key(signature, codegen)
        return f"{self._kernel.__name__}-{variant}-{source_key(self._kernel)}.nbc"

    def _folders(self) -> Iterator[Path]:
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR, "gmbl")
        else:
            yield Path(self._kernel.__code__.co_filename).parent / "__pycache__"
        yield Path(user_cache_dir("gmbl", appauthor=False))
        if temporary := _private_temporary_folder():
            yield temporary


def _private_temporary_folder() -> Path | None:
    """Entries are code, so a folder that someone else could write to is never used."""
    if not hasattr(os, "getuid"):
        return None
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"gmbl-cache-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and not folder.is_symlink() and not status.st_mode & 0o022:
            return folder
    return None


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(payload).digest():
            return payload
    return None


def _write(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_superseded(path: Path) -> None:
    kernel_and_variant = path.name.rpartition("-")[0]
    for other in path.parent.glob(f"{kernel_and_variant}-*"):
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEEP_SUPERSEDED_SECONDS:
                other.unlink()


@cache
def _say_once(text: str) -> None:
    reporter().notice(text)
