"""Animated settings, such as `radius: {keyframes: {0: 2, 48: 12}, ease: smooth}`."""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Annotated, Any, Self, get_args, get_origin

from nodeflow.errors import InputError, format_suggestion
from nodeflow.graph.easing import Ease, compute_progress, parse_ease
from nodeflow.sdk.settings import Range, Setting

_FRAME = Setting("keyframe", Annotated[int, Range(0, 2**31)])


def is_keyframed(raw: object) -> bool:
    return isinstance(raw, Mapping) and "keyframes" in raw


@dataclass(frozen=True)
class Keyframes:
    """The values of a setting at ascending frame numbers.

    Numbers, and tuples and dataclasses of numbers, are interpolated. Any other value is constant
    until the next keyframe.

    Attributes:
        eases: For every keyframe, the timing of the change to the next one.
    """

    frames: tuple[int, ...]
    values: tuple[Any, ...]
    eases: tuple[Ease, ...]
    setting: Setting = field(repr=False, compare=False)  # The `repr` is part of cache keys.

    @classmethod
    def parse(cls, raw: Mapping[str, Any], setting: Setting) -> Self:
        for key in raw.keys() - {"keyframes", "ease"}:
            raise InputError(f"unknown key '{key}'.{format_suggestion(key, ['keyframes', 'ease'])}")
        if setting.access:
            raise InputError(f"'{setting.name}' is a file path, so it cannot have keyframes.")
        raw_values = raw["keyframes"]
        if not raw_values or not isinstance(raw_values, Mapping):
            raise InputError(
                f"'keyframes' of '{setting.name}' must map frame numbers to values, as in "
                f"{{0: 2, 48: 12}}, got {raw_values!r:.60}."
            )
        values = {
            _FRAME.parse_value(frame): setting.parse_value(value)
            for frame, value in raw_values.items()
        }
        if len(values) < len(raw_values):
            raise InputError(
                f"'{setting.name}' has two keyframes with the same frame number: expected distinct "
                f"numbers, got {list(raw_values)}."
            )
        frames = tuple(sorted(values))
        eases = _parse_eases(raw.get("ease", "linear"), frames)
        return cls(frames, tuple(values[frame] for frame in frames), eases, setting)

    def get_value(self, frame: float) -> Any:
        index = bisect_right(self.frames, frame) - 1
        if index in (-1, len(self.frames) - 1) or self.eases[index] == "hold":
            return self.values[max(index, 0)]
        start_frame, end_frame = self.frames[index : index + 2]
        start, end = self.values[index : index + 2]
        time = (frame - start_frame) / (end_frame - start_frame)
        progress = compute_progress(self.eases[index], time)
        if 0 <= progress <= 1:
            return _interpolate_values(start, end, progress)
        # An overshoot may violate the setting's constraints, which the node relies on.
        with suppress(InputError, ValueError):
            value = _interpolate_values(start, end, progress)
            return self.setting.parse_value(clamp_value_to_range(value, self.setting))
        return _interpolate_values(start, end, min(max(progress, 0), 1))


def clamp_value_to_range(value: Any, setting: Setting) -> Any:
    """Limits a number, or the items of a tuple such as a colour, to their declared `Range`."""
    if type(value) in (int, float) and (bounds := setting.get_annotation(Range)):
        return type(value)(min(max(value, bounds.low), bounds.high))
    if get_origin(setting.base) is not tuple:
        return value
    item_hints = get_args(setting.base)
    if ... in item_hints:
        item_hints = item_hints[:1] * len(value)
    pairs = zip(value, item_hints, strict=True)
    return tuple(clamp_value_to_range(item, Setting(setting.name, hint)) for item, hint in pairs)


def _parse_eases(raw: Any, frames: tuple[int, ...]) -> tuple[Ease, ...]:
    """Parses one ease for all keyframes, or a mapping from frame numbers to eases."""
    if not isinstance(raw, Mapping):
        return (parse_ease(raw),) * len(frames)
    eases = {_FRAME.parse_value(frame): parse_ease(ease) for frame, ease in raw.items()}
    for frame in sorted(eases.keys() - set(frames)):
        raise InputError(f"'ease' has an entry for frame {frame}, which has no keyframe.")
    return tuple(eases.get(frame, "linear") for frame in frames)


def _interpolate_values(start: Any, end: Any, fraction: float) -> Any:
    """Interpolates linearly, field by field. Returns `start` for non-numeric or mixed types."""
    cls = type(start)
    if cls is not type(end):
        return start
    if cls in (int, float):
        value = start + (end - start) * fraction
        return round(value) if cls is int else value
    if is_dataclass(start):
        names = [item.name for item in fields(start)]
        values = {
            name: _interpolate_values(getattr(start, name), getattr(end, name), fraction)
            for name in names
        }
        return cls(**values)
    if isinstance(start, tuple) and len(start) == len(end):
        make_tuple = getattr(cls, "_make", tuple)
        pairs = zip(start, end, strict=True)
        return make_tuple(_interpolate_values(first, second, fraction) for first, second in pairs)
    return start
