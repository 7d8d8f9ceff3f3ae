"""The one way to compile a function with numba, and the compiled code on disk.

numba's own cache looks at one source file, so a caller goes stale when a callee or a constant in
another file changes. Here an entry is one file, named after a digest that follows every global
name which the code uses. It is written atomically and checked against a checksum. So it is never
stale, several processes can write at once, and a damaged one is just compiled again.
"""

import hashlib
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property, partial, update_wrapper
from opcode import EXTENDED_ARG, opmap
from pathlib import Path
from queue import Empty, SimpleQueue
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, overload

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from gmbl.engine.runtime.threads import interruptibly, thread_map
from gmbl.errors import GmblError
from gmbl.report import reporter

Function = TypeVar("Function", bound=Callable[..., Any])

_CHECKSUM_BYTES = 32
_KEEP_SUPERSEDED_SECONDS = 7 * 24 * 3600  # another install may share the folder and still use them
_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}  # known by their versions
_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
# A program of its own, as `multiprocessing` would run the caller's main script once more.
_CHILD = """
import os, pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
while sys.stdin.buffer.peek(1):
    kernel, types = pickle.load(sys.stdin.buffer)
    kernel.compile(types)
    print(flush=True)
os._exit(0)
"""

_looking_ahead = ContextVar("looking ahead", default=False)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = False, allocates: bool = True) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False, allocates: bool = True) -> Any:
    """Compile on first use, keep the code on disk, and run without the GIL.

    Division by zero gives infinity or NaN, as in numpy. Sums may be reordered so that they
    vectorise, but tests for NaN and infinity hold, which full fast math would break.

    `allocates=False` is for a kernel that neither creates nor returns an array. It drops numba's
    atomic reference counts, which can cost more than the work wherever arrays are passed on.
    """
    if function is None:
        return partial(kernel, inline=inline, allocates=allocates)
    options = {
        "nogil": True,
        "fastmath": {"contract", "reassoc"},
        "error_model": "numpy",
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    return Kernel(function, options)


class Kernel:
    """A function that is compiled in two ways: to be called from Python, and from other kernels.

    The second has no code to unpack Python's arguments, which would take a fifth of the time to
    compile, and needs no file of its own, as each caller holds a copy.
    """

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.function, self.options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self._for_python(*arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def compile(self, types: tuple[Any, ...]) -> None:
        """Make it ready for arguments of these numba types, from the disk if it is there."""
        interruptibly(self._for_python.compile, types)

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when another kernel names this one."""
        return numba.typeof(self._for_kernels)

    @cached_property
    def _for_kernels(self) -> Any:
        return numba.njit(self.function, no_cpython_wrapper=True, **self.options)

    @cached_property
    def _for_python(self) -> Any:
        if numba.config.DISABLE_JIT:
            raise GmblError(
                "this job needs compiled code, but NUMBA_DISABLE_JIT turns the compiler off; "
                "unset that environment variable"
            )
        dispatcher = numba.njit(self.function, **self.options)
        dispatcher._cache, compile_for = KernelCache(self), dispatcher._compile_for_args

        def on_new_types(*arguments: Any) -> Any:
            if _looking_ahead.get():
                types = tuple(map(dispatcher.typeof_pyval, arguments))
                codegen = dispatcher.targetctx.codegen()
                if types not in dispatcher.overloads and not dispatcher._cache.read(types, codegen):
                    raise _NotCompiled(self, types)
            return interruptibly(compile_for, *arguments)

        dispatcher._compile_for_args = on_new_types
        return dispatcher


class _NotCompiled(BaseException):
    """Ends a call of `compile_ahead`. Its arguments are a kernel and its types."""


def compile_ahead(*calls: Callable[[], object]) -> None:
    """Compile all kernels that these calls need, side by side, and show the progress.

    A call is a tiny job on throwaway data of the real job's types. It is cut short at the first
    kernel that is not on disk, and made again later; so give each large kernel a call of its
    own, the largest first. numba compiles one function at a time, so the others go to child
    processes, which leave their code on disk. Whatever a child fails to do is done here.
    """
    while missing := list(dict.fromkeys(filter(None, map(_first_not_compiled, calls)))):
        _compile_side_by_side(missing)
        for wanted, types in missing:
            wanted.compile(types)


def _first_not_compiled(call: Callable[[], object]) -> tuple[Any, ...] | None:
    token = _looking_ahead.set(True)
    try:
        call()
    except _NotCompiled as missing:
        return missing.args
    finally:
        _looking_ahead.reset(token)
    return None


def _compile_side_by_side(missing: list[tuple[Any, ...]]) -> None:
    compiling_here = threading.Lock()
    children: list[subprocess.Popen[bytes]] = []
    has_python = bool(sys.executable) and not hasattr(sys, "frozen")
    idle: SimpleQueue[Any] = SimpleQueue()  # A child takes longer to start than a small kernel.

    def started() -> Any:
        child: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"NUMBA_CACHE_DIR": numba.config.CACHE_DIR},
        )
        children.append(child)
        child.stdin.write(pickle.dumps(sys.path))
        return child

    def compile_one(_: None, job: tuple[Any, ...]) -> None:
        wanted, types = job
        if compiling_here.acquire(blocking=not (has_python and KernelCache(wanted).can_save())):
            try:
                return wanted.compile(types)
            finally:
                compiling_here.release()
        with suppress(OSError, ValueError, pickle.PicklingError):
            request = pickle.dumps(job)
            try:
                child = idle.get_nowait()
            except Empty:
                child = started()
            child.stdin.write(request)
            if child.stdout.readline():
                idle.put(child)

    try:
        thread_map(compile_one, None, missing, "Compiling")
        while not idle.empty():
            idle.get().communicate()
    finally:
        for child in children:
            with child:
                child.kill()


class KernelCache(NullCache):
    """Takes the place of the cache of a numba dispatcher."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        if payload := self.read(signature, context.codegen()):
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

    def read(self, signature: Any, codegen: Any) -> bytes | None:
        name = self._file_name(signature, codegen)
        return next(filter(None, (_read(folder / name) for folder in self._folders())), None)

    def can_save(self) -> bool:
        for folder in self._folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                if os.access(folder, os.W_OK):
                    return True
        return False

    def _file_name(self, signature: Any, codegen: Any) -> str:
        variant = _variant_key(signature, codegen)
        return f"{self._kernel.function.__name__}-{variant}-{source_key(self._kernel)}.nbc"

    def _folders(self) -> Iterator[Path]:
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR, "gmbl")
        else:
            yield Path(self._kernel.function.__code__.co_filename).parent / "__pycache__"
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


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _variant_key(signature: Any, codegen: Any) -> str:
    """Tells apart the compilations of one source: argument types, processor, tools."""
    switches = (numba.config.BOUNDSCHECK, int(numba.config.OPT))
    types = [_type_name(argument) for argument in getattr(signature, "args", signature)]
    return _digest(types, codegen.magic_tuple(), switches, _VERSIONS)


def source_key(kernel: Any) -> str:
    """A digest of all the code and constants that a kernel uses."""
    return _digest(*_describe(kernel, (), set()))


def _type_name(kind: Any) -> object:
    if isinstance(kind, numba.types.BaseTuple):
        # A named tuple prints without the names of its fields, whose order the code depends on.
        owner = getattr(kind, "instance_class", None)
        return repr(owner), getattr(kind, "fields", ()), [_type_name(part) for part in kind]
    return str(kind)


def _describe(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """`names` are those of the code that uses `value`: they select the attributes of a module."""
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple | list):
        yield type(value), getattr(value, "_fields", len(value))
        for part in value:
            yield from _describe(part, names, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _in_library(value.__name__) and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe_globals(vars(value), names, names, seen)
    elif callable(value) and isinstance(inspect.unwrap(value), FunctionType):
        yield from _describe_function(value, seen)
    else:
        yield repr(value), getattr(value, "_fields", None)


def _describe_function(wrapper: Any, seen: set[object]) -> Iterator[object]:
    function = inspect.unwrap(wrapper)
    yield function.__module__, function.__qualname__
    if function in seen or _in_library(function.__module__):
        return
    seen.add(function)
    if isinstance(wrapper, Kernel):
        options = sorted(wrapper.options.items())
        yield from _describe(options, (), seen)
    else:
        # An intrinsic or overload, which may be implemented elsewhere in its file.
        yield _digest(Path(function.__code__.co_filename).read_bytes())
    codes = list(_with_nested(function.__code__))
    names = tuple(name for code in codes for name in code.co_names)
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe((function.__code__, function.__defaults__, closure), names, seen)
    yield from _describe_globals(function.__globals__, _globals_read(codes), names, seen)


def _describe_globals(
    scope: dict[str, Any], wanted: Iterable[str], names: tuple[str, ...], seen: set[object]
) -> Iterator[object]:
    for name in dict.fromkeys(wanted):
        if name in scope:
            yield name
            yield from _describe(scope[name], names, seen)


def _globals_read(codes: list[CodeType]) -> Iterator[str]:
    """Not all of `co_names`: an attribute may share its name with an unrelated global.

    `dis.get_instructions` would tell the same, but add 50 ms to the start of a search.
    """
    for code in codes:
        extension = 0
        for operation, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
            if operation == _LOAD_GLOBAL:
                yield code.co_names[(extension | argument) >> 1]
            extension = (extension | argument) << 8 if operation == EXTENDED_ARG else 0


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
