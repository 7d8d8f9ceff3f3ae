"""A digest of everything that a kernel's machine code depends on.

numba's own cache looks at one source file, so a caller goes stale when a callee or a constant in
another file changes. Here the digest follows every global name that the code uses.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from opcode import EXTENDED_ARG, opmap
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}  # known by their versions
_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def variant_key(signature: Any, codegen: Any) -> str:
    """Tells apart the compilations of one source: argument types, processor, tools."""
    switches = (numba.config.BOUNDSCHECK, int(numba.config.OPT))
    types = [_type_name(argument) for argument in getattr(signature, "args", signature)]
    return digest(types, codegen.magic_tuple(), switches, _VERSIONS)


def source_key(kernel: Any) -> str:
    return digest(*_describe(kernel, (), set()))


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
    if isinstance(wrapper, numba.core.dispatcher.Dispatcher):
        options = sorted(wrapper.targetoptions.items())
        yield from _describe(options, (), seen)
    else:
        # An intrinsic or overload, which may be implemented elsewhere in its file.
        yield digest(Path(function.__code__.co_filename).read_bytes())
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
