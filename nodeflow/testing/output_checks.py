"""Validates a node's results against its declared types, and compares results by content."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import islice
from numbers import Integral, Number, Real
from typing import Any

import numpy as np

from nodeflow.data.energy import Energy
from nodeflow.engine import output_validation
from nodeflow.sdk.clip import Clip
from nodeflow.sdk.ports import Named
from nodeflow.sdk.spec import NodeSpec

_MAX_CHECKED_FRAMES = 2  # Clips are lazy and may be long, so only their first frames are checked.


def compute_fingerprint(value: Any) -> Any:
    """Returns a snapshot that is equal for equal values. An opaque object reduces to its type."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, Clip):
        return value.timeline.length, compute_fingerprint(_get_first_frames(value))
    if is_dataclass(value):
        return [compute_fingerprint(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, Mapping):
        return compute_fingerprint(list(value.items()))
    if isinstance(value, tuple | list):
        return list(map(compute_fingerprint, value))
    return repr(value) if isinstance(value, Number | str | bytes | None) else type(value)


def get_strict_result_error(spec: NodeSpec, result: Any) -> str | None:
    """Returns the error in a node's result, or None.

    This extends the engine's validation with checks that are too slow to run on every frame.
    """
    if spec.unpacks and not isinstance(result, spec.result):
        actual = output_validation.describe_value(result)
        return f"returns {actual}; expected a {spec.result.__name__}"
    if message := output_validation.get_result_error(spec, result):
        return message
    for port, output in output_validation.pair_ports_with_values(spec, result):
        if port.type.options and output is not None:
            for value in _get_first_frames(output) if port.mode == "clip" else [output]:
                if not any(_is_valid_value(option, value) for option in port.type.options):
                    return output_validation.format_type_error(port, _describe_invalid_value(value))
    return None


def _get_first_frames(clip: Clip[Any]) -> list[Any]:
    return list(islice(clip, _MAX_CHECKED_FRAMES))


def _is_valid_value(expected_type: Named | type, value: Any) -> bool:
    if isinstance(expected_type, Named):
        is_array_type = expected_type.name in ("Image", "Matte", "Field")
        return not is_array_type or (
            output_validation.matches_type(expected_type, value)
            and value.size
            and _is_finite(value)
        )
    if expected_type is Energy and isinstance(value, Energy):
        return all(
            _is_valid_value(Named("Field"), term) and term.shape == value.fixed.shape
            for term in (value.preference, value.right, value.down)
        )
    abstract_types: dict[type, type] = {float: Real, int: Integral}  # These include NumPy scalars.
    return isinstance(value, abstract_types.get(expected_type, expected_type))


def _is_finite(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def _describe_invalid_value(value: Any) -> str:
    description = output_validation.describe_value(value)
    if isinstance(value, np.ndarray) and not _is_finite(value):
        return f"{description} with NaN or infinity"
    return f"{description} with invalid fields" if is_dataclass(value) else description
