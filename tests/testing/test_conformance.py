"""Tests that the conformance suite detects every contract violation that it documents."""

import itertools
import time
from typing import Annotated

import numpy as np
import pytest

from nodeflow import Field, Image, Matte, Range, node, threads
from nodeflow.testing import check_node

CALL_COUNTER = itertools.count()
SHARED_BUFFER = np.zeros((120, 160, 3), np.uint8)


def write_to_input(image, amount):
    image[0] = 0
    return image


def unlock_and_mutate_input(image, amount):
    image.setflags(write=True)
    image += 1
    return image.copy()


def reuse_output_buffer(image, amount):
    SHARED_BUFFER[:] = image[..., :3]
    return SHARED_BUFFER[:]


def use_shared_scratch_buffer(image, amount):
    SHARED_BUFFER[:] = image[..., :3]
    time.sleep(0.01)
    return SHARED_BUFFER.copy()


# Maps a test ID to a node implementation and a pattern for the expected error message.
VIOLATIONS = {
    "read-only write": (write_to_input, "read-only: copy first"),
    "input mutation": (unlock_and_mutate_input, "mutates its inputs"),
    "result mutation": (reuse_output_buffer, "mutates the result of an earlier call"),
    "data race": (use_shared_scratch_buffer, "when it is called concurrently"),
    "nondeterminism": (
        lambda image, amount: image + next(CALL_COUNTER) % 200,
        "different results on a second run",
    ),
    "thread count dependence": (
        lambda image, amount: image + threads(),
        "with 4 threads instead of 1",
    ),
    "wrong dtype": (lambda image, amount: image / 2, r"returns float64 of shape \(120, 160, 3\)"),
    "missing result": (lambda image, amount: None, "returns None"),
    "no RGBA support": (
        lambda image, amount: image * np.ones(3, np.uint8),
        "on RGBA input, raises ValueError",
    ),
    "exception at range limit": (
        lambda image, amount: image * (1 // amount),
        "with amount=0, raises ZeroDivisionError",
    ),
}


@pytest.mark.parametrize(
    ("implementation", "expected_message"), VIOLATIONS.values(), ids=VIOLATIONS.keys()
)
def test_check_node_detects_contract_violation(implementation, expected_message):
    @node
    def process_image(image: Image, *, amount: Annotated[int, Range(0, 2)] = 1) -> Image:
        """Calls the implementation under test.

        Args:
            image: The input frame.
            amount: A setting with a range.
        """
        return implementation(image, amount)

    with pytest.raises(AssertionError, match=expected_message):
        check_node(process_image)


def test_check_node_lists_all_declaration_errors():
    @node
    def return_matte(matte: Matte, *, size: Annotated[int, Range(1, 5)] = 9, name: str) -> Matte:
        return matte

    expected_message = (
        "no docstring.*document matte, size, name"
        ".*default of 'size' is invalid.*'name' has no default"
    )
    with pytest.raises(AssertionError, match=expected_message):
        check_node(return_matte)


def test_check_node_rejects_non_finite_field():
    @node
    def create_nan_field() -> Field:
        """Returns a field of NaN values."""
        return np.full((2, 2), np.nan, np.float32)

    with pytest.raises(AssertionError, match="NaN"):
        check_node(create_nan_field)


def test_check_node_requires_argument_for_type_without_sample():
    @node
    def compute_magnitude(number: complex) -> float:
        """Returns the absolute value.

        Args:
            number: A complex number.
        """
        return abs(number)

    check_node(compute_magnitude, number=3j)
    with pytest.raises(AssertionError, match="no sample of type complex"):
        check_node(compute_magnitude)
