"""The `read` node, which selects a reader for a location."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Annotated

from nodeflow import (
    Clip,
    Image,
    InputError,
    Range,
    Source,
    Timeline,
    files_at,
    is_path,
    node,
)
from nodeflow_nodes.imaging.channels import map_image
from nodeflow_nodes.media.letterbox import letterbox_image
from nodeflow_nodes.media.reading.animation import ANIMATION_SUFFIXES, read_animation
from nodeflow_nodes.media.reading.audio_selection import select_file_audio
from nodeflow_nodes.media.reading.capture import LiveOptions, read_camera
from nodeflow_nodes.media.reading.deep_images import probe_bit_depth
from nodeflow_nodes.media.reading.images import is_still_image, load_image, select_image_files
from nodeflow_nodes.media.reading.interpretation import (
    ColourSpaceName,
    InputAlphaMode,
    Interpretation,
)
from nodeflow_nodes.media.reading.network import read_url
from nodeflow_nodes.media.reading.recording import list_recording_files, read_recording
from nodeflow_nodes.media.reading.video import VideoReader
from nodeflow_nodes.media.retime import loop_clip

# Frames per second. At lower rates, n * 1000/1001 is too close to n to identify an NTSC rate.
_MIN_NTSC_RATE = 20
_NTSC_RATE_TOLERANCE = 0.005  # Frames per second: the error of rounding to two decimal places.


@node(keywords=("load", "import", "input", "source", "decode", "webcam", "rtsp"))
def read(
    *,
    path: Source,
    loop: bool = False,
    rate: Annotated[float, Range(0.01, 1000)] = 30,
    same_size: bool = False,
    colour_space: ColourSpaceName = "auto",
    alpha: InputAlphaMode = "auto",
    join_videos: bool = False,
    camera_width: Annotated[int, Range(16, 8192)] = 1280,
    camera_height: Annotated[int, Range(16, 8192)] = 720,
    reconnect_timeout: Annotated[float, Range(0, 86400)] = 60,
    audio: str = "source",
    microphone_delay: Annotated[float, Range(-1, 30)] = 0,
) -> Clip[Image]:
    """Reads a video, a still image, an image sequence, a camera or a network stream.

    Frames are rotated to their display orientation and converted to square pixels and
    standard-range RGB. An alpha channel is preserved, and so is a bit depth above 8.

    Args:
        path: A file, a directory, a pattern such as `shot/%04d.png` or `shot.####.exr`,
            `camera:0` or a URL.
        loop: Repeat the clip indefinitely and without audio, for example as a background video.
        rate: The frame rate of an image sequence, or the rate to request from a camera, in frames
            per second. It is ignored for a video.
        same_size: Letterbox every image of a sequence to the size of the first. Video frames are
            always letterboxed.
        colour_space: The colour space of a file whose tags are missing or wrong. `srgb` uses the
            values as they are, which is also correct for BT.709 video and for a matte.
        alpha: Whether a file's colours are multiplied by its alpha. `auto` assumes that they are in
            OpenEXR, and in a TIFF file that says so.
        join_videos: Read the videos of a directory or a pattern as one clip without audio, in the
            order of their names.
        camera_width: The frame width to request from a camera, in pixels.
        camera_height: The frame height to request from a camera, in pixels.
        reconnect_timeout: How long to retry after a camera or stream disconnects, in seconds.
        audio: The clip's audio: `source` for the input's own, `none`, or, with a camera or a
            stream, `microphone:N` or `microphone:NAME`.
        microphone_delay: The delay of a microphone's audio, in seconds. Set it to the latency of
            the camera if the audio is early.
    """
    path, exact_rate = str(path), _convert_to_exact_rate(rate)
    live_options = LiveOptions(reconnect_timeout, audio, microphone_delay)
    interpretation = Interpretation(colour_space, alpha)
    if path.startswith("camera:"):
        size = camera_width, camera_height
        return read_camera(path.removeprefix("camera:"), size, exact_rate, live_options)
    if is_path(path):
        clip = _read_local_files(path, exact_rate, same_size, join_videos, interpretation)
    elif "://" not in path:
        raise InputError(
            f"'{path}' is an output destination. To read a file with that name, use ./{path}."
        )
    else:
        clip = read_url(path, lambda location: _read_video(location, interpretation), live_options)
        if clip.timeline.live:
            return clip
    clip = select_file_audio(clip, audio)
    return loop_clip(clip) if loop else clip


def _read_local_files(
    path: str, rate: Fraction, same_size: bool, join_videos: bool, interpretation: Interpretation
) -> Clip[Image]:
    try:
        files = files_at(path)
        if not files and not Path(path).is_dir():
            raise InputError(f"There is no file at {path}.")
        if len(files) == 1 and not Path(path).is_dir() and not is_still_image(files[0]):
            if files[0].suffix.lower() in ANIMATION_SUFFIXES:
                return read_animation(files[0].absolute(), interpretation)
            return _read_video(str(files[0].absolute()), interpretation)
        if join_videos and (videos := list_recording_files(path)):
            return read_recording(videos, interpretation)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    is_single_file = Path(path).is_file()
    image_paths = [str(files[0].absolute())] if is_single_file else select_image_files(files, path)
    bit_depth = probe_bit_depth(image_paths[0])
    timeline = Timeline(len(image_paths), rate, files=image_paths, bit_depth=bit_depth)
    clip = Clip(lambda index: load_image(image_paths[index], interpretation), timeline)
    if not same_size:
        return clip
    height, width = clip[0].shape[:2]
    letterbox = partial(letterbox_image, size=(width, height))
    return Clip(lambda index: map_image(letterbox, clip[index]), timeline)


def _read_video(location: str, interpretation: Interpretation) -> Clip[Image]:
    reader = VideoReader(location, interpretation)
    return Clip(reader.read_image, reader.timeline)


def _convert_to_exact_rate(rate: float) -> Fraction:
    """Converts `rate` to a fraction, mapping values such as 29.97 to the exact NTSC rate."""
    ntsc_rate = Fraction(round(rate) * 1000, 1001)
    if rate > _MIN_NTSC_RATE and abs(rate - ntsc_rate) < _NTSC_RATE_TOLERANCE:
        return ntsc_rate
    return Fraction(rate).limit_denominator(1000)
