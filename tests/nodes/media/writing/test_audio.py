from fractions import Fraction

import av
import pytest

import nodeflow
from nodeflow_nodes.media import read, save, trim
from support.synthetic_media import (
    decode_numbers,
    detect_beep_times,
    encode_video,
    read_frame_times,
)


def convert_video(source, name, **options):
    nodeflow.run("convert", input=source, output=source.with_name(name), **options)
    return source.with_name(name)


def read_audio_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0)]


@pytest.mark.parametrize("name", ["b.mp4", "b.mov", "b.webm", "b.mkv"])
@pytest.mark.parametrize(
    ("frames", "expected_beep_times"),
    [(None, [0.5, 1, 1.5]), (range(18, 30), [0.25])],
    ids=["all_frames", "frame_range"],
)
def test_audio_is_synchronized_and_trimmed_to_frame_range(
    tmp_path, name, frames, expected_beep_times
):
    output = convert_video(
        encode_video(tmp_path / "a.mp4", 48, audio_codec="aac"), name, frames=frames
    )
    assert detect_beep_times(output) == pytest.approx(expected_beep_times, abs=0.003)


def test_compatible_audio_is_copied_without_reencoding(tmp_path):
    source = encode_video(tmp_path / "a.mp4", audio_codec="aac")
    assert read_audio_packets(convert_video(source, "b.mp4")) == read_audio_packets(source)


@pytest.mark.parametrize(
    ("name", "encode_options", "expected_beep_time"),
    [
        ("late.mkv", {"audio_codec": "flac", "audio_delay": Fraction(1, 4)}, 0.75),
        (
            "offset.ts",
            {"audio_codec": "aac", "times": [600 + Fraction(n, 24) for n in range(24)]},
            0.5,
        ),
    ],
)
def test_streams_with_start_offsets_remain_synchronized(
    tmp_path, name, encode_options, expected_beep_time
):
    output = convert_video(encode_video(tmp_path / name, **encode_options), "b.mp4")
    assert detect_beep_times(output) == pytest.approx([expected_beep_time], abs=0.003)


@pytest.mark.parametrize("name", ["b.mp4", "b.webm"])
def test_surround_audio_preserves_channel_count(tmp_path, name):
    source = encode_video(tmp_path / "a.mov", 6, audio_codec="pcm_s16le", channel_layout="5.1")
    with av.open(convert_video(source, name)) as container:
        assert container.streams.audio[0].codec_context.channels == 6


@pytest.mark.parametrize("name", ["b.gif", "%d.png"])
def test_format_without_audio_logs_warning(tmp_path, caplog, name):
    convert_video(encode_video(tmp_path / "a.mp4", 3, audio_codec="aac"), name)
    assert f"{name} cannot store audio" in caplog.text


def test_trim_node_trims_audio(tmp_path):
    clip = read(path=encode_video(tmp_path / "a.mp4", 48, audio_codec="aac"))
    save(tmp_path / "b.mp4", trim(clip, start=18, stop=30))
    assert detect_beep_times(tmp_path / "b.mp4") == pytest.approx([0.25], abs=0.003)


@pytest.mark.parametrize("name", ["b.mp4", "b.mov", "b.webm", "b.mkv"])
def test_concatenated_chunks_have_all_frames_and_continuous_audio(tmp_path, name):
    output = convert_video(encode_video(tmp_path / "a.mp4", 30, audio_codec="aac"), name, chunk=11)
    assert decode_numbers(read(path=output)) == list(range(30))
    assert read_frame_times(output) == pytest.approx([n / 24 for n in range(30)], abs=0.001)
    assert detect_beep_times(output) == pytest.approx([0.5, 1], abs=0.003)
