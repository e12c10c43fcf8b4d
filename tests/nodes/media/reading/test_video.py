import gc
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import psutil
import pytest

import nodeflow
from nodeflow import InputError
from nodeflow_nodes.media import read, size_limits, trim
from nodeflow_nodes.media.reading import seekable_decoder
from support import minimal_inputs
from support.synthetic_media import decode_number, decode_numbers, draw_pattern, encode_video

VFR_TIMES = [Fraction(max(n, 4 * n - 48), 24) for n in range(24)]


@pytest.mark.parametrize(
    ("name", "length", "encode_options"),
    [
        ("short.mp4", 30, {}),
        ("long.mp4", 150, {}),
        ("open-gop.mp4", 60, {"options": {"x264-params": "open-gop=1"}}),
        ("hevc.mp4", 40, {"codec": "libx265", "options": {"g": "12"}}),
        ("a.mkv", 60, {}),
        ("a.ts", 60, {"times": [600 + Fraction(n, 24) for n in range(60)]}),
        ("reordered.avi", 30, {}),
        ("raw.h264", 30, {}),
        ("a.webm", 30, {"codec": "libvpx-vp9", "options": {"g": "12"}}),
    ],
)
def test_concurrent_random_access_returns_requested_frames(tmp_path, name, length, encode_options):
    clip = read(path=encode_video(tmp_path / name, length, **encode_options))
    order = random.Random(1).sample(range(length), length)
    with ThreadPoolExecutor(3) as pool:
        assert decode_numbers(pool.map(clip.__getitem__, order)) == order
    assert decode_numbers(clip) == list(range(length))


@pytest.mark.parametrize(("threads", "decoder_threads"), [(1, 1), (4, 2)])
def test_sequential_run_uses_one_decoder_within_thread_budget(
    tmp_path, monkeypatch, threads, decoder_threads
):
    path, thread_counts = encode_video(tmp_path / "a.mp4", 60), []
    original_create_decoder = seekable_decoder.create_decoder

    def create_decoder(stream, thread_count):
        thread_counts.append(thread_count)
        return original_create_decoder(stream, thread_count)

    monkeypatch.setattr(seekable_decoder, "create_decoder", create_decoder)
    assert decode_numbers(nodeflow.iterate("convert", input=path, threads=threads)) == list(
        range(60)
    )
    assert thread_counts == [decoder_threads]


def test_timeline_preserves_constant_and_variable_frame_rates(tmp_path):
    ntsc = read(path=encode_video(tmp_path / "a.mkv", rate=Fraction(30000, 1001))).timeline
    assert (ntsc.rate, ntsc.times) == (Fraction(30000, 1001), None)
    assert (
        list(read(path=encode_video(tmp_path / "a.mp4", times=VFR_TIMES)).timeline.times)
        == VFR_TIMES
    )


def test_reader_omits_frames_excluded_by_edit_list(tmp_path):
    path = encode_video(tmp_path / "a.mp4", times=[Fraction(n - 6, 24) for n in range(24)])
    assert decode_numbers(read(path=path)) == list(range(6, 24))


@pytest.mark.parametrize("name", ["été 動画 [1].mp4", "100% clip%02d.mp4", "12:30:00.mp4"])
def test_existing_path_is_not_parsed_as_pattern(tmp_path, monkeypatch, name):
    encode_video(tmp_path / name, 3)
    monkeypatch.chdir(tmp_path)
    assert decode_numbers(nodeflow.iterate("convert", input=name)) == [0, 1, 2]


def test_truncated_file_yields_decodable_frames(tmp_path, caplog):
    path = encode_video(tmp_path / "a.mkv", options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    numbers = decode_numbers(read(path=path))
    assert 10 <= len(numbers) < 24
    assert numbers == list(range(len(numbers)))
    assert f"a.mkv is truncated. Only its first {len(numbers)} frames are read." in caplog.text


def test_corrupt_frame_is_replaced_without_shifting_indices(tmp_path, caplog):
    path = encode_video(tmp_path / "a.mp4", options={"g": "1"})
    with av.open(path) as container:
        packet = list(container.demux())[10]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    assert decode_numbers(read(path=path)) == [*range(10), 11, *range(11, 24)]
    assert "a.mp4 is corrupt" in caplog.text


@pytest.mark.parametrize(
    ("corrupt_data", "cause"),
    [
        (lambda data: b"", "is an empty file"),
        (lambda data: data[: len(data) // 2], "is an incomplete recording"),
        (lambda data: b"Plain text." * 50, "is not a video"),
    ],
)
def test_invalid_video_error_names_file_and_cause(tmp_path, corrupt_data, cause):
    path = encode_video(tmp_path / "a.mp4")
    path.write_bytes(corrupt_data(path.read_bytes()))
    with pytest.raises(InputError, match=f"a.mp4 {cause}"):
        read(path=path)


def test_reader_rejects_audio_file_with_cover_art(tmp_path):
    with av.open(tmp_path / "song.flac", "w") as container:
        track, cover = container.add_stream("flac", 8000), container.add_stream("png")
        codec = cover.codec_context
        codec.width, codec.height, codec.pix_fmt = 96, 64, "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic
        container.mux(cover.encode(av.VideoFrame.from_ndarray(draw_pattern())) + cover.encode())
        silence = av.AudioFrame("s16", "stereo", 8000)
        silence.sample_rate = 8000
        container.mux(track.encode(silence) + track.encode())
    with pytest.raises(InputError, match=r"song\.flac has no video stream, only audio"):
        read(path=tmp_path / "song.flac")


def test_reader_rejects_file_replaced_during_read(tmp_path):
    clip = read(path=encode_video(tmp_path / "a.mp4"))
    encode_video(tmp_path / "b.mp4").replace(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="changed or removed while it was being read"):
        clip[0]


def test_frame_size_limit_accepts_8k_and_rejects_16k():
    size_limits.check_size("a.mp4", 8192, 4320, size_limits.MAX_FRAME_PIXELS)
    with pytest.raises(InputError, match="16384x8640, which exceeds the limit of 67 megapixels"):
        size_limits.check_size("a.mp4", 16384, 8640, size_limits.MAX_FRAME_PIXELS)


def test_looped_clip_is_infinite_and_has_no_audio(tmp_path):
    clip = read(path=encode_video(tmp_path / "a.mp4", 5, audio_codec="aac"), loop=True)
    assert (clip.timeline.length, clip.timeline.sound) == (None, None)
    assert [decode_number(clip[index]) for index in (4, 5, 1002)] == [4, 0, 2]


def test_trim_preserves_frame_durations(tmp_path):
    clip = trim(read(path=encode_video(tmp_path / "a.mp4", times=VFR_TIMES)), start=15, stop=18)
    assert decode_numbers(clip) == [15, 16, 17]
    assert list(clip.timeline.times) == [0, Fraction(1, 24), Fraction(5, 24)]


@pytest.mark.parametrize("graph", ["convert", "synopsis"])
def test_run_closes_decoders_without_garbage_collection(tmp_path, graph):
    def list_open_files():
        return [file.path for file in psutil.Process().open_files() if str(tmp_path) in file.path]

    minimal_inputs.write_input_files(tmp_path, frames=2)
    files = {"input": tmp_path / "chores.mp4", "output": "null"}
    nodeflow.run(graph, **files)  # Warm up, because kernel compilation creates reference cycles.
    gc.collect()
    gc.disable()
    try:
        nodeflow.run(graph, **files, set={"take.rate": 1})
        assert list_open_files() == []
    finally:
        gc.enable()


def test_edit_list_that_starts_inside_a_frame_is_not_reported_as_truncation(tmp_path, caplog):
    path = encode_video(tmp_path / "a.mp4", 13, rate=1, options={"bf": "0"})
    data = bytearray(path.read_bytes())
    movie_scale, media_scale = (
        struct.unpack_from(">I", data, data.rindex(box) + 16)[0] for box in (b"mvhd", b"mdhd")
    )
    duration = int(12.5 * movie_scale)
    struct.pack_into(">II", data, data.rindex(b"elst") + 12, duration, media_scale // 2)
    for box, offset in (b"mvhd", 20), (b"tkhd", 24):
        struct.pack_into(">I", data, data.rindex(box) + offset, duration)
    path.write_bytes(data)
    assert decode_number(read(path=path)[-1]) == 12
    assert "truncated" not in caplog.text
