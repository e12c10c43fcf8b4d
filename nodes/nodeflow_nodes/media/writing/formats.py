"""The supported output formats, and the mapping from `write` settings to encoder options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from nodeflow import ColourFormat, InputError, Range

type CodecName = Literal["auto", "h264", "hevc", "prores", "dnxhr", "vp9", "ffv1"]
type AlphaMode = Literal["auto", "keep", "drop"]
type BitDepth = Literal["source", 8, 10, 16, 32]
type StartNumber = Annotated[int, Range(0, 10**9)] | Literal["source"]

ALPHA_FORMATS_HINT = ".mov (ProRes 4444), .webm (VP9), .mkv (FFV1) or %05d.png"
DEEP_FORMATS_HINT = "HEVC, ProRes or DNxHR (10 bits), FFV1, PNG or TIFF (16), or OpenEXR (32)"


@dataclass(frozen=True)
class WriteOptions:
    """The settings of the `write` node, and its thread budget.

    `colour_format` is the encoding of an output with more than 8 bits, and otherwise None.
    """

    codec: CodecName = "auto"
    quality: int = 80
    alpha: AlphaMode = "auto"
    thread_count: int = 1
    bit_depth: BitDepth = "source"
    start_number: StartNumber = 0
    colour_format: ColourFormat | None = None


@dataclass(frozen=True)
class Codec:
    """A video encoder's configuration.

    Attributes:
        encoder: The name of the encoder in FFmpeg.
        pixel_format: The pixel format for opaque video.
        alpha_pixel_format: The pixel format with alpha, or None if alpha is unsupported.
        make_options: Returns the encoder options for a quality (0 to 100) and a live flag.
        requires_even_size: Whether the frame width and height must be even.
        bit_depths: The supported bits per channel of the encoder's input, in ascending order.
    """

    encoder: str
    pixel_format: str
    alpha_pixel_format: str | None
    make_options: Callable[[int, bool], dict[str, str]]
    requires_even_size: bool = False
    bit_depths: tuple[int, ...] = (8,)


def _make_x26x_options(quality: int, live: bool) -> dict[str, str]:
    speed = {"preset": "superfast", "tune": "zerolatency"} if live else {"preset": "veryfast"}
    return {"crf": f"{50 - 0.4 * quality:g}"} | speed


def _make_vp9_options(quality: int, live: bool) -> dict[str, str]:
    realtime = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"}
    speed = realtime if live else {"deadline": "good", "cpu-used": "5"}
    return {"crf": str(round(60 - 0.5 * quality)), "b": "0", "row-mt": "1"} | speed


def _make_prores_options(quality: int, live: bool) -> dict[str, str]:
    return {"profile": str(min(3, quality // 25))}  # Profiles 0 to 3: Proxy, LT, Standard and HQ.


def _make_dnxhr_options(quality: int, live: bool) -> dict[str, str]:
    return {"profile": ("dnxhr_lb", "dnxhr_sq", "dnxhr_hq")[min(2, quality // 25)]}


_CODECS = {
    "h264": Codec("libx264", "yuv420p", None, _make_x26x_options, requires_even_size=True),
    "hevc": Codec(
        "libx265", "yuv420p", None, _make_x26x_options, requires_even_size=True, bit_depths=(8, 10)
    ),
    "prores": Codec(
        "prores_aw",
        "yuv422p10le",
        "yuva444p10le",
        _make_prores_options,
        requires_even_size=True,
        bit_depths=(8, 10),
    ),
    "dnxhr": Codec(
        "dnxhd", "yuv422p", None, _make_dnxhr_options, requires_even_size=True, bit_depths=(8, 10)
    ),
    "vp9": Codec("libvpx-vp9", "yuv420p", "yuva420p", _make_vp9_options),
    "ffv1": Codec(
        "ffv1",
        "bgr0",
        "bgra",
        lambda quality, live: {"level": "3", "g": "1"},
        bit_depths=(8, 10, 12, 16),
    ),
    "gif": Codec("gif", "pal8", "pal8", lambda quality, live: {}),
}


@dataclass(frozen=True)
class ContainerFormat:
    """A container format and the codecs that it supports.

    Attributes:
        muxer: The name of the muxer in FFmpeg.
        video_codecs: The supported video codecs. The first is the default.
        audio_encoder: The encoder for audio that cannot be copied, or None if audio is unsupported.
        copyable_audio_codecs: The audio codecs that are remuxed without re-encoding.
        requires_stereo_track: Whether there must be exactly one, continuous 48 kHz stereo track.
    """

    muxer: str
    video_codecs: tuple[str, ...]
    audio_encoder: str | None = None
    copyable_audio_codecs: tuple[str, ...] = ()
    requires_stereo_track: bool = False


_MP4 = ContainerFormat("mp4", ("h264", "hevc"), "aac", ("aac", "mp3", "ac3", "eac3"))
VIDEO_FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": ContainerFormat("mov", ("prores", "dnxhr", "h264", "hevc"), "pcm_s24le", ("aac",)),
    ".webm": ContainerFormat("webm", ("vp9",), "libopus", ("opus", "vorbis")),
    ".mkv": ContainerFormat(
        "matroska", ("ffv1", "h264", "hevc", "vp9"), "flac", ("opus", "vorbis")
    ),
    ".gif": ContainerFormat("gif", ("gif",)),
}
ALPHA_IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".webp", ".exr")
IMAGE_SUFFIXES = (*ALPHA_IMAGE_SUFFIXES, ".jpg", ".jpeg")
_IMAGE_BIT_DEPTHS = {".png": (8, 16), ".tif": (8, 16), ".tiff": (8, 16), ".exr": (16, 32)}


def select_codec(container_format: ContainerFormat, options: WriteOptions) -> Codec:
    return _CODECS[container_format.video_codecs[0] if options.codec == "auto" else options.codec]


def get_bit_depths(suffix: str, options: WriteOptions) -> tuple[int, ...]:
    """Returns the bit depths that an output with this extension supports, in ascending order."""
    if not (container_format := VIDEO_FORMATS.get(suffix)):
        return _IMAGE_BIT_DEPTHS.get(suffix, (8,))
    if container_format is _MP4 and options.codec == "auto":
        return _CODECS["hevc"].bit_depths
    return select_codec(container_format, options).bit_depths


def check_output_format(path: Path, options: WriteOptions) -> None:
    """Raises `InputError` if the extension of `path` is unknown or incompatible with `options`."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_FORMATS and suffix not in IMAGE_SUFFIXES:
        batch_hint = "" if suffix else " For a batch, use out/{stem}.mp4."
        raise InputError(
            f"{path} has no supported file extension. Use one of {' '.join(VIDEO_FORMATS)} for a "
            "video, or a pattern such as out/%05d.png for an image sequence "
            f"({' '.join(IMAGE_SUFFIXES)}).{batch_hint}"
        )
    container_format = VIDEO_FORMATS.get(suffix)
    supported_codecs = container_format.video_codecs if container_format else ()
    if options.codec != "auto" and options.codec not in supported_codecs:
        compatible_suffixes = " or ".join(
            candidate_suffix
            for candidate_suffix, candidate_format in VIDEO_FORMATS.items()
            if options.codec in candidate_format.video_codecs
        )
        raise InputError(
            f"{path} does not support the codec {options.codec}. Use {compatible_suffixes}."
        )
    max_depth = get_bit_depths(suffix, options)[-1]
    if options.bit_depth != "source" and options.bit_depth > max_depth:
        raise InputError(
            f"{path} stores at most {max_depth} bits per channel, but 'bit_depth' is "
            f"{options.bit_depth}. Use {DEEP_FORMATS_HINT}."
        )
    if container_format:
        can_store_alpha = select_codec(container_format, options).alpha_pixel_format is not None
    else:
        can_store_alpha = suffix in ALPHA_IMAGE_SUFFIXES
    if options.alpha == "keep" and not can_store_alpha:
        raise InputError(
            f"{path} cannot store alpha (transparency), but 'alpha' is 'keep'. "
            f"Use {ALPHA_FORMATS_HINT}."
        )
