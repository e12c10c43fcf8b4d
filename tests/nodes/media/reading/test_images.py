import struct
import sys
import zlib
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms

from nodeflow import InputError
from nodeflow_nodes.media import read
from support.synthetic_media import (
    QUADRANT_ALPHAS,
    decode_numbers,
    draw_pattern,
    measure_colour_error,
    sample_quadrants,
)

PATTERN_IMAGE = PIL.Image.fromarray(draw_pattern())
Transpose = PIL.Image.Transpose


def save_numbered_images(directory, names):
    directory.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        PIL.Image.fromarray(draw_pattern(number)).save(directory / name)


@pytest.mark.parametrize(
    ("orientation", "transpose_method"),
    [(2, Transpose.FLIP_LEFT_RIGHT), (3, Transpose.ROTATE_180), (6, Transpose.ROTATE_90)],
)
def test_reader_applies_exif_orientation(tmp_path, orientation, transpose_method):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PATTERN_IMAGE.transpose(transpose_method).save(tmp_path / "a.JPG", quality=95, exif=exif)
    assert measure_colour_error(read(path=tmp_path / "a.JPG")[0]) <= 3


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "CMYK"), ("a.png", "P"), ("a.bmp", "RGB")])
def test_reader_converts_image_modes_to_rgb(tmp_path, name, mode):
    PATTERN_IMAGE.convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(
        tmp_path / name, quality=95
    )
    image = read(path=tmp_path / name)[0]
    assert image.shape == draw_pattern().shape
    assert measure_colour_error(image) <= 3


def test_reader_scales_16_bit_greyscale_without_clipping(tmp_path):
    PIL.Image.fromarray(np.uint16([[0, 100 * 257, 65535]])).save(tmp_path / "a.png")
    assert read(path=tmp_path / "a.png")[0].tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_reader_preserves_palette_alpha(tmp_path):
    PIL.Image.fromarray(draw_pattern(alpha=True)).quantize(16).save(tmp_path / "a.png")
    assert sample_quadrants(read(path=tmp_path / "a.png")[0])[:, 3].tolist() == QUADRANT_ALPHAS


def test_reader_applies_icc_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    bgr_profile = (
        profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    )
    PIL.Image.fromarray(draw_pattern()[..., ::-1]).save(tmp_path / "a.png", icc_profile=bgr_profile)
    assert measure_colour_error(read(path=tmp_path / "a.png")[0]) <= 1


def test_heic_error_names_missing_dependency(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match=r"HEIC.*pip install"):
        read(path=tmp_path / "a.heic")[0]


@pytest.mark.parametrize("pattern", ["", "frame%d.png", "*.png"])
def test_sequence_uses_natural_order_and_ignores_system_files(tmp_path, caplog, pattern):
    directory = tmp_path / "50% été [v2]"
    save_numbered_images(directory, [f"frame{number}.png" for number in range(8, 12)])
    for name in ".DS_Store", "._frame8.png", "Thumbs.db":
        (directory / name).write_bytes(b"\0")
    clip = read(path=directory / pattern, rate=29.97)
    assert decode_numbers(clip) == [0, 1, 2, 3]
    assert clip.timeline.rate == Fraction(30000, 1001)
    assert not caplog.text


def test_sequence_warns_of_gaps_and_non_image_files(tmp_path, caplog):
    save_numbered_images(
        tmp_path, [f"shot.{n}.png" for n in (1001, 1002, 1003, 1007, 1008, 1009, 1011)]
    )
    (tmp_path / "notes.txt").touch()
    assert len(read(path=tmp_path)) == 7
    assert "skipping missing frame numbers: 1004-1006, 1010." in caplog.text
    assert "ignoring non-image files: notes.txt." in caplog.text


def test_gif_preserves_per_frame_delays(tmp_path):
    first, *remaining = (PIL.Image.fromarray(draw_pattern(number)) for number in range(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=remaining, duration=[100, 300, 100])
    clip = read(path=tmp_path / "a.gif")
    assert decode_numbers(clip) == [0, 1, 2]
    assert clip.timeline.seconds(2) == Fraction(4, 10)


@pytest.mark.parametrize(
    ("byte_count", "cause"), [(0, "an empty file"), (200, "corrupt or truncated")]
)
def test_invalid_image_error_names_file_and_cause(tmp_path, byte_count, cause):
    PATTERN_IMAGE.save(path := tmp_path / "a.bmp")
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(InputError, match=f"a.bmp is {cause}"):
        read(path=path)[0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(40000, 1), (17000, 17000), (30000, 30000)])
def test_reader_rejects_oversized_image_from_header(tmp_path, size):
    PATTERN_IMAGE.save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">2I", *size) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="exceeds the limit of 268 megapixels"):
        read(path=path)[0]


@pytest.mark.parametrize(
    ("name", "message"), [("", "no images in"), ("%04d.png", "no file at"), ("a.mp4", "no file")]
)
def test_reader_rejects_location_without_files(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read(path=tmp_path / name)


def test_same_size_setting_resizes_images_to_first_size(tmp_path):
    for number, size in enumerate([(96, 64), (64, 96)]):
        PIL.Image.new("RGB", size).save(tmp_path / f"{number}.png")
    assert [image.shape[:2] for image in read(path=tmp_path)] == [(64, 96), (96, 64)]
    assert [image.shape[:2] for image in read(path=tmp_path, same_size=True)] == [(64, 96)] * 2
