"""Reading of still images that have more than 8 bits per channel, which Pillow would truncate."""

import io
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms

from nodeflow import ColourFormat, Image, InputError, warn
from nodeflow_nodes.imaging.channels import convert_to_rgb, has_alpha, map_image
from nodeflow_nodes.media.letterbox import letterbox_image
from nodeflow_nodes.media.reading.decoding import select_video_stream
from nodeflow_nodes.media.reading.frame_conversion import FrameConverter
from nodeflow_nodes.media.reading.input_container import InputFile
from nodeflow_nodes.media.reading.interpretation import (
    Interpretation,
    create_image,
    normalize_samples,
)
from nodeflow_nodes.media.size_limits import MAX_IMAGE_PIXELS, check_size

_USUAL_BIT_DEPTHS = {".exr": 16, ".dpx": 10}
DEEP_IMAGE_SUFFIXES = tuple(_USUAL_BIT_DEPTHS)
_PNG_BIT_DEPTH_OFFSET = 24  # Bytes. The IHDR chunk is always first.
_TIFF_ASSOCIATED_ALPHA = 1  # The ExtraSamples value for premultiplied alpha.
_TIFF_GREY, _TIFF_RGB = 1, 2  # PhotometricInterpretation values.


class _Header(NamedTuple):
    """An image's header. `orientation` is the EXIF orientation to apply after OpenCV decodes."""

    size: tuple[int, int]
    colour_format: ColourFormat
    icc_profile: bytes | None
    orientation: int = 1
    is_premultiplied: bool = False


def probe_bit_depth(path: str) -> int:
    """Returns the bits per channel of an image, or the usual value for OpenEXR and DPX."""
    if bit_depth := _USUAL_BIT_DEPTHS.get(Path(path).suffix.lower()):
        return bit_depth
    header = _read_deep_header(Path(path))
    return header.colour_format.bit_depth if header else 8


def load_deep_image(path: str, interpretation: Interpretation) -> Image | None:
    """Returns an image with precise pixels, or None if the file must be read in 8 bits."""
    file = Path(path)
    if file.suffix.lower() == ".exr":
        return _load_exr_image(path, interpretation)
    if file.suffix.lower() == ".dpx":
        return _load_dpx_image(path, interpretation)
    if not (header := _read_deep_header(file)):
        return None
    check_size(path, *header.size, MAX_IMAGE_PIXELS)
    samples = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise InputError(f"{path} is corrupt or truncated.")
    is_managed = samples.ndim == 3 and interpretation.colour_space == "auto"
    if is_managed and samples.dtype.kind != "f" and not _is_srgb_profile(header.icc_profile):
        warn(
            f"{file.parent}: images with an ICC profile other than sRGB are converted in 8 bits. "
            "To keep their depth, set 'colour_space' on the read node."
        )
        return None
    if samples.ndim == 3:
        samples = cv2.cvtColor(
            samples, cv2.COLOR_BGRA2RGBA if has_alpha(samples) else cv2.COLOR_BGR2RGB
        )
    else:
        samples = convert_to_rgb(samples)
    samples = _apply_orientation(samples, header.orientation)
    colour_format = interpretation.override_format(header.colour_format)
    is_premultiplied = interpretation.is_premultiplied(default=header.is_premultiplied)
    proxy = None
    if colour_format == ColourFormat(16) and samples.dtype == np.uint16 and not is_premultiplied:
        proxy = cv2.convertScaleAbs(samples, alpha=1 / 257)
    load_signal = partial(normalize_samples, samples, 16)
    return create_image(load_signal, colour_format, is_premultiplied=is_premultiplied, proxy=proxy)


def _load_exr_image(path: str, interpretation: Interpretation) -> Image:
    from nodeflow_nodes.media.reading.exr import load_exr, read_exr_header

    values, colour_format = load_exr(path)
    image = create_image(
        partial(values.astype, np.float32),
        interpretation.override_format(colour_format),
        is_premultiplied=interpretation.is_premultiplied(default=True),
    )
    pixel_aspect = read_exr_header(path)["pixelAspectRatio"]
    size = max(1, round(image.shape[1] * pixel_aspect)), len(image)
    check_size(path, *size, MAX_IMAGE_PIXELS)
    return map_image(partial(letterbox_image, size=size, pixel_aspect=pixel_aspect), image)


def _load_dpx_image(path: str, interpretation: Interpretation) -> Image:
    # Programs set DPX's transfer field to "linear" for any encoding, so it is not trusted.
    if interpretation.colour_space == "auto":
        interpretation = replace(interpretation, colour_space="srgb")
    with InputFile(path).open_container() as container, suppress(av.FFmpegError):
        stream = select_video_stream(container, path)
        for frame in container.decode(stream):
            return FrameConverter(path, stream, frame, interpretation).convert_frame(frame)
    raise InputError(f"{path} is corrupt or truncated.")


def _read_deep_header(file: Path) -> _Header | None:
    """Returns the header, or None for an 8-bit or invalid image, which Pillow then handles."""
    with suppress(OSError, ValueError, IndexError, PIL.Image.DecompressionBombError):
        if file.suffix.lower() == ".png":
            return _read_png_header(file)
        if file.suffix.lower() in (".tif", ".tiff"):
            return _read_tiff_header(file)
    return None


def _read_png_header(file: Path) -> _Header | None:
    with file.open("rb") as stream:
        if stream.read(_PNG_BIT_DEPTH_OFFSET + 1)[_PNG_BIT_DEPTH_OFFSET] != 16:
            return None
    with PIL.Image.open(file, formats=["PNG"]) as image:
        exif = PIL.Image.Exif()  # `image.getexif` would decode the pixels.
        exif.load(image.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        return _Header(image.size, ColourFormat(16), image.info.get("icc_profile"), orientation)


def _read_tiff_header(file: Path) -> _Header | None:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page: Any = tiff.pages.first
        if page.dtype not in (np.uint16, np.float32) or page.bitspersample < 10:
            return None
        if page.photometric not in (_TIFF_GREY, _TIFF_RGB) or page.samplesperpixel == 2:
            return None
        if len(tiff.pages) > 1:
            warn(f"{file} contains several images. Only the first is read.")
        # By convention, float RGB is linear light. A float greyscale image may be a matte.
        is_linear = page.dtype == np.float32 and page.photometric == _TIFF_RGB
        colour_format = ColourFormat(page.bitspersample, ColourFormat.LINEAR if is_linear else 1)
        return _Header(
            (page.imagewidth, page.imagelength),
            colour_format,
            page.iccprofile,
            is_premultiplied=_TIFF_ASSOCIATED_ALPHA in page.extrasamples,
        )


def _is_srgb_profile(profile: bytes | None) -> bool:
    with suppress(OSError, ImageCms.PyCMSError):
        return not profile or "sRGB" in ImageCms.getProfileDescription(io.BytesIO(profile))
    return False


def _apply_orientation(samples: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF orientation, from 1 to 8."""
    samples = cv2.transpose(samples) if orientation in (5, 6, 7, 8) else samples
    flip_code = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return samples if flip_code is None else cv2.flip(samples, flip_code)
