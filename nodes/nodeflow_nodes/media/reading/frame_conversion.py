"""Conversion of decoded frames to RGB: colour space, orientation, pixel aspect, deinterlacing."""

import struct
import threading
from collections.abc import Sequence
from functools import partial

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from nodeflow import ColourFormat, Image, warn
from nodeflow_nodes.imaging.channels import map_image
from nodeflow_nodes.media.letterbox import letterbox_image
from nodeflow_nodes.media.precise_yuv import CHROMA_SHIFTS, convert_yuv_to_signal, get_pixel_format
from nodeflow_nodes.media.primaries import BT2020
from nodeflow_nodes.media.reading.colour_tags import NO_TAGS, ColourTags
from nodeflow_nodes.media.reading.interpretation import (
    AUTOMATIC_INTERPRETATION,
    Interpretation,
    create_image,
    normalize_samples,
)
from nodeflow_nodes.media.reading.tone_mapping import convert_to_bt709, is_hdr_or_wide_gamut
from nodeflow_nodes.media.size_limits import MAX_FRAME_PIXELS, check_size
from nodeflow_nodes.media.yuv import COLOUR_MATRICES, convert_yuv_to_rgb, get_planes

_BT709_MATRIX, _BT601_MATRIX, _BT2020_MATRIX = 1, 6, 9  # ITU-T H.273 codes.
_PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
_PACKED_TO_PLANAR = {
    "nv12": "yuv420p",
    "nv21": "yuv420p",
    "yuyv422": "yuv422p",
    "uyvy422": "yuv422p",
}
_SWSCALE_FLAGS = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_PIXEL_ASPECT_TOLERANCE = 0.01  # Pixels with an aspect ratio this close to 1 are treated as square.
# Pixels. Untagged video is assumed to be BT.709 at HD sizes, and BT.601 otherwise.
_MIN_HD_LONG_SIDE, _MAX_SD_SHORT_SIDE = 1280, 576


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


class FrameConverter:
    """Converts the frames of one stream to images with the size and channels of the first frame.

    It is thread-safe. `container_tags` apply where a frame has none, which is common in ProRes.
    """

    def __init__(
        self,
        name: str,
        stream: av.VideoStream,
        first_frame: av.VideoFrame,
        interpretation: Interpretation = AUTOMATIC_INTERPRETATION,
        container_tags: ColourTags = NO_TAGS,
    ) -> None:
        self._thread_state = _ThreadState()
        self._interpretation, self._container_matrix = interpretation, container_tags.matrix
        first_tags = ColourTags.read_tags(first_frame).apply_defaults(container_tags)
        self._colour_space = interpretation.override_format(first_tags.convert_to_colour_format())
        self._is_transposed, self._flip_code = _get_orientation(first_frame)
        codec_name, pixel_format = stream.codec_context.name, first_frame.format
        # JPEG and USB cameras use BT.601 at every resolution.
        self._is_always_bt601 = codec_name == "mjpeg" or pixel_format.name in _PACKED_TO_PLANAR
        top, bottom, left, right = margins = _get_container_crop(stream, first_frame)
        self._crop_margins = self._orient_margins(*margins)
        width, height = first_frame.width - left - right, first_frame.height - top - bottom
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        if abs(pixel_aspect - 1) > _PIXEL_ASPECT_TOLERANCE:
            width = 2 * max(1, round(width * pixel_aspect / 2))
        else:
            pixel_aspect = 1
        check_size(name, width, height, MAX_FRAME_PIXELS)
        self._output_size = (height, width) if self._is_transposed else (width, height)
        self._pixel_aspect = 1 / pixel_aspect if self._is_transposed else pixel_aspect
        self._has_alpha = any(component.is_alpha for component in pixel_format.components)
        if pixel_format.has_palette or codec_name == "gif":  # These formats always have alpha.
            alpha = self._reformat_frame(first_frame, "rgba").to_ndarray()[..., 3]
            self._has_alpha = bool(alpha.min() < 255)
        self.colour_format = self._get_colour_format(first_frame)
        if self.colour_format.is_hdr and self.colour_format.bit_depth <= 8:
            warn(f"{name} is HDR with only 8 bits per channel, so it is tone-mapped to SDR.")

    def convert_frame(self, frame: av.VideoFrame) -> Image:
        colour_format = self._get_colour_format(frame)
        is_premultiplied = self._has_alpha and self._interpretation.is_premultiplied()
        needs_float = is_premultiplied or (self._has_alpha and is_hdr_or_wide_gamut(colour_format))
        needs_float |= not (colour_format.is_display_encoded or colour_format.is_hdr)
        image = create_image(
            partial(self._convert_to_signal, frame, colour_format),
            colour_format,
            is_premultiplied=is_premultiplied,
            proxy=None if needs_float else self._convert_to_rgb(frame, colour_format),
        )
        return map_image(self._fit_image_to_output, image)

    def _get_colour_format(self, frame: av.VideoFrame) -> ColourFormat:
        """Combines the frame's pixel format with the colour space of the first frame."""
        name, tags = frame.format.name, self._colour_space
        bit_depth = max(component.bits for component in frame.format.components)
        if frame.format.is_rgb or frame.format.has_palette or name.startswith(("gray", "ya")):
            return ColourFormat(bit_depth, tags.transfer, tags.primaries)
        chroma_shift = next((shift for key, shift in CHROMA_SHIFTS.items() if key in name), (0, 0))
        is_full_range = frame.color_range == ColorRange.JPEG
        matrix = self._get_matrix_code(frame)
        return ColourFormat(
            bit_depth, tags.transfer, tags.primaries, matrix, is_full_range, chroma_shift
        )

    def _fit_image_to_output(self, image: np.ndarray) -> np.ndarray:
        top, bottom, left, right = self._crop_margins
        height, width = image.shape[:2]
        if any(self._crop_margins) and top + bottom < height and left + right < width:
            image = np.ascontiguousarray(image[top : height - bottom, left : width - right])
        return letterbox_image(image, self._output_size, self._pixel_aspect)

    def _convert_to_signal(self, frame: av.VideoFrame, colour_format: ColourFormat) -> np.ndarray:
        """Returns float32 R'G'B' values, with any alpha, in display orientation."""
        depth, alpha = colour_format.bit_depth, "a" * self._has_alpha
        if colour_format.matrix and depth > 8:
            planar_format = get_pixel_format(colour_format, has_alpha=self._has_alpha)
            frame = self._thread_state.reformatter.reformat(frame, format=planar_format, threads=1)
            return self._apply_orientation(convert_yuv_to_signal(frame, colour_format))
        if "f16" in frame.format.name or "f32" in frame.format.name:
            pixel_format = f"gbr{alpha}pf32le"
        elif depth <= 8:
            pixel_format, depth = "rgba" if alpha else "rgb24", 8
        elif frame.format.name.startswith("gbr"):
            pixel_format = f"gbr{alpha}p{depth}le"
        else:
            pixel_format, depth = "rgba64le" if alpha else "rgb48le", 16
        samples = np.ascontiguousarray(self._reformat_frame(frame, pixel_format).to_ndarray())
        return self._apply_orientation(normalize_samples(samples, depth))

    def _convert_to_rgb(self, frame: av.VideoFrame, colour_format: ColourFormat) -> Image:
        """Returns an 8-bit RGB or RGBA image in display orientation."""
        if is_hdr_or_wide_gamut(colour_format):
            planes = get_planes(self._reformat_frame(frame, "gbrp10le"), np.uint16)
            rgb = convert_to_bt709(planes, frame.width, colour_format)
            return self._apply_orientation(rgb)
        if planar_format := _PACKED_TO_PLANAR.get(frame.format.name):
            frame = self._thread_state.reformatter.reformat(frame, format=planar_format, threads=1)
        if frame.format.name not in _PLANAR_FORMATS or frame.planes[0].line_size < 0:
            converted = self._reformat_frame(frame, "rgba" if self._has_alpha else "rgb24")
            return self._apply_orientation(np.ascontiguousarray(converted.to_ndarray()))
        planes, matrix = get_planes(frame), COLOUR_MATRICES[self._get_matrix_code(frame)]
        is_full_range = frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name
        is_reoriented = self._is_transposed or self._flip_code is not None
        if is_reoriented and "420" in frame.format.name and not (frame.width | frame.height) & 1:
            # Reorienting 4:2:0 planes moves half as many bytes as reorienting RGB.
            planes = [
                self._apply_orientation(pixels[:, : plane.width])
                for pixels, plane in zip(planes, frame.planes, strict=True)
            ]
            return convert_yuv_to_rgb(planes, planes[0].shape[1], matrix, full_range=is_full_range)
        rgb = convert_yuv_to_rgb(planes, frame.width, matrix, full_range=is_full_range)
        return self._apply_orientation(rgb)

    def _get_matrix_code(self, frame: av.VideoFrame) -> int:
        for code in frame.colorspace, self._container_matrix:
            if code in COLOUR_MATRICES:
                return code
        if self._interpretation.override_format(ColourFormat()).primaries == BT2020:
            return _BT2020_MATRIX
        short_side, long_side = sorted((frame.width, frame.height))
        is_hd = long_side >= _MIN_HD_LONG_SIDE or short_side > _MAX_SD_SHORT_SIDE
        return _BT709_MATRIX if is_hd and not self._is_always_bt601 else _BT601_MATRIX

    def _reformat_frame(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        matrix = None if frame.format.is_rgb else COLOUR_MATRICES[self._get_matrix_code(frame)]
        return self._thread_state.reformatter.reformat(
            frame,
            format=pixel_format,
            src_colorspace=matrix,
            interpolation=_SWSCALE_FLAGS,
            threads=1,
        )

    def _apply_orientation(self, pixels: np.ndarray) -> np.ndarray:
        pixels = cv2.transpose(pixels) if self._is_transposed else pixels
        return pixels if self._flip_code is None else cv2.flip(pixels, self._flip_code)

    def _orient_margins(self, top: int, bottom: int, left: int, right: int) -> tuple[int, ...]:
        """Maps margins of the stored frame to the same margins in display orientation."""
        if self._is_transposed:
            top, bottom, left, right = left, right, top, bottom
        rows = (bottom, top) if self._flip_code in (0, -1) else (top, bottom)
        return *rows, *((right, left) if self._flip_code in (1, -1) else (left, right))


def deinterlace_frame(frames: Sequence[av.VideoFrame]) -> av.VideoFrame:
    """Interpolates a progressive frame from the first field of the middle of three `frames`.

    Each call creates a new filter graph, so the result is independent of the access order.
    """
    frame = frames[1]
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
    )
    graph.link_nodes(source, graph.add("bwdif", "send_frame"), graph.add("buffersink")).configure()
    for neighbour in frames:
        has_same_size = (neighbour.width, neighbour.height) == (frame.width, frame.height)
        has_same_format = neighbour.format.name == frame.format.name
        graph.vpush(neighbour if has_same_size and has_same_format else frame)
    graph.vpull()
    return graph.vpull()


def _get_container_crop(stream: av.VideoStream, frame: av.VideoFrame) -> tuple[int, ...]:
    """Returns the top, bottom, left and right margins to remove. An invalid crop is ignored."""
    side_data = stream.codec_context.coded_side_data.get("frame_cropping", bytes(16))
    top, bottom, left, right = margins = struct.unpack_from("<4I", side_data)
    return margins if top + bottom < frame.height and left + right < frame.width else (0, 0, 0, 0)


def _get_orientation(frame: av.VideoFrame) -> tuple[bool, int | None]:
    """Decomposes the display matrix into a transpose flag and a subsequent `cv2.flip` code."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, None
    # The matrix maps a point (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    flip_x, flip_y = (c < 0, b < 0) if is_transposed else (a < 0, d < 0)
    return is_transposed, -1 if flip_x and flip_y else 1 if flip_x else 0 if flip_y else None
