"""Validates a node's result against its declared types, so that an error names the producer.

This runs after every node call, so it checks types and shapes, but never pixel values.
"""

from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np

from nodeflow.sdk.clip import Clip
from nodeflow.sdk.ports import Named, Port
from nodeflow.sdk.spec import NodeSpec


class _ArrayFormat(NamedTuple):
    dtype: np.dtype[Any]
    channel_shapes: tuple[tuple[int, ...], ...]  # The valid values of `shape[2:]`.
    description: str


_ARRAY_FORMATS = {
    "Image": _ArrayFormat(np.dtype(np.uint8), ((3,), (4,)), "uint8, height x width x 3 or 4"),
    "Matte": _ArrayFormat(np.dtype(np.uint8), ((),), "uint8, height x width"),
    "Field": _ArrayFormat(np.dtype(np.float32), ((),), "float32, height x width"),
}


def get_result_error(spec: NodeSpec, result: Any) -> str | None:
    """Returns the type error in a node's result, or None. The caller prepends the node's name."""
    if spec.unpacks and not (isinstance(result, tuple) and len(result) == len(spec.outputs)):
        return f"returns {describe_value(result)}; expected a {spec.result.__name__}"
    for port, value in pair_ports_with_values(spec, result):
        if port.mode == "clip" and value is not None:
            if not isinstance(value, Clip):
                return format_type_error(port, describe_value(value))
        elif error := get_value_error(port, value):
            return error
    return None


def get_value_error(port: Port, value: Any) -> str | None:
    """Returns the type error in one output value, or in one frame of an output clip, or None."""
    if not port.type.options or (value is None and port.optional):
        return None
    for expected_type in port.type.options:
        if value is not None and matches_type(expected_type, value):
            return None
    return format_type_error(port, describe_value(value))


def pair_ports_with_values(spec: NodeSpec, result: Any) -> Iterable[tuple[Port, Any]]:
    """Pairs the node's output ports with their values in `result`."""
    return zip(spec.outputs.values(), result if spec.unpacks else [result], strict=False)


def matches_type(expected_type: Named | type, value: Any) -> bool:
    """Checks array formats and dataclasses. Other classes, such as numbers, are duck-typed."""
    if not isinstance(expected_type, Named):
        return not is_dataclass(expected_type) or isinstance(value, expected_type)
    if expected_type.name not in _ARRAY_FORMATS:
        return True
    dtype, channel_shapes, _ = _ARRAY_FORMATS[expected_type.name]
    return (
        isinstance(value, np.ndarray)
        and value.ndim >= 2
        and value.shape[2:] in channel_shapes
        and value.dtype == dtype
    )


def describe_value(value: Any) -> str:
    """Describes the type of `value` for an error message, with the dtype and shape of an array."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def format_type_error(port: Port, actual: str) -> str:
    """Formats a type mismatch on `port`. `actual` describes the returned value."""
    formats = "; or ".join(
        _ARRAY_FORMATS[name].description for name in port.type.names if name in _ARRAY_FORMATS
    )
    message = f"returns {actual} for '{port.name}'; expected {port.label}"
    return f"{message}: {formats}" if formats else message
