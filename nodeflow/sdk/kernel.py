"""Lazily compiled numba functions, for loops that OpenCV and numpy do not provide."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, cast

from nodeflow.sdk import context

# All LLVM fast-math flags except `nnan` and `ninf`, so that NaN and infinity are preserved.
_FAST_MATH_FLAGS = ("afn", "arcp", "contract", "nsz", "reassoc")
_COMPILER_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # A compiled caller embeds a copy of its callee, which is optimized again and so rounds
    # differently under fast-math. A call binds to the copy that was loaded first: the standalone
    # callee after a compilation, but the embedded copy after a cache hit. Inlining removes the
    # call, so both cases round identically.
    "forceinline": True,
}
_import_lock = threading.Lock()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function with numba on its first call, and caches the machine code on disk.

    A kernel releases the GIL, handles division by zero as numpy does, and may call other kernels.
    Unlike `numba.njit`, it defers the half-second import of numba until the first call. If no cache
    directory is writable, every process compiles the function again.
    """
    return cast(F, update_wrapper(_Kernel(function), function))


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """The type that numba infers for this object when another kernel calls it."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        with _import_lock:
            jit = _import_numba().njit(fastmath=set(_FAST_MATH_FLAGS), **_COMPILER_OPTIONS)
        from nodeflow.sdk.kernel_cache import KernelCache

        dispatcher = jit(self._function)
        description = repr([_FAST_MATH_FLAGS, _COMPILER_OPTIONS, *self._list_dependencies({self})])
        digest = hashlib.sha256(description.encode()).hexdigest()
        try:
            dispatcher._cache = KernelCache(self._function, digest)
        except RuntimeError:
            context.get_context().listener.report_warning(
                "Compiled kernels cannot be cached, so every run compiles them again. Set "
                "NUMBA_CACHE_DIR to a writable directory."
            )
        return dispatcher

    def _list_dependencies(self, visited: set[_Kernel]) -> Iterator[object]:
        """Yields the numeric globals and the callees' source, which numba embeds in the kernel."""
        for name in self._function.__code__.co_names:
            value = self._function.__globals__.get(name)
            if isinstance(value, int | float):
                yield value
            elif isinstance(value, _Kernel) and value not in visited:
                visited.add(value)
                with suppress(OSError):  # An interactively defined function has no file.
                    yield Path(value._function.__code__.co_filename).read_bytes()
                yield from value._list_dependencies(visited)


@cache
def _import_numba() -> Any:
    """Imports numba, and registers a listener that reports the first compilation."""
    import numba
    from numba.core import event

    class CompilationListener(event.Listener):  # type: ignore[misc]
        has_reported = False

        def on_start(self, _: object) -> None:
            if not self.has_reported:
                self.has_reported = True
                context.get_context().listener.report_warning(
                    "Compiling kernels for this CPU. Later runs load them from the cache."
                )

        def on_end(self, _: object) -> None:
            """Does nothing. The method is abstract in the base class."""

    event.register("numba:compile", CompilationListener())
    return numba
