"""The one way to compile a function with numba."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

import numba

from gmbl.engine.jit_cache import KernelCache
from gmbl.engine.threads import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])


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
    compiled = numba.njit(
        function,
        nogil=True,
        fastmath={"contract", "reassoc"},
        error_model="numpy",
        forceinline=inline,
        no_cfunc_wrapper=True,
        _nrt=allocates,
    )
    compiled._cache = KernelCache(compiled)
    compiled._compile_for_args = partial(interruptibly, compiled._compile_for_args)
    return compiled
