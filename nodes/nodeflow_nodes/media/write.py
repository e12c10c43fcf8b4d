"""The `write` node, which selects an output for a destination, and the `save` function."""

import errno
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

import av
import numpy as np

from nodeflow import (
    NUMBER,
    Clip,
    Destination,
    Image,
    InputError,
    Matte,
    Output,
    Range,
    Send,
    Time,
    Timeline,
    check_cancelled,
    is_path,
    named_outputs,
    node,
    redacted,
    staged,
    threads,
)
from nodeflow_nodes.media.read import read
from nodeflow_nodes.media.writing.alpha_removal import composite_image_over_black
from nodeflow_nodes.media.writing.async_writer import AsyncWriter
from nodeflow_nodes.media.writing.concat import concatenate_image_sequences, concatenate_videos
from nodeflow_nodes.media.writing.depth import resolve_colour_format
from nodeflow_nodes.media.writing.formats import (
    VIDEO_FORMATS,
    AlphaMode,
    BitDepth,
    CodecName,
    StartNumber,
    WriteOptions,
    check_output_format,
)
from nodeflow_nodes.media.writing.images import open_image_file, open_image_sequence
from nodeflow_nodes.media.writing.muxer import open_video_file
from nodeflow_nodes.media.writing.streaming import MUXER_BY_SCHEME, StreamWriter, check_stream_url

_NULL_DESTINATION = "null"  # The destination that discards every frame.


@node(keywords=("save", "export", "output", "render", "encode", "rtmp", "virtual camera"))
class Write:
    """Writes a video, a still image or an image sequence, or sends frames to a window or a stream.

    The clip's audio, frame timestamps, bit depth and metadata are preserved if the format supports
    them. A file is written under a temporary name, and renamed when it is complete.

    Args:
        picture: The image or matte to write. A matte is written as greyscale.
        path: A file, whose extension selects the format; a pattern such as `out/%05d.png` or
            `shot.####.exr`; `window`; `virtual-camera`; an RTMP, SRT or UDP URL; or `null`.
        codec: The video codec. By default, H.264 in .mp4 (HEVC above 8 bits), ProRes in .mov, VP9
            in .webm and FFV1 in .mkv.
        quality: The encoding quality, from 0 to 100. Higher values produce more accurate and larger
            files. Lossless formats ignore it.
        alpha: How to handle transparency. `auto` rejects a format without alpha at the first
            transparent frame, and `keep` rejects it before the run starts. `drop` composites the
            image over black.
        bit_depth: The minimum bits per channel. `source` follows the input, up to the format's
            limit. In OpenEXR, 16 is half-float.
        start_number: The first frame number of an image sequence. `source` keeps the numbers of
            the input's files, or the frame indices of a video.
    """

    def __init__(self) -> None:
        self._exit_stack, self._thread_count = ExitStack(), threads()
        self._write_frame: Send | None = None
        self._path = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: Any) -> None:
        with translate_write_errors(self._path):
            self._exit_stack.__exit__(*exception_info)

    def __call__(
        self,
        picture: Image | Matte,
        time: Time,
        *,
        path: Destination,
        codec: CodecName = "auto",
        quality: Annotated[int, Range(0, 100)] = 80,
        alpha: AlphaMode = "auto",
        bit_depth: BitDepth = "source",
        start_number: StartNumber = 0,
    ) -> None:
        if path == _NULL_DESTINATION:
            return
        if picture.dtype != np.uint8 or picture.shape[2:] not in ((), (3,), (4,)):
            raise TypeError(
                "'picture' must be a uint8 array of shape (height, width), (height, width, 3) or "
                f"(height, width, 4); got a {picture.dtype} array of shape {picture.shape}."
            )
        picture = composite_image_over_black(picture) if alpha == "drop" else picture
        with translate_write_errors(str(path)):
            if self._write_frame is None:
                self._path = str(path)
                self.check(path=self._path, codec=codec, alpha=alpha, bit_depth=bit_depth)
                options = WriteOptions(
                    codec, quality, alpha, self._thread_count, bit_depth, start_number
                )
                options = resolve_colour_format(self._path, options, picture, time)
                output = _open_output(self._path, options, time)
                self._write_frame = self._exit_stack.enter_context(output)
            self._write_frame(picture, time)

    @staticmethod
    def check(
        *,
        path: str,
        codec: CodecName = "auto",
        alpha: AlphaMode = "auto",
        bit_depth: BitDepth = "source",
        **_: object,
    ) -> None:
        """Raises `InputError` if `path` cannot be written with these settings."""
        path = str(path)
        if is_path(path):
            check_output_format(Path(path), WriteOptions(codec, alpha=alpha, bit_depth=bit_depth))
        elif _get_scheme(path) in MUXER_BY_SCHEME:
            check_stream_url(path)
        elif path != _NULL_DESTINATION and (check_location := _get_output_backend(path).check):
            check_location(path)

    @staticmethod
    def chunk_name(name: str) -> str:
        """Returns the file name for a chunk of the output `name`.

        GIF chunks are stored losslessly, so that palettes and delays are computed only once, by
        `join`. Quantizing a frame again would change its colours even if they fit in a palette.
        """
        return f"{name}.mkv" if name.lower().endswith(".gif") else name

    @staticmethod
    def join(
        chunks: Mapping[range, str],
        timeline: Timeline,
        *,
        path: str,
        start_number: StartNumber = 0,
        **_: object,
    ) -> None:
        """Concatenates `chunks`, which maps consecutive frame ranges to files, into `path`."""
        output_path, suffix = Path(path), Path(path).suffix.lower()
        with translate_write_errors(path):
            if suffix in VIDEO_FORMATS and suffix != ".gif":
                concatenate_videos(chunks, timeline, output_path)
            elif suffix not in VIDEO_FORMATS and NUMBER.search(output_path.name):
                concatenate_image_sequences(chunks, timeline, output_path, start_number)
            elif suffix == ".gif" or sum(map(len, chunks)) > 1:
                _reencode_chunks(chunks, timeline, path)
            else:  # A single image is copied, which preserves its bit depth.
                with staged(path) as temporary_path:
                    shutil.copyfile(next(iter(chunks.values())), temporary_path)


def save(path: str | Path, pictures: Clip[Image] | Image | Matte, **settings: Any) -> None:
    """Writes an image, a matte or a clip to `path`, overwriting any existing file.

    `settings` are those of the `write` node.
    """
    clip = pictures if isinstance(pictures, Clip) else Clip.of([pictures])
    with Write() as write:
        for index, image in enumerate(clip):
            check_cancelled()
            time = Time(index, clip.timeline.seconds(index), clip.timeline)
            write(image, time, path=str(path), **settings)


def _open_output(
    location: str, options: WriteOptions, start_time: Time
) -> AbstractContextManager[Send]:
    path = Path(location)
    output: AbstractContextManager[Send]
    if not is_path(location):
        if _get_scheme(location) in MUXER_BY_SCHEME:
            output = StreamWriter(location, options)
        else:
            output = _get_output_backend(location).open(location)
    elif path.suffix.lower() in VIDEO_FORMATS:
        output = open_video_file(path, options, start_time)
    elif NUMBER.search(path.name):
        output = open_image_sequence(path, options, start_time)
    else:
        output = open_image_file(path, options, start_time)
    if is_path(location) and not start_time.live:
        return output
    return AsyncWriter(output, redacted(location), is_file=is_path(location))


def _get_scheme(location: str) -> str:
    return location.partition("://")[0].lower()


def _get_output_backend(location: str) -> Output:
    backends = named_outputs()
    if backend := backends.get(_get_scheme(location)):
        return backend
    supported = ", ".join(
        [*(f"{scheme}://" for scheme in MUXER_BY_SCHEME), *backends, _NULL_DESTINATION]
    )
    raise InputError(
        f"Unsupported output destination {redacted(location)}. Use a file, or one of: {supported}."
    )


def _reencode_chunks(chunks: Mapping[range, str], timeline: Timeline, path: str) -> None:
    with _open_output(path, WriteOptions(), Time(timeline=timeline)) as write_frame:
        for frame_range, chunk_path in chunks.items():
            for index, image in zip(frame_range, read(path=chunk_path), strict=True):
                write_frame(image, Time(index, timeline.seconds(index), timeline))


@contextmanager
def translate_write_errors(path: str) -> Iterator[None]:
    """Re-raises OS and FFmpeg errors with `path`, because they name a temporary file or none."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        is_input_error = isinstance(error, PermissionError) or error.errno == errno.ENAMETOOLONG
        error_type = InputError if is_input_error else OSError
        message = f"{redacted(path)} could not be written: {error.strerror or error}."
        raise error_type(message) from None
