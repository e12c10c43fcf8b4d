"""Memoization of results that depend on a large value which many frames share."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from cachetools import LRUCache

CACHE_SIZE = 3  # The maximum number of cached results per decorated function.


def memoize_by_identity[F: Callable[..., Any]](function: F) -> F:
    """Caches recent results by the identity of the first argument and the values of the others.

    It is for a per-frame input that is usually, but not always, the same object as in the previous
    frame: an image port carries either a still or a video, and a live run replaces its panorama.
    Such a result cannot be computed once per clip, and hashing the pixels would cost too much.

    The first argument must not be modified after the call. Arrays on wires are read-only; a
    writeable array bypasses the cache. The other arguments must be positional and hashable. The
    result is shared between callers, which must not modify it.

    The `CACHE_SIZE` most recently used entries keep their arguments and results alive. Concurrent
    calls with the same key wait for one computation. Exceptions are not cached.
    """
    cache: LRUCache[tuple[Any, ...], tuple[object, threading.Lock, list[Any]]]
    cache, cache_lock = LRUCache(CACHE_SIZE), threading.Lock()

    @wraps(function)
    def get_or_compute_result(value: object, *settings: Any) -> Any:
        if isinstance(value, np.ndarray) and value.flags.writeable:
            return function(value, *settings)
        with cache_lock:  # The entry references `value`, so its id cannot be reused.
            _, entry_lock, result = cache.setdefault(
                (id(value), *settings), (value, threading.Lock(), [])
            )
        with entry_lock:
            if not result:
                result.append(function(value, *settings))
        return result[0]

    return cast(F, get_or_compute_result)
