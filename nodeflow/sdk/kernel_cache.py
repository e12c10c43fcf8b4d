"""The disk cache of compiled kernels. Importing this module imports numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Extends numba's cache, which detects changes only in a function's own source file.

    Args:
        dependency_digest: A hash of everything else that the machine code depends on.

    Raises:
        RuntimeError: No cache directory is writable.
    """

    def __init__(self, function: Callable[..., Any], dependency_digest: str) -> None:
        super().__init__(function)
        self._dependency_digest = dependency_digest

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):  # The index may belong to another user.
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # A full disk costs only another compilation in the next run.
            super().save_overload(*arguments)

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return *super()._index_key(*arguments), self._dependency_digest
