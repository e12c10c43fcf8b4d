"""Encoding of images into a video stream."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from fractions import Fraction
from typing import Any, cast

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.filter import Graph
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from nodeflow import ColourFormat, InputError, Time, Timeline, warn
from nodeflow_nodes.imaging.channels import (
    convert_to_rgb,
    convert_to_rgba,
    has_alpha,
    quantize_pixels,
)
from nodeflow_nodes.media.letterbox import letterbox_image
from nodeflow_nodes.media.precise_yuv import convert_signal_to_yuv, get_pixel_format
from nodeflow_nodes.media.primaries import CODE_BY_PRIMARIES
from nodeflow_nodes.media.reading.decoding import MPEG_CLOCK_RATE
from nodeflow_nodes.media.writing.alpha_removal import remove_opaque_alpha
from nodeflow_nodes.media.writing.depth import compute_output_pixels
from nodeflow_nodes.media.writing.formats import Codec, WriteOptions
from nodeflow_nodes.media.yuv import convert_rgb_to_yuv, get_planes

_SWSCALE_FLAGS = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INP
_BT709, _LIMITED_RANGE, _FULL_RANGE = 1, 1, 2  # FFmpeg's enumeration values.
# Each thread holds several float32 frames, which are 100 MB each at 4K.
_MAX_CONVERSION_THREADS = 4
_GIF_TIME_BASE = Fraction(1, 100)
_MIN_GIF_DELAY = 2  # Hundredths of a second. GIF viewers replace shorter delays with longer ones.
# With fewer frames than this, x265 computes decoding timestamps from uninitialized memory.
_MIN_FRAMES_FOR_VALID_DTS = 3
# Matte values 0 and 255 are stored outside the limited luma range of 16 to 235. Decoders clip to
# that range, which removes compression noise from fully transparent and fully opaque regions.
_MATTE_TO_LUMA = np.rint([4, *(16 + np.arange(1, 255) * 219 / 255), 251]).astype(np.uint8)


def select_time_base(timeline: Timeline, *, live: bool = False) -> Fraction:
    """Returns the duration of one timestamp unit of the output video, in seconds."""
    return Fraction(1, MPEG_CLOCK_RATE) if live or timeline.times else 1 / timeline.rate


class VideoEncoder:
    """Encodes a new stream in `container`, with the size and channels of `first_image`."""

    def __init__(
        self,
        container: OutputContainer,
        name: str,
        codec: Codec,
        options: WriteOptions,
        first_image: np.ndarray,
        time: Time,
        extra_options: dict[str, str],
    ) -> None:
        self._container, self._name, self._codec = container, name, codec
        self._shape = height, width = first_image.shape[:2]
        self._padding = (height % 2, width % 2) if codec.requires_even_size else (0, 0)
        if any(self._padding):
            width, height = width + width % 2, height + height % 2
            warn(
                f"{name} requires even dimensions, so frames are padded to {width}x{height} by "
                "repeating the last row or column."
            )
        is_alpha_requested = has_alpha(first_image) or options.alpha == "keep"
        self._has_alpha = is_alpha_requested and codec.alpha_pixel_format is not None
        self._pixel_format = (self._has_alpha and codec.alpha_pixel_format) or codec.pixel_format
        self._colour_format = colour_format = options.colour_format
        if codec.encoder == "ffv1" and first_image.ndim == 2 and not self._has_alpha:
            self._pixel_format = "gray16le" if colour_format else "gray"
        elif colour_format and colour_format.matrix:
            self._pixel_format = get_pixel_format(colour_format, has_alpha=self._has_alpha)
        elif colour_format:
            self._pixel_format = "rgba64le" if self._has_alpha else "rgb48le"
        # A thread pool computes the precise pixels on demand, because a sink is called serially.
        self._max_pending_count = min(options.thread_count, _MAX_CONVERSION_THREADS)
        self._pool = ThreadPoolExecutor(self._max_pending_count)
        self._pending_frames: deque[tuple[Future[av.VideoFrame], int]] = deque()
        self._is_gif = codec.encoder == "gif"
        self._time_base = (
            _GIF_TIME_BASE if self._is_gif else select_time_base(time.timeline, live=time.live)
        )
        self._frame_duration = max(1, round(1 / time.timeline.rate / self._time_base))
        self._previous_pts: int | None = None
        self._frame_count = 0
        self._reformatter = VideoReformatter()
        self._palette_filter = _create_palette_filter(width, height) if self._is_gif else None
        encoder_options = codec.make_options(options.quality, time.live) | extra_options
        self._stream = self._add_stream(
            width, height, time.timeline, encoder_options, options.thread_count
        )

    def encode_image(self, image: np.ndarray, seconds: Fraction) -> None:
        """Encodes `image` at the output time `seconds`, and muxes the available packets."""
        pts = round(seconds / self._time_base)
        if self._previous_pts is not None:
            if self._is_gif and pts < self._previous_pts + _MIN_GIF_DELAY:
                max_rate = 1 / (_MIN_GIF_DELAY * _GIF_TIME_BASE)
                warn(f"{self._name}: dropping frames because GIF supports at most {max_rate} fps.")
                return
            pts = max(pts, self._previous_pts + 1)
        if self._colour_format:
            conversion = self._pool.submit(
                copy_context().run, self._convert_precise_pixels, image, self._colour_format
            )
            self._pending_frames.append((conversion, pts))
            self._encode_pending_frames(self._max_pending_count - 1)
        else:
            self._encode_frame(self._convert_to_frame(self._conform_image(image)), pts)
        self._previous_pts = pts

    def flush(self) -> None:
        self._encode_pending_frames(0)
        self._pool.shutdown()
        packets = self._stream.encode()
        if self._frame_count < _MIN_FRAMES_FOR_VALID_DTS:
            for packet in packets:
                packet.dts = packet.pts
        self._mux_packets(packets)

    def _encode_pending_frames(self, remaining_count: int) -> None:
        while len(self._pending_frames) > remaining_count:
            conversion, pts = self._pending_frames.popleft()
            self._encode_frame(conversion.result(), pts)

    def _encode_frame(self, frame: av.VideoFrame, pts: int) -> None:
        frame.pts, frame.time_base = pts, self._time_base
        self._frame_count += 1
        self._mux_packets(self._stream.encode(frame))

    def _add_stream(
        self,
        width: int,
        height: int,
        timeline: Timeline,
        options: dict[str, str],
        thread_count: int,
    ) -> av.VideoStream:
        encoder = self._codec.encoder
        if encoder == "prores_aw" and "444" in self._pixel_format:
            options["profile"] = "4"  # ProRes 4444.
        elif encoder == "dnxhd" and self._colour_format:
            options["profile"] = "dnxhr_hqx"
        # With B-frames and a variable frame rate, MP4 stores wrong durations for the last frames.
        if encoder == "libx265":
            b_frame_option = ":bframes=0" if timeline.times else ""
            options["x265-params"] = f"log-level=none:pools={thread_count}{b_frame_option}"
        elif encoder == "libx264" and timeline.times:
            options["bf"] = "0"
        stream = cast(av.VideoStream, self._container.add_stream(encoder, timeline.rate, options))
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, self._pixel_format
        context.time_base = stream.time_base = self._time_base
        context.thread_count = thread_count
        context.thread_type = "SLICE" if "tune" in options else "AUTO"
        context.color_primaries = context.color_trc = _BT709
        if self._pixel_format.startswith("yuv"):
            context.colorspace, context.color_range = _BT709, _LIMITED_RANGE
        if self._colour_format:
            _set_colour_tags(context, self._colour_format)
        if encoder == "libx265" and self._container.format.name != "matroska":
            context.codec_tag = "hvc1"  # Apple's players reject the default tag.
        try:
            context.open()
        except av.FFmpegError:
            raise InputError(
                f"{self._name}: {encoder} cannot encode frames of {width}x{height}. "
                "Resize them, or use .mkv or %05d.png."
            ) from None
        return stream

    def _conform_image(self, image: np.ndarray) -> np.ndarray:
        """Converts `image` to the stream's channels and dimensions."""
        image = (
            convert_to_rgba(image) if self._has_alpha else remove_opaque_alpha(image, self._name)
        )
        if image.shape[:2] != self._shape:
            warn(
                f"{self._name}: frames differ in size, so they are letterboxed to the first "
                f"frame's size, {self._shape[1]}x{self._shape[0]}."
            )
            image = letterbox_image(image, self._shape[::-1])
        bottom, right = self._padding
        if bottom or right:
            return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        return image

    def _convert_precise_pixels(
        self, image: np.ndarray, colour_format: ColourFormat
    ) -> av.VideoFrame:
        """Converts the precise pixels of `image` to the stream's pixel format."""
        pixels = self._conform_image(compute_output_pixels(image, colour_format, self._name))
        if pixels.ndim == 2 and self._pixel_format != "gray16le":
            pixels = convert_to_rgb(pixels)
        signal = colour_format.encode_signal(pixels)
        if colour_format.matrix:
            frame = convert_signal_to_yuv(signal, colour_format)
        else:
            samples = quantize_pixels(signal, np.uint16)
            frame = av.VideoFrame.from_ndarray(samples, self._pixel_format)
        _set_colour_tags(frame, colour_format)
        return frame

    def _convert_to_frame(self, image: np.ndarray) -> av.VideoFrame:
        """Converts `image` to the stream's pixel format."""
        if self._palette_filter:
            frame = _create_frame(convert_to_rgba(image))
            # The filter matches frames to palettes by timestamp, so each needs a unique one.
            frame.pts = 0 if self._previous_pts is None else self._previous_pts + 1
            self._palette_filter.vpush(frame)
            return self._palette_filter.vpull()
        if not self._pixel_format.startswith("yuv"):
            frame = _create_frame(image)
            return self._reformatter.reformat(frame, format=self._pixel_format, threads=1)
        if image.ndim == 2:
            frame = _create_matte_frame(image)
        elif self._pixel_format == "yuv420p" and not (image.shape[0] | image.shape[1]) & 1:
            frame = convert_rgb_to_yuv(image)
        else:
            frame = _create_frame(image)
        if not frame.format.is_rgb:
            frame.colorspace, frame.color_range = _BT709, _LIMITED_RANGE
        frame.color_primaries = frame.color_trc = _BT709
        return self._reformatter.reformat(
            frame,
            format=self._pixel_format,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=_LIMITED_RANGE,
            interpolation=_SWSCALE_FLAGS,
            threads=1,
        )

    def _mux_packets(self, packets: list[av.Packet[Any]]) -> None:
        for packet in packets:
            packet.duration = self._frame_duration  # The muxer uses it only for the last frame.
            self._container.mux(packet)


def _set_colour_tags(
    target: av.VideoFrame | av.VideoCodecContext, colour_format: ColourFormat
) -> None:
    target.color_primaries = CODE_BY_PRIMARIES[colour_format.primaries]
    target.color_trc = colour_format.transfer
    if colour_format.matrix:
        target.colorspace = colour_format.matrix
        target.color_range = _FULL_RANGE if colour_format.is_full_range else _LIMITED_RANGE


def _create_frame(image: np.ndarray) -> av.VideoFrame:
    pixel_format = "gray" if image.ndim == 2 else "rgba" if has_alpha(image) else "rgb24"
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(image), pixel_format)


def _create_matte_frame(matte: np.ndarray) -> av.VideoFrame:
    height, width = matte.shape
    frame = av.VideoFrame(width, height, "yuv420p")
    luma, cb, cr = get_planes(frame)
    luma[:, :width], cb[:], cr[:] = cv2.LUT(matte, _MATTE_TO_LUMA), 128, 128
    return frame


def _create_palette_filter(width: int, height: int) -> Graph:
    """Returns a filter graph that quantizes each RGBA frame to a per-frame palette.

    It uses ordered dithering, whose pattern does not flicker between frames.
    """
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=width, height=height, format=av.VideoFormat("rgba"), time_base=_GIF_TIME_BASE
    )
    split, palettegen = graph.add("split"), graph.add("palettegen", "stats_mode=single")
    paletteuse = graph.add("paletteuse", "new=1:dither=bayer:bayer_scale=4")
    graph.link_nodes(source, split, paletteuse, graph.add("buffersink"))
    split.link_to(palettegen, 1, 0)
    palettegen.link_to(paletteuse, 0, 1)
    graph.configure()
    return graph
