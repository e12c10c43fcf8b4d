import struct

import av
import numpy as np
import pytest

from nodeflow_nodes.media import read
from support.synthetic_media import (
    HEIGHT,
    QUADRANT_ALPHAS,
    QUADRANT_COLOURS,
    WIDTH,
    draw_pattern,
    encode_video,
    measure_colour_error,
    sample_quadrants,
)

UNTAGGED = {"colorspace": 2, "color_range": 0}


@pytest.mark.parametrize(
    ("name", "size", "encode_options"),
    [
        ("709.mp4", (96, 64), {}),
        ("601.mp4", (96, 64), {"matrix": "ITU601"}),
        ("full.mp4", (96, 64), {"full_range": True}),
        ("untagged-sd.mp4", (96, 64), {"matrix": "ITU601", "tags": UNTAGGED}),
        ("untagged-hd.mp4", (1280, 720), {"tags": UNTAGGED}),
        ("422.mp4", (96, 64), {"pixel_format": "yuv422p"}),
        ("444.mp4", (96, 64), {"pixel_format": "yuv444p"}),
        ("10-bit.mp4", (96, 64), {"codec": "libx265", "pixel_format": "yuv420p10le"}),
        ("odd.webm", (97, 65), {"codec": "libvpx-vp9"}),
        (
            "webcam.avi",
            (1280, 720),
            {"codec": "mjpeg", "pixel_format": "yuvj422p", "matrix": "ITU601", "full_range": True},
        ),
    ],
)
def test_decoded_colours_match_source(tmp_path, name, size, encode_options):
    image = read(path=encode_video(tmp_path / name, [draw_pattern(0, *size)], **encode_options))[0]
    assert image.shape == (*size[::-1], 3)
    assert measure_colour_error(image) <= 3


def convert_to_hdr(image, transfer):
    """Encodes an SDR image with a BT.2100 transfer function, with reference white at 203 nits."""
    gamut = [(0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.088, 0.8956)]
    nits = 203 * (image / 255) ** 2.4 @ np.transpose(gamut) + 1e-9
    if transfer == 16:
        power = (nits / 10000) ** 0.1593018
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene_linear = 0.012 * nits * (nits @ (0.2627, 0.678, 0.0593) / 1000)[..., None] ** (-1 / 6)
        upper_segment = 0.178833 * np.log(np.maximum(scene_linear, 1) - 0.284669) + 0.559911
        signal = np.where(scene_linear <= 1, np.sqrt(scene_linear) / 2, upper_segment)
    return np.uint8(np.rint(255 * signal))


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_tone_mapping_preserves_midtones_and_compresses_highlights(tmp_path, transfer):
    unit_image = np.ones((64, 96, 3))
    images = [
        convert_to_hdr(image, transfer)
        for image in (draw_pattern(), 255 * unit_image, 380 * unit_image)
    ]
    tags = {"color_trc": transfer, "color_primaries": 9}
    path = encode_video(
        tmp_path / "a.mp4", images, pixel_format="yuv420p10le", matrix="BT2020", tags=tags
    )
    pattern, white, highlight = read(path=path)
    assert measure_colour_error(pattern) <= 8
    assert 225 < white.mean() < highlight.mean() < 255


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p"])
def test_reader_applies_rotation_metadata(tmp_path, quarter_turns, pixel_format):
    stored_image = np.ascontiguousarray(np.rot90(draw_pattern(), -quarter_turns))
    image = read(
        path=encode_video(
            tmp_path / "a.mov",
            [stored_image],
            rotation=90 * quarter_turns,
            pixel_format=pixel_format,
        )
    )[0]
    assert image.shape == (HEIGHT, WIDTH, 3)
    assert measure_colour_error(image) <= 3


def test_reader_converts_anamorphic_video_to_square_pixels(tmp_path):
    tags = {"sample_aspect_ratio": av.AVRational(4, 3)}
    image = read(path=encode_video(tmp_path / "a.mp4", [draw_pattern(0, 72)], tags=tags))[0]
    assert image.shape == (HEIGHT, 96, 3)
    assert measure_colour_error(image) <= 3


def test_reader_deinterlaces_interlaced_video(tmp_path):
    interlaced_images = np.zeros((4, HEIGHT, WIDTH, 3), np.uint8)
    for index, image in enumerate(interlaced_images):
        for field in 0, 1:
            image[field::2, 20 * index + 10 * field :][:, :10] = 255
    path = encode_video(
        tmp_path / "a.ts", list(interlaced_images), options={"x264-params": "tff=1"}
    )
    clip = read(path=path)
    assert len(clip) == 4
    for image in clip:
        assert np.abs(np.diff(image[8:-8].astype(int), axis=0)).mean() < 3


def test_reader_resizes_frames_to_first_frame_size(tmp_path):
    first = encode_video(tmp_path / "a.ts", [draw_pattern(0)] * 4)
    second = encode_video(
        tmp_path / "b.ts", [draw_pattern(0, 192, 128)] * 4, times=np.arange(8, 12).tolist()
    )
    first.write_bytes(first.read_bytes() + second.read_bytes())
    images = list(read(path=first))
    assert [image.shape for image in images] == [(HEIGHT, WIDTH, 3)] * 8
    assert measure_colour_error(images[-1]) <= 3


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("a.mov", "prores_ks", "yuva444p10le"), ("a.webm", "libvpx-vp9", "yuva420p")],
)
def test_reader_preserves_alpha_channel(tmp_path, name, codec, pixel_format):
    path = encode_video(
        tmp_path / name, [draw_pattern(alpha=True)], codec=codec, pixel_format=pixel_format
    )
    quadrants = sample_quadrants(read(path=path)[0])
    assert np.abs(quadrants - np.c_[QUADRANT_COLOURS, QUADRANT_ALPHAS]).max() <= 3


def add_clean_aperture(path, width, height, x_offset, y_offset):
    """Inserts a `clap` box into the video sample entry of a MOV file whose index is last."""
    data = bytearray(path.read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, x_offset, 1, y_offset, 1)
    movie_start = data.rindex(b"moov")
    for name in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":
        start = data.index(name, movie_start) - 4
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + len(box))
    position = data.index(b"avcC", movie_start) - 4
    path.write_bytes(data[:position] + box + data[position:])


@pytest.mark.parametrize("quarter_turns", range(4))
def test_reader_applies_container_crop(tmp_path, quarter_turns):
    path = encode_video(tmp_path / "a.mov", 1, rotation=90 * quarter_turns)
    stored_image = np.rot90(read(path=path)[0], -quarter_turns)
    add_clean_aperture(path, 60, 40, 8, -2)
    expected = np.rot90(stored_image[10:50, 26:86], quarter_turns)
    assert np.array_equal(read(path=path)[0], expected)
