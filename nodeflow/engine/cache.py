"""Result caches: frames in memory, and values computed from whole clips on disk."""

import os
import threading
import uuid
import zlib
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import platformdirs
from cachetools import LRUCache

from nodeflow.data.precision import count_retained_bytes

MISSING: Any = object()
"""The sentinel that `MemoryCache.get` returns on a miss, because None is a valid value."""

DEFAULT_MAX_DISK_BYTES = 2 * 2**30
_ENTRY_OVERHEAD_BYTES = 1024  # Added to every entry, so that values without arrays are evicted too.
_CHECKSUM_BYTES = 4  # The size of the CRC-32 at the start of a disk entry.
_SCALAR_TYPES = frozenset({bool, int, float, str, type(None)})


def find_arrays(value: Any, depth: int = 3) -> list[np.ndarray]:
    """Returns the arrays in `value`, searching `depth` levels of sequences and dataclasses.

    This runs after every node call, so it must be fast.
    """
    if isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, (tuple, list)):
        members = value
    elif field_names := getattr(type(value), "__dataclass_fields__", None):
        members = [getattr(value, name) for name in field_names]
    else:
        return []
    arrays = []
    for member in members if depth else ():
        if isinstance(member, np.ndarray):
            arrays.append(member)
        elif type(member) not in _SCALAR_TYPES:
            arrays += find_arrays(member, depth - 1)
    return arrays


class MemoryCache:
    """A thread-safe LRU cache that limits the total size of its values' arrays to `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(
            max_bytes, getsizeof=lambda entry: entry[1]
        )

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key, (MISSING, 0))[0]

    def put(self, key: Hashable, value: object) -> None:
        byte_count = _ENTRY_OVERHEAD_BYTES + sum(map(count_retained_bytes, find_arrays(value)))
        if byte_count <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, byte_count


@dataclass(frozen=True)
class StaticResult:
    """The return value of a run-once node, and the warnings emitted while it was computed."""

    value: Any
    warnings: tuple[str, ...] = ()


class DiskCache:
    """An LRU cache of MessagePack files, which several processes may use concurrently.

    Entries are decoded by their declared type, so a file cannot execute code. A corrupt entry is
    a miss. If a value is not serializable or the disk is full, the value is not stored.
    """

    def __init__(
        self, directory: Path | None = None, max_bytes: int = DEFAULT_MAX_DISK_BYTES
    ) -> None:
        self._directory = directory or platformdirs.user_cache_path("nodeflow") / "values"
        self._max_bytes = max_bytes

    def get(self, key: str, type_hint: Any) -> StaticResult | None:
        path = self._directory / key
        with suppress(OSError, TypeError, ValueError, msgspec.MsgspecError):
            content = memoryview(path.read_bytes())
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if _compute_checksum(payload) == checksum:
                entry_type: Any = tuple[type_hint, tuple[str, ...]]
                entry = msgspec.msgpack.decode(payload, type=entry_type, dec_hook=_decode_array)
                with suppress(OSError):  # The file may belong to another user, or be read-only.
                    os.utime(path)
                return StaticResult(*entry)
        return None

    def put(self, key: str, result: StaticResult) -> None:
        temporary_path = self._directory / uuid.uuid4().hex
        with suppress(OSError, OverflowError, TypeError, ValueError, msgspec.MsgspecError):
            entry = result.value, result.warnings
            payload = msgspec.msgpack.encode(entry, enc_hook=_encode_numpy_value)
            if _CHECKSUM_BYTES + len(payload) > self._max_bytes:
                return  # Storing `payload` would evict every entry, including this one.
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                with temporary_path.open("wb") as file:
                    file.writelines([_compute_checksum(payload), payload])
                temporary_path.replace(self._directory / key)
            finally:
                temporary_path.unlink(missing_ok=True)
            self._evict_entries()

    def _evict_entries(self) -> None:
        entries = []
        for path in self._directory.iterdir():
            with suppress(FileNotFoundError):  # Another process renamed or evicted the file.
                entries.append((path.stat(), path))
        remaining_bytes = self._max_bytes
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            remaining_bytes -= stat.st_size
            if remaining_bytes < 0:
                path.unlink(missing_ok=True)


def is_cacheable_type(type_hint: Any) -> bool:
    """Returns whether `type_hint` declares the type of every member, which decoding requires."""
    try:
        pending: list[object] = [msgspec.inspect.type_info(type_hint)]
    except TypeError:
        return False
    visited_ids: set[int] = set()  # The description of a recursive type contains a cycle.
    while pending:
        info = pending.pop()
        if isinstance(info, msgspec.inspect.AnyType):
            return False
        if id(info) in visited_ids:
            continue
        visited_ids.add(id(info))
        if isinstance(info, msgspec.inspect.Field):
            pending.append(info.type)
        elif isinstance(info, msgspec.inspect.Type):
            pending += msgspec.structs.astuple(info)
        elif isinstance(info, tuple):  # The fields of a record, or the members of a union or tuple.
            pending += info
    return True


def _compute_checksum(payload: bytes | memoryview) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_BYTES)


def _encode_numpy_value(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return value.dtype.str, value.shape, value.tobytes()
    raise TypeError(f"A value of type {type(value).__name__} is not serializable.")


def _decode_array(_: type, encoded: Any) -> np.ndarray:
    dtype, shape, buffer = encoded
    return np.frombuffer(buffer, dtype).reshape(shape)
