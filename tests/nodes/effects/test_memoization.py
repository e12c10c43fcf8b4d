from unittest.mock import Mock

import numpy as np
import pytest

from nodeflow_nodes.effects.memoization import CACHE_SIZE, memoize_by_identity


def make_read_only_array():
    array = np.zeros(3)
    array.setflags(write=False)
    return array


@memoize_by_identity
def add_offset(array, offset):
    return array + offset


def test_cache_key_is_array_identity_and_setting_values():
    array = make_read_only_array()
    result = add_offset(array, 1)
    assert add_offset(array, 1) is result
    assert add_offset(make_read_only_array(), 1) is not result
    assert add_offset(array, 2).tolist() == [2, 2, 2]


def test_writeable_array_bypasses_cache():
    array = np.zeros(3)
    add_offset(array, 1)
    array[:] = 5
    assert add_offset(array, 1).tolist() == [6, 6, 6]


def test_least_recently_used_entry_is_evicted():
    array = make_read_only_array()
    results = [add_offset(array, offset) for offset in range(CACHE_SIZE + 1)]
    assert add_offset(array, 1) is results[1]
    assert add_offset(array, 0) is not results[0]


def test_exception_is_not_cached():
    compute_result = memoize_by_identity(Mock(side_effect=[OSError("first call"), 7]))
    array = make_read_only_array()
    with pytest.raises(OSError, match="first call"):
        compute_result(array)
    assert compute_result(array) == 7
