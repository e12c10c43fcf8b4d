"""Views of numeric arrays, and the text view that accepts any value."""

import reprlib
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from nodeflow.editor.views.images import draw_heat_map
from nodeflow.sdk.views import Around, Curve, Drawing, Plot, View

_MAX_CURVE_COUNT = 8  # An array with more columns is displayed as a heat map.
_MAX_LISTED_ITEMS = 16  # A larger collection is summarized by its size.
_MIN_PLOTTED_VALUES = 5  # Fewer values are easier to read as text.
_MIN_IMAGE_SIDE = 16  # In pixels. A smaller array is probably a table, such as a list of colours.
_MAX_TEXT_LENGTH = 2000  # The number of characters after which a string is truncated.


def plot_array(value: Any, context: Around) -> Drawing | Plot | str:
    """Plots the columns of a 1-D or 2-D array as curves, or a wide array as a heat map."""
    try:
        array = np.asarray(value, np.float32)
    except TypeError, ValueError:
        return format_text(value, context)
    if array.ndim not in (1, 2) or array.size < _MIN_PLOTTED_VALUES:
        return format_text(value, context)
    columns = array.reshape(len(array), -1).T
    if len(columns) > _MAX_CURVE_COUNT:
        return draw_heat_map(array)
    curves = [Curve(str(index), column) for index, column in enumerate(columns)]
    return Plot(curves, x_label="index")


def format_text(value: Any, _: Around) -> str:
    """Summarizes `value`, with one line per field if it is a dataclass."""
    if not is_dataclass(value):
        return _summarize_value(value)
    return "\n".join(
        f"{field.name}: {_summarize_value(getattr(value, field.name))}" for field in fields(value)
    )


def draw_first_image(value: Any, context: Around) -> Drawing | str:
    """Draws the first image or matte among the fields of a dataclass, or else returns text."""
    for field in fields(value) if is_dataclass(value) else ():
        array = getattr(value, field.name)
        is_image = (
            isinstance(array, np.ndarray)
            and array.dtype == np.uint8
            and array.ndim >= 2
            and array.shape[2:] in ((), (3,), (4,))
        )
        if is_image and min(array.shape[:2]) >= _MIN_IMAGE_SIDE:
            return Drawing(array, caption=field.name)
    return format_text(value, context)


def _summarize_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if not value.size:
            return "none"
        if value.size > _MAX_LISTED_ITEMS or value.ndim > 2:
            return f"{' x '.join(map(str, value.shape))} {value.dtype}"
        return " ".join(np.array2string(value, precision=4, suppress_small=True).split())
    if isinstance(value, float):
        return f"{value:.6g}"
    if is_dataclass(value):
        return type(value).__name__
    if isinstance(value, tuple | list | dict):
        return _summarize_collection(value)
    return value[:_MAX_TEXT_LENGTH] if isinstance(value, str) else reprlib.repr(value)


def _summarize_collection(items: Collection[Any]) -> str:
    """Lists a short collection of scalars. For other collections, returns the item count."""
    is_short = len(items) <= _MAX_LISTED_ITEMS
    if is_short and all(isinstance(item, str | int | float) for item in items):
        if isinstance(items, dict):
            items = [f"{key} = {_summarize_value(value)}" for key, value in items.items()]
        return ", ".join(map(_summarize_value, items)) or "none"
    return "1 item" if len(items) == 1 else f"{len(items)} items"


TEXT_VIEW = View("Text", Any, format_text)
SUMMARY_VIEW = View("Summary", Any, draw_first_image)
"""The default view of a dataclass that has no view of its own."""

VIEWS = [View("Plot", np.ndarray | list | tuple, plot_array)]
