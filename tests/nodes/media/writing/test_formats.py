from fractions import Fraction

import av
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError
from nodeflow_nodes.media import Write, read, save
from support.synthetic_media import (
    QUADRANT_ALPHAS,
    decode_numbers,
    draw_pattern,
    encode_video,
    measure_colour_error,
    read_frame_times,
    sample_quadrants,
)

RGB_CLIP = Clip.of([draw_pattern(number) for number in range(4)])
RGBA_CLIP = Clip.of([draw_pattern(number, alpha=True) for number in range(2)])
VFR_TIMES = [Fraction(max(n, 4 * n - 12), 24) for n in range(8)]


@pytest.mark.parametrize(
    ("name", "codec", "expected_codec"),
    [
        ("a.mp4", "auto", "h264"),
        ("a.MP4", "hevc", "hevc"),
        ("a.mov", "auto", "prores"),
        ("a.mov", "h264", "h264"),
        ("a.webm", "auto", "vp9"),
        ("a.mkv", "auto", "ffv1"),
        ("a.gif", "auto", "gif"),
    ],
)
def test_video_round_trip_preserves_colours(tmp_path, name, codec, expected_codec):
    save(tmp_path / name, RGB_CLIP, codec=codec)
    clip = read(path=tmp_path / name)
    assert decode_numbers(clip) == [0, 1, 2, 3]
    assert max(map(measure_colour_error, clip)) <= 2
    assert [file.name for file in tmp_path.iterdir()] == [name]
    with av.open(tmp_path / name) as container:
        frame = next(container.decode(video=0))
        assert container.streams.video[0].codec_context.codec.canonical_name == expected_codec
    if frame.format.name.startswith("yuv"):
        assert (frame.colorspace, frame.color_range) == (1, 1)


@pytest.mark.parametrize("length", [1, 2])
def test_short_hevc_clip_has_valid_timestamps(tmp_path, length):
    save(tmp_path / "a.mp4", RGB_CLIP.trim(0, length), codec="hevc")
    with av.open(tmp_path / "a.mp4") as container:
        times = [
            (packet.pts * packet.time_base, packet.dts * packet.time_base)
            for packet in container.demux()
            if packet.size
        ]
    assert times == [(Fraction(n, 30),) * 2 for n in range(length)]


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp"])
def test_image_sequence_is_numbered_from_zero(tmp_path, suffix):
    save(tmp_path / "new" / f"%03d.{suffix}", RGB_CLIP)
    assert sorted(file.stem for file in (tmp_path / "new").iterdir()) == [
        "000",
        "001",
        "002",
        "003",
    ]
    clip = read(path=tmp_path / "new")
    assert decode_numbers(clip) == [0, 1, 2, 3]
    assert measure_colour_error(clip[0]) <= 2


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.mkv"])
@pytest.mark.parametrize("shape", [(33, 31), (33, 31, 3), (33, 31, 4)])
def test_lossless_formats_round_trip_exactly(tmp_path, name, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    save(tmp_path / name, noise)
    assert (read(path=tmp_path / name)[0] == np.atleast_3d(noise)).all()


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.webm", "a.jpg", "a.webp"])
def test_higher_quality_increases_size_and_reduces_error(tmp_path, name):
    grey = np.random.default_rng(0).integers(60, 200, (64, 96, 1), np.uint8).repeat(3, 2)
    sizes, errors = [], []
    for quality in 10, 95:
        save(tmp_path / name, grey, quality=quality)
        sizes.append((tmp_path / name).stat().st_size)
        errors.append(np.abs(read(path=tmp_path / name)[0] - grey.astype(int)).mean())
    assert sizes[0] < sizes[1]
    assert errors[0] > errors[1]


@pytest.mark.parametrize("name", ["a.mov", "a.webm", "a.mkv", "%d.png", "%d.tif", "%d.webp"])
def test_writer_preserves_alpha_channel(tmp_path, name):
    save(tmp_path / name, RGBA_CLIP)
    assert (
        np.abs(sample_quadrants(read(path=tmp_path / name)[1])[:, 3] - QUADRANT_ALPHAS).max() <= 1
    )


@pytest.mark.parametrize("name", ["a.mp4", "%d.jpg"])
def test_opaque_format_rejects_alpha_unless_dropped(tmp_path, name):
    with pytest.raises(InputError, match=r"cannot store .* alpha.*\.mov \(ProRes 4444\)"):
        save(tmp_path / name, RGBA_CLIP)
    assert not list(tmp_path.iterdir())
    save(tmp_path / name, RGBA_CLIP, alpha="drop")
    over_black = sample_quadrants(read(path=tmp_path / name)[0])[1:3]
    assert np.abs(over_black - [(20, 95, 25), (0, 0, 0)]).max() <= 3


def test_lossy_matte_preserves_pure_black_and_white(tmp_path):
    matte = np.zeros((64, 96), np.uint8)
    matte[13:50, 21:70], matte[:8] = 255, 100
    save(tmp_path / "a.mp4", matte)
    decoded = read(path=tmp_path / "a.mp4")[0][..., 1]
    assert (decoded[10:] == matte[10:]).mean() > 0.99  # Only pixels at the corners may differ.
    assert np.abs(decoded[:4] - 100.0).max() <= 2


def test_odd_dimensions_are_padded_to_even(tmp_path, caplog):
    save(tmp_path / "a.mp4", draw_pattern(0, 97, 65))
    assert read(path=tmp_path / "a.mp4")[0].shape == (66, 98, 3)
    assert "requires even dimensions" in caplog.text


def test_writer_letterboxes_frames_to_first_frame_size(tmp_path):
    save(tmp_path / "a.mkv", Clip.of([draw_pattern(), draw_pattern(0, 64, 128)]))
    letterboxed = read(path=tmp_path / "a.mkv")[1]
    assert not letterboxed[:, :32].any()
    assert measure_colour_error(letterboxed[:, 32:64]) == 0


@pytest.mark.parametrize("name", ["b.mp4", "b.mov", "b.webm", "b.mkv"])
def test_writer_preserves_variable_frame_times(tmp_path, name):
    source = encode_video(tmp_path / "a.mp4", 8, times=VFR_TIMES, options={"bf": "0"})
    nodeflow.run("convert", input=source, output=tmp_path / name, frames=range(2, 8))
    expected = [time - VFR_TIMES[2] for time in VFR_TIMES[2:]]
    assert read_frame_times(tmp_path / name) == pytest.approx(expected, abs=1e-3)


def test_output_of_rotated_input_has_no_rotation_metadata(tmp_path):
    save(tmp_path / "b.mp4", read(path=encode_video(tmp_path / "a.mp4", 1, rotation=90)))
    with av.open(tmp_path / "b.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height, frame.rotation) == (64, 96, 0)


def test_still_image_output_rejects_second_frame(tmp_path):
    with pytest.raises(InputError, match=r"a/%05d\.png, or select one frame with --frames 0:1"):
        save(tmp_path / "a.png", RGB_CLIP)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": "a.avi"}, r"Use one of \.mp4"),
        ({"path": "a.mp4", "codec": "prores"}, r"does not support the codec prores\. Use \.mov"),
        ({"path": "a.mp4", "alpha": "keep"}, "cannot store alpha"),
        ({"path": "gopher://127.0.0.1/key"}, r"gopher://127\.0\.0\.1/\.\.\.\. Use a file"),
    ],
)
def test_check_rejects_invalid_output_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Write.check(**settings)
