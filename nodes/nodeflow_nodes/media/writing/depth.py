"""Selection of an output's bit depth and colour space, and conversion of frames to them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nodeflow import (
    ColourFormat,
    Time,
    compute_precise_pixels,
    get_colour_format,
    inform,
    is_path,
    redacted,
    warn,
)
from nodeflow_nodes.imaging.channels import has_alpha
from nodeflow_nodes.media.primaries import BT2020, CODE_BY_PRIMARIES
from nodeflow_nodes.media.writing.formats import (
    DEEP_FORMATS_HINT,
    VIDEO_FORMATS,
    WriteOptions,
    get_bit_depths,
    select_codec,
)

_BT709, _UNSPECIFIED, _BT2020_MATRIX = 1, 2, 9  # ITU-T H.273 codes.
_SDR_FORMAT = ColourFormat()
# The largest value that is not reported as clipped. It allows for gamut conversion rounding.
_MAX_UNCLIPPED_VALUE = 1.001


def resolve_colour_format(
    location: str, options: WriteOptions, first_image: np.ndarray, time: Time
) -> WriteOptions:
    """Returns `options` with the codec and the `colour_format` that best preserve the image.

    Logs a warning if the output loses bit depth or dynamic range.
    """
    source = get_colour_format(first_image)
    suffix = Path(location).suffix.lower() if is_path(location) else ""
    name = Path(location).name if is_path(location) else redacted(location)
    if options.bit_depth != "source":
        requested_depth: int = options.bit_depth
    elif source and not time.live and time.timeline.bit_depth != 8:
        requested_depth = source.bit_depth
    else:  # An 8-bit clip stays 8-bit even with a high-depth layer. Live runs need the speed.
        requested_depth = 8
    supported_depths = get_bit_depths(suffix, options)
    depth = min((d for d in supported_depths if d >= requested_depth), default=supported_depths[-1])
    target = None
    if suffix == ".exr":
        is_linear = source and source.transfer == ColourFormat.LINEAR
        primaries = source.primaries if source and is_linear else ColourFormat.BT709
        target = ColourFormat(depth, ColourFormat.LINEAR, primaries)
    elif depth > 8 and suffix in VIDEO_FORMATS:
        if options.codec == "auto" and VIDEO_FORMATS[suffix].muxer == "mp4":
            options = replace(options, codec="hevc")
            inform(f"{name} is 10-bit HEVC. For 8-bit H.264, use --set write.codec=h264.")
        encoder = select_codec(VIDEO_FORMATS[suffix], options).encoder
        is_transparent = has_alpha(first_image) or options.alpha == "keep"
        target = _select_video_format(source or _SDR_FORMAT, depth, encoder, is_transparent)
    elif depth > 8:
        target = ColourFormat(depth)
    if source and suffix:
        _report_losses(name, source, target or _SDR_FORMAT, options)
    elif source and source.is_hdr:
        warn(f"{name} cannot display HDR, so the video is tone-mapped to SDR.")
    elif not source and first_image.ndim == 3 and (time.timeline.bit_depth or 8) > 8:
        warn(
            f"{name} has 8-bit SDR pixels although the source has {time.timeline.bit_depth} bits, "
            "because a node of this graph computes the whole image in 8 bits."
        )
    return replace(options, colour_format=target)


def compute_output_pixels(image: np.ndarray, target: ColourFormat, name: str) -> np.ndarray:
    """Returns the float32 pixels of an image or a matte. Warnings call the output `name`."""
    pixels, source = compute_precise_pixels(image, target), get_colour_format(image)
    is_linear_source = source and source.transfer == ColourFormat.LINEAR
    if is_linear_source and target.transfer != ColourFormat.LINEAR and not target.is_hdr:
        visible_pixels = pixels[..., :3] * pixels[..., 3:] if has_alpha(pixels) else pixels
        if (visible_pixels > _MAX_UNCLIPPED_VALUE).any():
            warn(f"{name} cannot store linear values above 1, so they are clipped. Use .exr.")
        return np.asarray(np.fmin(np.fmax(pixels, 0), 1))
    return pixels


def _select_video_format(
    source: ColourFormat, depth: int, encoder: str, is_transparent: bool
) -> ColourFormat:
    """Returns the format nearest to `source` that `encoder` supports, to avoid conversion."""
    target = replace(source, bit_depth=depth)
    is_untagged = source.transfer == _UNSPECIFIED and source.primaries == ColourFormat.BT709
    if source.transfer == ColourFormat.LINEAR or source.primaries not in CODE_BY_PRIMARIES:
        target = replace(target, transfer=_BT709, primaries=ColourFormat.BT709)
    elif is_untagged:
        target = replace(target, transfer=_BT709)
    if encoder == "ffv1":
        if not source.matrix:
            return replace(target, bit_depth=16)
        return replace(target, chroma_shift=(0, 0)) if is_transparent else target
    if encoder == "dnxhd":  # The encoder declares this matrix in every frame header.
        target = replace(target, matrix=_BT709)
    elif not source.matrix:
        target = replace(target, matrix=_BT2020_MATRIX if target.primaries == BT2020 else _BT709)
    if encoder == "libx265":
        return replace(target, chroma_shift=(1, 1))  # Hardware decoders support only 4:2:0.
    is_444 = is_transparent or (source.matrix and source.chroma_shift == (0, 0))
    chroma_shift = (0, 0) if is_444 and encoder != "dnxhd" else (1, 0)
    return replace(target, chroma_shift=chroma_shift, is_full_range=False)


def _report_losses(
    name: str, source: ColourFormat, target: ColourFormat, options: WriteOptions
) -> None:
    is_hdr_or_log = not source.is_display_encoded and source.transfer != ColourFormat.LINEAR
    if is_hdr_or_log and target.transfer not in (source.transfer, ColourFormat.LINEAR):
        warn(
            f"{name} does not store HDR or log video, so it is tone-mapped to SDR. To keep it, use "
            "HEVC, ProRes, DNxHR, FFV1 or OpenEXR."
        )
    elif target.bit_depth < source.bit_depth and options.bit_depth == "source":
        hint = f" For more, use {DEEP_FORMATS_HINT}." if target.bit_depth == 8 else ""
        if source.transfer == ColourFormat.LINEAR and target.bit_depth == 8:
            hint = f" Any linear values above 1 are clipped.{hint}"
        warn(
            f"{name} has {target.bit_depth} bits per channel, but its source has "
            f"{source.bit_depth}.{hint}"
        )
