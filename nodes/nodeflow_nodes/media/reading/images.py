"""Reading of still images and image sequences."""

import io
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageCms, ImageOps

from nodeflow import ColourFormat, Image, InputError, warn
from nodeflow_nodes.media.reading.deep_images import DEEP_IMAGE_SUFFIXES, load_deep_image
from nodeflow_nodes.media.reading.interpretation import (
    AUTOMATIC_INTERPRETATION,
    Interpretation,
    create_image,
    normalize_samples,
)
from nodeflow_nodes.media.size_limits import MAX_IMAGE_PIXELS, check_size

_HEIF_SUFFIXES = (".heic", ".heif")
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".avif"}
_IMAGE_SUFFIXES |= {".tga", ".ppm", ".pgm", ".gif", *_HEIF_SUFFIXES, *DEEP_IMAGE_SUFFIXES}
# An allowlist, because some of Pillow's other decoders run an external program.
_PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF", "HEIF", "PPM", "GIF", "TGA")
_MAX_LISTED_ITEMS = 8  # The maximum number of items that a warning lists.

if PIL.Image.MAX_IMAGE_PIXELS:  # Pillow's default limit rejects the largest phone photos.
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_IMAGE_PIXELS)


def is_still_image(file: Path) -> bool:
    """Returns whether `file` is a single image, rather than a video or an animation."""
    if file.suffix.lower() in (".png", ".webp", ".avif"):
        with suppress(InputError), open_image(file) as image:
            return not getattr(image, "is_animated", False)
    return file.suffix.lower() in _IMAGE_SUFFIXES and file.suffix.lower() != ".gif"


def select_image_files(files: Sequence[Path], location: str) -> list[str]:
    """Returns the absolute paths of the images in `files`, the contents of `location`.

    Logs a warning for non-image files and for gaps in the frame numbers.
    """
    image_files = [
        file
        for file in files
        if file.suffix.lower() in _IMAGE_SUFFIXES and not file.stem.endswith(".partial")
    ]
    if not image_files:
        hint = " Specify one video, or process all videos with --output 'out/{stem}.mp4'."
        raise InputError(f"There are no images in {location}.{hint if files else ''}")
    image_file_set = set(image_files)
    if ignored_names := [file.name for file in files if file not in image_file_set]:
        warn(f"{location}: ignoring non-image files: {_format_list(ignored_names)}.")
    if gaps := _find_number_gaps([file.stem for file in image_files]):
        warn(f"{location}: skipping missing frame numbers: {_format_list(gaps)}.")
    return [str(file.absolute()) for file in image_files]


def load_image(path: str, interpretation: Interpretation = AUTOMATIC_INTERPRETATION) -> Image:
    """Loads an image, applies its EXIF orientation and converts it to sRGB."""
    if (deep_image := load_deep_image(path, interpretation)) is not None:
        return deep_image
    with open_image(Path(path)) as image:
        check_size(path, *image.size, MAX_IMAGE_PIXELS)
        with translate_decode_errors(path):
            can_be_animated = image.format in ("WEBP", "TIFF", "AVIF")
            if can_be_animated and getattr(image, "is_animated", False):
                warn(f"{path} contains several images. Only the first is read.")
            ImageOps.exif_transpose(image, in_place=True)
            return convert_pillow_image(image, path, interpretation)


def convert_pillow_image(
    image: PIL.Image.Image, path: str, interpretation: Interpretation
) -> Image:
    is_overridden = interpretation.colour_space != "auto"
    profile = None if is_overridden else image.info.get("icc_profile")
    pixels = np.asarray(_convert_to_srgb(image, profile, path))
    if interpretation == AUTOMATIC_INTERPRETATION:
        return pixels
    return create_image(
        partial(normalize_samples, pixels, 8),
        interpretation.override_format(ColourFormat()),
        is_premultiplied=interpretation.is_premultiplied(),
    )


@contextmanager
def translate_decode_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError, struct.error) as error:
        raise InputError(f"{path} is corrupt or truncated: {error}.") from None


def open_image(file: Path) -> PIL.Image.Image:
    if file.suffix.lower() in _HEIF_SUFFIXES:
        _register_heif_opener(file)
    PIL.Image.init()
    formats = [name for name in _PILLOW_FORMATS if name in PIL.Image.OPEN]
    try:
        return PIL.Image.open(file, formats=formats)
    except PIL.Image.DecompressionBombError:
        cause = f"exceeds the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"
    except PIL.UnidentifiedImageError, ValueError:
        cause = "is not an image, or is corrupt" if file.stat().st_size else "is an empty file"
    except OSError as error:
        cause = f"cannot be read: {error.strerror or error}"
    raise InputError(f"{file} {cause}.")


def _register_heif_opener(file: Path) -> None:
    try:
        import_module("pillow_heif").register_heif_opener()
    except ImportError:
        raise InputError(
            f"{file} is a HEIC image, which requires an optional dependency: "
            "pip install 'nodeflow-video[heic]'"
        ) from None


def _convert_to_srgb(image: PIL.Image.Image, profile: bytes | None, path: str) -> PIL.Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these modes at 255.
        values = np.asarray(image) * (255 if image.mode == "F" else np.float32(1 / 257))
        image = PIL.Image.fromarray(np.rint(values.clip(0, 255)).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    # A greyscale image may be a matte, whose values must not be colour-managed.
    if profile and image.mode not in ("L", "LA", "1"):
        image = image if image.mode in ("CMYK", mode) else image.convert(mode)
        try:
            if transform := _build_srgb_transform(profile, image.mode, mode):
                return transform.apply(image)
        except ImageCms.PyCMSError, OSError:
            warn(f"{path} has a corrupt ICC profile. Assuming sRGB.")
    return image if image.mode == mode else image.convert(mode)


@lru_cache(maxsize=8)
def _build_srgb_transform(
    profile_data: bytes, input_mode: str, output_mode: str
) -> ImageCms.ImageCmsTransform | None:
    """Returns the transform from an ICC profile to sRGB, or None if the profile is sRGB."""
    profile = ImageCms.ImageCmsProfile(io.BytesIO(profile_data))
    if (profile.profile.profile_description or "").startswith("sRGB IEC"):
        return None
    flags = ImageCms.Flags.NOCACHE  # The transform's pixel cache is not thread-safe.
    return ImageCms.buildTransform(
        profile, ImageCms.createProfile("sRGB"), input_mode, output_mode, flags=flags
    )


def _find_number_gaps(stems: Sequence[str]) -> list[str]:
    """Returns the missing frame numbers, formatted as `8` or `12-15`.

    The result is empty unless `stems` follow one pattern and at least half of the steps are 1.
    """
    matches = [re.fullmatch(r"(.*?)(\d+)(\D*)", stem) for stem in stems]
    if len({match and (match[1], match[3]) for match in matches}) > 1:
        return []
    numbers = [int(match[2]) for match in matches if match]
    gaps = [(lower + 1, upper - 1) for lower, upper in pairwise(numbers) if upper > lower + 1]
    if 2 * len(gaps) > len(numbers) - 1:
        return []
    return [str(first) if first == last else f"{first}-{last}" for first, last in gaps]


def _format_list(items: Sequence[str]) -> str:
    omitted_count = len(items) - _MAX_LISTED_ITEMS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + suffix
