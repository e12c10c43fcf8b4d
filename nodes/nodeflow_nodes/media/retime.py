"""Trimming and looping of clips."""

from typing import Annotated

from nodeflow import Clip, Picture, Range, Timeline, node

type _FrameIndex = Annotated[int, Range(0, 10**8)]


@node(output="picture", keywords=("cut", "subclip", "in point", "out point"))
def trim(
    clip: Clip[Picture], *, start: _FrameIndex = 0, stop: _FrameIndex | None = None
) -> Clip[Picture]:
    """Trims a clip and its audio to a frame range. Frame durations are preserved.

    Args:
        clip: The clip to trim.
        start: The zero-based index of the first frame to include.
        stop: The index of the first frame to exclude. By default, the end of the clip.
    """
    return clip.trim(start, stop)


def loop_clip[T](clip: Clip[T]) -> Clip[T]:
    """Returns an infinite repetition of `clip`, without audio.

    A single-frame clip is returned unchanged, because the engine already repeats a last frame.
    """
    timeline = clip.timeline
    if len(clip) == 1:
        return clip
    duration = timeline.seconds(len(clip))
    return Clip(
        lambda index: clip[timeline.index_at(index / timeline.rate % duration)],
        Timeline(None, timeline.rate),
    )
