"""Writing of still images and image sequences."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.TiffImagePlugin import XMP

from nodeflow import InputError, Send, Time, staged, warn
from nodeflow_nodes.imaging.channels import has_alpha, quantize_pixels
from nodeflow_nodes.media.writing.alpha_removal import remove_opaque_alpha
from nodeflow_nodes.media.writing.audio import has_audio
from nodeflow_nodes.media.writing.depth import compute_output_pixels
from nodeflow_nodes.media.writing.formats import ALPHA_IMAGE_SUFFIXES, WriteOptions
from nodeflow_nodes.media.writing.image_sequence import create_numbering, stage_sequence
from nodeflow_nodes.media.writing.metadata import open_source_metadata
from nodeflow_nodes.media.writing.png import encode_png

# The maximum width and height of an image, in pixels, by file extension.
_MAX_SIDE_LENGTHS = {".webp": 16383, ".jpg": 65500, ".jpeg": 65500}
_MAX_EXR_TIMECODE_RATE = 30  # Frames per second: the limit of the attribute's frame field.

type _SaveFrame = Callable[[np.ndarray, Path, Time], None]


@contextmanager
def open_image_file(path: Path, options: WriteOptions, start_time: Time) -> Iterator[Send]:
    """Yields a function that accepts exactly one frame, which is saved when the context exits."""
    images: list[np.ndarray] = []

    def write_frame(image: np.ndarray, time: Time) -> None:
        if images:
            raise InputError(
                f"{path.name} is a single image, but the clip has several frames. Use a pattern "
                f"such as {path.stem}/%05d{path.suffix}, or select one frame with --frames 0:1."
            )
        images.append(image)

    yield write_frame
    with _open_encoder(path, options, start_time) as save_frame, staged(path) as temporary_path:
        save_frame(images[0], temporary_path, start_time)


@contextmanager
def open_image_sequence(pattern: Path, options: WriteOptions, start_time: Time) -> Iterator[Send]:
    """Yields a frame writer that encodes in a thread pool, because sinks are called serially."""
    pending: deque[Future[None]] = deque()

    def write_frame(image: np.ndarray, time: Time) -> None:
        pending.append(pool.submit(copy_context().run, save_frame, image, allocate_path(), time))
        while len(pending) >= options.thread_count + (options.thread_count > 1):
            pending.popleft().result()

    if has_audio(start_time.timeline):
        warn(f"{pattern.name} cannot store audio, so the audio is omitted.")
    get_number = create_numbering(start_time.timeline, start_time.index, options.start_number)
    with (
        _open_encoder(pattern, options, start_time) as save_frame,
        stage_sequence(pattern, get_number, keep_on_error=start_time.live) as allocate_path,
        ThreadPoolExecutor(options.thread_count) as pool,
    ):
        yield write_frame
        for future in pending:
            future.result()


@contextmanager
def _open_encoder(output: Path, options: WriteOptions, start_time: Time) -> Iterator[_SaveFrame]:
    """Yields a thread-safe function that saves one frame in the format of `output`."""
    is_exr, rate = output.suffix.lower() == ".exr", start_time.timeline.rate
    stores_timecode = is_exr and round(rate) <= _MAX_EXR_TIMECODE_RATE

    def save_frame(image: np.ndarray, path: Path, time: Time) -> None:
        if not (colour_format := options.colour_format):
            save_image(image, path, output.name, options)
            return
        pixels = compute_output_pixels(image, colour_format, output.name)
        if not is_exr:
            save_image(quantize_pixels(pixels, np.uint16), path, output.name, options)
            return
        from nodeflow_nodes.media.writing.exr import save_exr

        timecode = metadata.timecode if stores_timecode and metadata.container else None
        frame_count = round((time.seconds - start_time.seconds) * rate)
        save_exr(
            pixels, path, colour_format, time, timecode and timecode.add_frames(frame_count, rate)
        )

    with open_source_metadata(
        output.name, "", start_time, stores_timecode=stores_timecode
    ) as metadata:
        yield save_frame


def save_image(
    image: np.ndarray, path: Path, output_name: str, options: WriteOptions, xmp: bytes = b""
) -> None:
    """Saves a uint8 image with an optional XMP packet, or a uint16 image as PNG or TIFF."""
    suffix = path.suffix.lower()
    height, width = image.shape[:2]
    if max(width, height) > _MAX_SIDE_LENGTHS.get(suffix, np.inf):
        raise InputError(
            f"{output_name} supports at most {_MAX_SIDE_LENGTHS[suffix]} pixels per side, but the "
            f"image is {width}x{height}. Use .png."
        )
    if suffix not in ALPHA_IMAGE_SUFFIXES:
        image = remove_opaque_alpha(image, output_name)
    if suffix == ".png":
        path.write_bytes(encode_png(image, xmp))
    elif image.dtype == np.uint16:
        import tifffile

        tifffile.imwrite(
            path,
            image,
            photometric="minisblack" if image.ndim == 2 else "rgb",
            extrasamples=["unassalpha"] if has_alpha(image) else None,
            compression="adobe_deflate",
            predictor=True,
            metadata=None,
            maxworkers=1,
        )
    elif suffix in (".tif", ".tiff"):
        tags = {XMP: xmp} if xmp else {}
        PIL.Image.fromarray(image).save(path, compression="tiff_adobe_deflate", tiffinfo=tags)
    else:
        # Low JPEG and WebP quality values cause severe artefacts, so 0 maps to 20 and 80 to 92.
        quality = round(20 + 1.3 * options.quality - 0.005 * options.quality**2)
        is_lossless = image.ndim == 2 or options.quality == 100
        PIL.Image.fromarray(image).save(
            path, quality=quality, subsampling=0, lossless=is_lossless, xmp=xmp
        )
