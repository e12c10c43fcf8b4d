import av
import cv2
import numpy as np
import OpenEXR
import PIL.Image
import pytest
import tifffile

import nodeflow
from nodeflow import ColourFormat, InputError, compute_precise_pixels, get_colour_format
from nodeflow_nodes.imaging.channels import quantize_pixels
from nodeflow_nodes.media import read, save
from nodeflow_nodes.media.primaries import ACES_AP1
from support.deep_media import (
    BT709_TAGS,
    HLG_TAGS,
    PQ_TAGS,
    decode_planes,
    encode_noise,
    probe_video,
)
from support.synthetic_media import draw_pattern, encode_video, measure_colour_error

SAMPLES = np.random.default_rng(0).integers(1, 2**16, (6, 10, 4), np.uint16)


def write_exr(path, channels, **attributes):
    OpenEXR.File({"type": OpenEXR.scanlineimage, **attributes}, channels).write(str(path))
    return path


def read_exr(path):
    return next(iter(OpenEXR.File(str(path)).channels().values())).pixels


@pytest.mark.parametrize(
    ("pixel_format", "tags", "size"),
    [
        ("yuv422p10le", BT709_TAGS, (64, 48)),
        ("yuv420p10le", BT709_TAGS | {"color_range": 2, "colorspace": 6}, (63, 47)),
        ("yuva444p10le", BT709_TAGS, (64, 48)),
        ("yuv420p10le", HLG_TAGS, (64, 48)),
        ("yuv444p10le", PQ_TAGS, (64, 48)),
    ],
)
def test_lossless_round_trip_preserves_code_values_and_tags(tmp_path, pixel_format, tags, size):
    source = encode_noise(tmp_path / "in.mkv", pixel_format, tags, size)
    save(tmp_path / "out.mkv", read(path=source))
    assert probe_video(tmp_path / "out.mkv") == ("ffv1", pixel_format, tags)
    assert all(
        map(np.array_equal, decode_planes(source), decode_planes(tmp_path / "out.mkv"), strict=True)
    )


@pytest.mark.parametrize(
    ("name", "codec", "expected"),
    [
        ("a.mp4", "auto", ("hevc", "yuv420p10le", HLG_TAGS)),
        ("a.mov", "auto", ("prores", "yuv422p10le", HLG_TAGS)),
        ("a.mov", "dnxhr", ("dnxhd", "yuv422p10le", HLG_TAGS | {"colorspace": 1})),
        ("a.mp4", "h264", ("h264", "yuv420p", BT709_TAGS)),
    ],
)
def test_hdr_is_preserved_or_tone_mapped_with_warning(tmp_path, caplog, name, codec, expected):
    source = encode_noise(tmp_path / "in.mkv", tags=HLG_TAGS, size=(256, 128), frame_count=1)
    save(tmp_path / name, read(path=source), codec=codec)
    assert probe_video(tmp_path / name) == expected
    assert ("tone-mapped" in caplog.text) == (codec == "h264")


@pytest.mark.parametrize(
    ("name", "settings", "pixel_format"),
    [
        ("a.mp4", {}, "yuv420p"),
        ("a.mp4", {"bit_depth": 10}, "yuv420p10le"),
        ("a.mov", {"codec": "dnxhr"}, "yuv422p"),
    ],
)
def test_8_bit_source_sets_depth_unless_overridden(tmp_path, name, settings, pixel_format):
    save(tmp_path / name, draw_pattern(0, 256, 128), **settings)
    assert probe_video(tmp_path / name)[1] == pixel_format
    assert measure_colour_error(read(path=tmp_path / name)[0]) <= 3


def test_container_tags_apply_to_untagged_prores_frames(tmp_path):
    source = encode_noise(tmp_path / "in.mkv", tags=HLG_TAGS, frame_count=1)
    save(path := tmp_path / "a.mov", read(path=source))
    data = bytearray(path.read_bytes())
    tags_start = data.index(b"icpf") + 18
    assert data[tags_start : tags_start + 3] == bytes([9, 18, 9])
    data[tags_start : tags_start + 3] = bytes([2, 2, 2])
    path.write_bytes(data)
    assert get_colour_format(read(path=path)[0]) == get_colour_format(read(path=source)[0])


def test_unsupported_bit_depth_is_rejected(tmp_path):
    with pytest.raises(InputError, match="at most 8 bits per channel, but 'bit_depth' is 16"):
        save(tmp_path / "a.jpg", draw_pattern(), bit_depth=16)


@pytest.mark.parametrize("tags", [BT709_TAGS, HLG_TAGS, PQ_TAGS])
def test_8_bit_image_matches_precise_pixels(tmp_path, tags):
    images = [draw_pattern() // 2 + 40]
    matrix = "ITU709" if tags is BT709_TAGS else "BT2020"
    options = {"codec": "ffv1", "pixel_format": "yuv444p10le", "matrix": matrix, "tags": tags}
    image = read(path=encode_video(tmp_path / "a.mkv", images, **options))[0]
    precise = quantize_pixels(compute_precise_pixels(image, ColourFormat()))
    assert np.abs(precise.astype(int) - image).mean() < 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channel_count", [3, 4])
def test_16_bit_images_round_trip_exactly(tmp_path, suffix, channel_count):
    cv2.imwrite(tmp_path / f"in{suffix}", SAMPLES[..., :channel_count])
    save(tmp_path / f"out{suffix}", read(path=tmp_path / f"in{suffix}"))
    actual = cv2.imread(tmp_path / f"out{suffix}", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(actual, SAMPLES[..., :channel_count])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_image_is_oriented_like_8_bit_image(tmp_path, suffix, orientation):
    exif, grey = PIL.Image.Exif(), (SAMPLES[..., 0] >> 8).astype(np.uint8)
    exif[0x0112] = orientation
    PIL.Image.fromarray(grey).save(tmp_path / "8.png", exif=exif)
    PIL.Image.fromarray(grey * np.uint16(257)).save(tmp_path / f"16{suffix}", exif=exif)
    assert np.array_equal(read(path=tmp_path / f"16{suffix}")[0], read(path=tmp_path / "8.png")[0])


def test_float_tiff_is_linear_and_may_be_premultiplied(tmp_path):
    values = np.full((4, 4, 4), (0.09, 0.09, 0.09, 0.5), np.float32)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extrasamples=["assocalpha"])
    assert read(path=tmp_path / "a.tif")[0][0, 0].tolist() == [118, 118, 118, 128]


def test_matte_is_written_in_16_bits(tmp_path):
    matte = np.uint8([[0, 100, 255]])
    save(tmp_path / "a.png", matte, bit_depth=16)
    assert cv2.imread(tmp_path / "a.png", cv2.IMREAD_UNCHANGED).tolist() == [[0, 25700, 65535]]
    save(tmp_path / "a.mkv", matte, bit_depth=16)
    assert decode_planes(tmp_path / "a.mkv")[0].tolist() == [[0, 25700, 65535]]
    save(tmp_path / "a.exr", matte)
    assert read_exr(tmp_path / "a.exr")[0, 1] == pytest.approx([100 / 255] * 4, abs=1e-3)


def test_dpx_sequence_keeps_10_bits(tmp_path):
    codes = SAMPLES[..., :3] >> 6
    encoder = av.CodecContext.create("dpx", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 10, 6, "gbrp10le"
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(codes, "gbrp10le"))
    (tmp_path / "shot.1001.dpx").write_bytes(bytes(packet))
    image = read(path=tmp_path / "shot.####.dpx")[0]
    assert get_colour_format(image).bit_depth == 10
    assert np.array_equal(np.rint(1023 * compute_precise_pixels(image, ColourFormat())), codes)


@pytest.mark.parametrize("attributes", [{}, {"chromaticities": ACES_AP1}], ids=["BT.709", "ACES"])
def test_half_float_exr_sequence_is_bit_exact(tmp_path, attributes):
    every_value = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    finite_values = np.where(np.isnan(every_value), 0, every_value)
    alpha = np.random.default_rng(0).choice(np.float16([0, 1e-4, 0.3, 1]), (256, 256))
    frames = [
        np.dstack([finite_values, finite_values.T, finite_values[::-1], alpha]),
        np.dstack([finite_values] * 3),
    ]
    for number, values in enumerate(frames, 1001):
        channels = {"RGBA"[: values.shape[2]]: values}
        write_exr(tmp_path / f"in.{number}.exr", channels, owner="me", latitude=1.0, **attributes)
    paths = {"input": tmp_path / "in.####.exr", "output": tmp_path / "out/a.####.exr"}
    nodeflow.run("convert", set={"write.start_number": "source"}, **paths)
    for number, values in enumerate(frames, 1001):
        assert read_exr(tmp_path / f"out/a.{number}.exr").tobytes() == values.tobytes()
    header = dict(OpenEXR.File(str(tmp_path / "out/a.1001.exr")).header())
    assert header["owner"] == "me"
    assert "latitude" not in header
    assert header.get("chromaticities", ()) == pytest.approx(attributes.get("chromaticities", ()))


def test_exr_is_premultiplied_linear_light_in_both_directions(tmp_path):
    save(tmp_path / "a.exr", np.full((2, 2, 4), (118, 118, 255, 128), np.uint8))
    assert read_exr(tmp_path / "a.exr")[0, 0] == pytest.approx([0.091, 0.091, 0.502, 0.502], 0.01)
    assert read(path=tmp_path / "a.exr")[0][0, 0].tolist() == [118, 118, 255, 128]


def test_exr_data_window_is_placed_in_display_window(tmp_path, caplog):
    grey = np.full((2, 3), 0.18, np.float16)
    windows = {"dataWindow": ((-1, 1), (1, 2)), "displayWindow": ((0, 0), (3, 3))}
    windows = {name: tuple(np.int32(corners)) for name, corners in windows.items()}
    image = read(path=write_exr(tmp_path / "a.exr", {"Y": grey, "Z": grey}, **windows))[0]
    assert image[..., 0].tolist() == [[0] * 4, [118, 118, 0, 0], [118, 118, 0, 0], [0] * 4]
    assert "channel Z" in caplog.text


@pytest.mark.parametrize("length", [0, 100, -20])
def test_truncated_exr_is_rejected(tmp_path, length):
    path = write_exr(tmp_path / "a.exr", {"RGBA": SAMPLES.astype(np.float32)})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"a\.exr is .*corrupt"):
        read(path=path)[0]


def test_clipping_of_linear_highlights_is_reported(tmp_path, caplog):
    path = write_exr(tmp_path / "a.exr", {"RGB": np.full((2, 2, 3), 4, np.float16)})
    save(tmp_path / "a.png", read(path=path))
    assert "values above 1, so they are clipped" in caplog.text


@pytest.mark.parametrize("name", ["a.png", "a.mkv"])
def test_settings_override_colour_space_and_alpha(tmp_path, name):
    save(tmp_path / name, np.full((2, 2, 4), (23, 23, 128, 128), np.uint8))
    image = read(path=tmp_path / name, alpha="premultiplied")[0]
    assert image[0, 0].tolist() == [46, 46, 255, 128]
    image = read(path=tmp_path / name, alpha="premultiplied", colour_space="linear")[0]
    assert image[0, 0].tolist() == [118, 118, 255, 128]
