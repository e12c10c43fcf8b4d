import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
import pytest

from nodeflow.engine.cache import DiskCache, StaticResult, is_cacheable_type


def make_result(number):
    return StaticResult(np.full(1000, number, np.uint8))


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: b"",
        lambda content: content[:500],
        lambda content: content[:500] + b"\xff" + content[501:],
        lambda content: pickle.dumps(make_result(1)),
    ],
)
def test_corrupt_entry_is_a_miss_and_can_be_rewritten(corrupt_content, tmp_path):
    cache = DiskCache(tmp_path)
    cache.put("key", make_result(1))
    (tmp_path / "key").write_bytes(corrupt_content((tmp_path / "key").read_bytes()))
    assert cache.get("key", np.ndarray) is None
    cache.put("key", make_result(2))
    assert cache.get("key", np.ndarray).value[0] == 2


def test_entry_with_different_type_is_a_miss(tmp_path):
    DiskCache(tmp_path).put("key", StaticResult("text"))
    assert DiskCache(tmp_path).get("key", np.ndarray) is None


def test_disk_cache_evicts_least_recently_used_entries(tmp_path):
    cache = DiskCache(tmp_path, max_bytes=2500)
    for timestamp, key in enumerate(["a", "b"]):
        cache.put(key, make_result(0))
        os.utime(tmp_path / key, (timestamp, timestamp))
    cache.get("a", np.ndarray)
    cache.put("c", make_result(0))
    cache.put("too large", StaticResult(np.zeros(3000, np.uint8)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]


def test_concurrent_access_to_full_cache_returns_correct_values(tmp_path):
    def access_cache(start):
        cache, hits = DiskCache(tmp_path, max_bytes=5000), []
        for number in (index % 7 for index in range(start, start + 100)):
            cache.put(str(number), make_result(number))
            if result := cache.get(str(number), np.ndarray):
                hits.append(bool((result.value == number).all()))
        return hits

    with ThreadPoolExecutor(4) as pool:
        assert {hit for hits in pool.map(access_cache, range(4)) for hit in hits} == {True}
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 5000


def test_unwritable_cache_misses_without_raising(tmp_path):
    (tmp_path / "file").touch()
    cache = DiskCache(tmp_path / "file" / "values")
    cache.put("key", make_result(1))
    assert cache.get("key", np.ndarray) is None


@dataclass
class Tree:
    weights: np.ndarray
    children: list[Tree]


@dataclass
class UntypedTree:
    children: list[UntypedTree]
    payload: Any


class Labelled(NamedTuple):
    label: str = "AnyType"


@pytest.mark.parametrize(
    "type_hint", [int, np.ndarray, Tree, dict[str, Tree | None], Labelled, Literal["AnyType"]]
)
def test_fully_declared_type_is_cacheable(type_hint):
    assert is_cacheable_type(type_hint)


@pytest.mark.parametrize(
    "type_hint",
    [
        Any,
        list,
        dict[str, Any],
        tuple[int, list[Any]],
        Annotated[list[Any], msgspec.Meta(title="items")] | None,
        UntypedTree,
        Tree | UntypedTree,
    ],
)
def test_type_with_undeclared_or_ambiguous_member_is_not_cacheable(type_hint):
    assert not is_cacheable_type(type_hint)
