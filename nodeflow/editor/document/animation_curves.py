"""Presents an animated numeric setting as one curve per component, and edits those curves."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.graph.easing import Bezier, get_handles
from nodeflow.graph.keyframes import Keyframes, clamp_value_to_range

_HANDLE_DECIMALS = 3  # The decimal places of a Bézier handle's coordinates in the graph file.


class CurvePoint(NamedTuple):
    """A position in the curve editor, in frames and in the setting's unit."""

    frame: float
    value: float


@dataclass(frozen=True)
class AnimationCurve:
    """One component of a setting, such as the `y` of a point. All components share their eases."""

    keyframes: Keyframes
    component: int
    name: str

    def get_value(self, frame: float) -> float:
        return float(_get_components(self.keyframes.get_value(frame))[self.component])

    def get_point(self, index: int) -> CurvePoint:
        frame = self.keyframes.frames[index]
        return CurvePoint(frame, self.get_value(frame))

    def get_handle_points(self, index: int) -> list[CurvePoint]:
        """Returns the two handles of the segment after keyframe `index`, or none for a hold.

        A handle's height is a fraction of the segment's change, so a flat segment has none either.
        """
        handles = get_handles(self.keyframes.eases[index])
        start, end = self.get_point(index), self.get_point(index + 1)
        if not handles or start.value == end.value:
            return []
        return [
            CurvePoint(
                start.frame + x * (end.frame - start.frame),
                start.value + y * (end.value - start.value),
            )
            for x, y in (handles[:2], handles[2:])
        ]

    def move_handle(
        self, binding: SettingBinding, index: int, handle_index: int, point: CurvePoint
    ) -> None:
        """Moves a handle from `get_handle_points`, which converts the ease to a Bézier curve."""
        start, end = self.get_point(index), self.get_point(index + 1)
        x = min(max((point.frame - start.frame) / (end.frame - start.frame), 0), 1)
        y = (point.value - start.value) / (end.value - start.value)
        numbers = list(get_handles(self.keyframes.eases[index]) or ())
        numbers[2 * handle_index : 2 * handle_index + 2] = x, y
        ease = Bezier(*(round(number, _HANDLE_DECIMALS) for number in numbers))
        binding.set_ease(ease, self.keyframes.frames[index])

    def move_keyframe(self, binding: SettingBinding, index: int, point: CurvePoint) -> None:
        """Moves a keyframe as near to `point` as its neighbours and the setting's range allow."""
        frames, old_value = self.keyframes.frames, self.keyframes.values[index]
        frame = max(round(point.frame), frames[index - 1] + 1 if index else 0)
        if index + 1 < len(frames):
            frame = min(frame, frames[index + 1] - 1)
        if frame != frames[index]:
            binding.move_keyframe(frames[index], frame)
        components = list(_get_components(old_value))
        is_integer = isinstance(components[self.component], int)
        components[self.component] = round(point.value) if is_integer else point.value
        if isinstance(old_value, tuple):
            value = getattr(old_value, "_make", tuple)(components)
        else:
            value = components[0]
        binding.set_value(
            binding.serialize_value(clamp_value_to_range(value, binding.setting)), frame
        )


def get_curves(binding: SettingBinding) -> list[AnimationCurve]:
    """Returns the curves of a setting, or an empty list unless it has numeric keyframes."""
    if not (keyframes := binding.keyframes):
        return []
    rows = [_get_components(value) for value in keyframes.values]
    is_numeric = all(type(number) in (int, float) for row in rows for number in row)
    if not is_numeric or len(set(map(len, rows))) > 1:
        return []
    count = len(rows[0])
    names = getattr(keyframes.values[0], "_fields", range(count) if count > 1 else [""])
    return [AnimationCurve(keyframes, index, str(names[index])) for index in range(count)]


def _get_components(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
