"""Interactive capture of a clean-plate pan, with a preview of its coverage."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import cv2
import numpy as np

from nodeflow import (
    Cancelled,
    Clip,
    Image,
    InputError,
    Range,
    Send,
    Time,
    check_cancelled,
    inform,
    named_outputs,
    node,
)
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.keyframes import KeyframeSelector, iterate_latest_frames

PAN_INSTRUCTION = "Pan slowly over the whole background. Hold still to finish."
_LEAVE_INSTRUCTION = "Step out of view."
_SLOW_DOWN_INSTRUCTION = "Pan more slowly."

# Frame diagonals. A view whose displacement stays below this limit is static.
_MAX_STATIC_DISPLACEMENT = 0.03
_MAX_PAN_SPEED = 0.8  # Frame diagonals per second. A faster pan has motion blur.
# The capture duration that temporal sampling assumes until the actual duration exceeds it.
_MIN_DURATION_SECONDS = 10

_PREVIEW_SIZE = 960, 540
_PREVIEW_BACKGROUND_INTENSITY = 24
_PREVIEW_PADDING = 1.4  # Frame sizes added to the range of positions: one frame and a margin.
# The brightness of the keyframes in the preview, relative to the current frame.
_KEYFRAME_BRIGHTNESS = 0.7
_HIGHLIGHT_COLOUR, _TEXT_COLOUR = (255, 200, 60), (255, 255, 255)


@node(output="image", keywords=("record", "background", "panorama"))
def guide_sweep(
    frames: Clip[Image],
    *,
    countdown: Annotated[float, Range(0, 60)] = 5,
    rest: Annotated[float, Range(0.1, 60)] = 4,
    seconds: Annotated[float, Range(0.1, 600)] = 120,
    preview: str = "window",
) -> Clip[Image]:
    """Captures a clean-plate pan from a live source, with a countdown and a coverage preview.

    The capture ends when the camera is static, when the window is closed, or on Ctrl-C. A clip
    from a file is returned unchanged.

    Args:
        frames: A camera or a stream.
        countdown: The delay before the capture starts, in seconds, in which to leave the view.
        rest: The time without camera motion after which the capture ends, in seconds.
        seconds: The maximum duration of the capture, in seconds.
        preview: The output that shows the coverage: `window`, another named output, or `none`.
    """
    if not frames.timeline.live:
        return frames
    selector = KeyframeSelector()
    min_frame_count = round(_MIN_DURATION_SECONDS * frames.timeline.rate)
    static_position, static_since, previous_time = np.zeros(2), countdown, -math.inf
    inform(f"{_LEAVE_INSTRUCTION} The capture starts in {countdown:g} seconds.")
    with suppress(KeyboardInterrupt, Cancelled), _open_preview(preview) as show_image:
        for index, elapsed, image in iterate_latest_frames(frames):
            instruction = f"{_LEAVE_INSTRUCTION} {math.ceil(countdown - elapsed)}"
            if elapsed >= countdown:
                if not selector.keyframes:
                    inform(PAN_INSTRUCTION)
                previous_position = selector.position
                selector.add_frame(index, image, max(index, min_frame_count))
                displacement = np.linalg.norm(selector.position - previous_position)
                is_too_fast = displacement > _MAX_PAN_SPEED * (elapsed - previous_time) > 0
                has_started = len(selector.keyframes) > 1
                instruction = (
                    _SLOW_DOWN_INSTRUCTION if is_too_fast and has_started else PAN_INSTRUCTION
                )
                if np.linalg.norm(selector.position - static_position) > _MAX_STATIC_DISPLACEMENT:
                    static_position, static_since = selector.position, elapsed
            show_image(draw_coverage(selector, image, instruction), Time(index, live=True))
            if elapsed - static_since >= rest or elapsed - countdown >= seconds:
                break
            previous_time = elapsed
    # `Cancelled` from a closed window ends only the capture, but a cancelled run must stop.
    check_cancelled()
    if not selector.keyframes:
        raise InputError(
            f"The capture ended during the countdown of {countdown:g} seconds, so no frames were "
            "recorded and nothing was written."
        )
    positions = [keyframe.position for keyframe in selector.keyframes]
    width, height = np.ptp(positions, axis=0) / _get_normalized_size(image) + 1
    inform(f"The pan covers {width:.1f} frame widths by {height:.1f} frame heights.")
    return selector.build_clip(frames.timeline)


def draw_coverage(selector: KeyframeSelector, image: Image, instruction: str) -> Image:
    """Draws the keyframes, dimmed, at their approximate positions, and highlights `image`."""
    views = [(keyframe.position, keyframe.image) for keyframe in selector.keyframes]
    views.append((selector.position, image))
    positions = np.array([position for position, _ in views])
    frame_size = _get_normalized_size(image)
    centre = (positions.min(0) + positions.max(0)) / 2
    scale = (_PREVIEW_SIZE / (np.ptp(positions, axis=0) + _PREVIEW_PADDING * frame_size)).min()
    size = np.maximum(frame_size * scale, 1).astype(int)
    canvas = np.full((*_PREVIEW_SIZE[::-1], 3), _PREVIEW_BACKGROUND_INTENSITY, np.uint8)
    for position, view in views:
        x, y = ((position - centre) * scale + (_PREVIEW_SIZE - size) / 2).astype(int)
        thumbnail = cv2.resize(view, size.tolist(), interpolation=cv2.INTER_NEAREST)[..., :3]
        brightness = 1 if position is selector.position else _KEYFRAME_BRIGHTNESS
        canvas[y : y + size[1], x : x + size[0]] = cv2.convertScaleAbs(thumbnail, alpha=brightness)
    cv2.rectangle(canvas, (x, y), (x + size[0], y + size[1]), _HIGHLIGHT_COLOUR, 2)
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, instruction, (20, 40), font, 0.8, _TEXT_COLOUR, 2, cv2.LINE_AA)
    return canvas


def _get_normalized_size(image: Image) -> np.ndarray:
    """Returns the (width, height) of `image` in frame diagonals."""
    return np.asarray(np.array(get_size(image)) / math.hypot(*get_size(image)))


@contextmanager
def _open_preview(name: str) -> Iterator[Send]:
    """Yields a function that writes to the output `name`, or a no-op if that is unavailable."""
    outputs = named_outputs()
    if name != "none" and name not in outputs:
        expected = ", ".join([*outputs, "none"])
        raise InputError(f"'preview' is invalid: expected one of {expected}, got '{name}'.")
    output = outputs.get(name)
    try:
        if output and output.check:
            output.check(name)
    except InputError:
        inform(f"The coverage preview is disabled because the output '{name}' is unavailable.")
        output = None
    if output is None:
        yield lambda *_: None
    else:
        with output.open(name) as write_frame:
            yield write_frame
