"""Failures must preserve inputs and existing outputs, and mark incomplete outputs as partial."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError, NodeError, Time, Timeline
from nodeflow_nodes.media import Write, read, save
from nodeflow_nodes.media.reading.video import VideoReader
from support.synthetic_media import decode_numbers, draw_pattern, encode_video

OUTPUT_NAMES = ["b.mp4", "b.mov", "b.webm", "b.mkv", "b.gif", "%05d.png"]


def snapshot_directory(directory):
    return {str(path): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture
def input_video(tmp_path):
    return encode_video(tmp_path / "input.mp4", 24, audio_codec="aac")


def inject_action_at_frame(monkeypatch, frame_index, action):
    """Calls `action` immediately before frame `frame_index` of any video is read."""
    original_read_image = VideoReader.read_image

    def read_image(reader, index):
        if index == frame_index:
            action()
        return original_read_image(reader, index)

    monkeypatch.setattr(VideoReader, "read_image", read_image)


@contextmanager
def limit_file_size(max_bytes):
    """Simulates a full disk: any write beyond `max_bytes` of a file fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["b.mp4", "%05d.png"])
@pytest.mark.parametrize(
    ("inject_error", "expected_error"),
    [(lambda: 1 / 0, NodeError), (lambda: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt)],
    ids=["node_exception", "sigint"],
)
def test_aborted_run_leaves_directory_unchanged(
    tmp_path, input_video, monkeypatch, name, inject_error, expected_error
):
    save(tmp_path / name, draw_pattern(99))
    initial_snapshot = snapshot_directory(tmp_path)
    inject_action_at_frame(monkeypatch, 10, inject_error)
    with pytest.raises(expected_error):
        nodeflow.run("convert", input=input_video, output=tmp_path / name, overwrite=True)
    assert snapshot_directory(tmp_path) == initial_snapshot


@pytest.mark.parametrize("name", [*OUTPUT_NAMES, "%d.jpg", "%d.tif", "%d.webp"])
def test_full_disk_error_names_output_and_leaves_directory_unchanged(tmp_path, name):
    noise = Clip.of(np.random.default_rng(0).integers(0, 256, (2, 128, 256, 3), np.uint8))
    save(tmp_path / name, draw_pattern(99))
    initial_snapshot = snapshot_directory(tmp_path)
    with pytest.raises(OSError, match=f"{name} could not be written"), limit_file_size(10_000):
        save(tmp_path / name, noise)
    assert snapshot_directory(tmp_path) == initial_snapshot


def test_input_deleted_after_opening_yields_all_frames(tmp_path, input_video, monkeypatch):
    inject_action_at_frame(monkeypatch, 10, lambda: input_video.unlink(missing_ok=True))
    nodeflow.run("convert", input=input_video, output=tmp_path / "b.mp4")
    assert decode_numbers(read(path=tmp_path / "b.mp4")) == list(range(24))


def test_input_truncated_during_run_raises_error(tmp_path, monkeypatch):
    noise = list(np.random.default_rng(0).integers(0, 256, (40, 64, 96, 3), np.uint8))
    input_video = encode_video(tmp_path / "input.mp4", noise)
    inject_action_at_frame(monkeypatch, 3, lambda: input_video.write_bytes(b""))
    with pytest.raises(InputError, match=r"input\.mp4 was changed or removed"):
        nodeflow.run("convert", input=input_video, output=tmp_path / "b.mp4")
    assert list(tmp_path.iterdir()) == [input_video]


def test_deleted_sequence_image_error_names_file(tmp_path):
    save(tmp_path / "%d.png", Clip.of([draw_pattern()] * 3))
    clip = read(path=tmp_path)
    (tmp_path / "2.png").unlink()
    with pytest.raises(InputError, match=r"2\.png cannot be read"):
        save(tmp_path / "b.mp4", clip)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["0.png", "1.png"]


def test_overwrite_replaces_entire_existing_sequence(cli, tmp_path, input_video):
    assert cli("run convert --input input.mp4 --output out/%05d.png").code == 0
    (tmp_path / "out/notes.txt").touch()
    (tmp_path / "out/00000.png").unlink()
    single_frame_command = "run convert --input input.mp4 --output out/%05d.png --frames 5:6"
    assert "--overwrite" in cli(single_frame_command).err
    assert cli(f"{single_frame_command} --overwrite").code == 0
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["00000.png", "notes.txt"]
    assert decode_numbers(read(path=tmp_path / "out")) == [5]


@pytest.mark.parametrize("failing_call", [1, 4])
def test_interrupted_rename_restores_existing_sequence(tmp_path, monkeypatch, failing_call):
    save(tmp_path / "%d.png", Clip.of([draw_pattern(7), draw_pattern(8), draw_pattern(9)]))
    original_replace, call_counter = Path.replace, count()

    def replace_file_or_interrupt(source, target):
        if next(call_counter) == failing_call:
            raise KeyboardInterrupt
        original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_file_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path / "%d.png", Clip.of([draw_pattern(0), draw_pattern(1)]))
    assert decode_numbers(read(path=tmp_path / "%d.png")) == [7, 8, 9]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("input.mp4", "in/../input.mp4", "is also an input"),
        ("in", "in/%d.png", "is also an input"),
        ("in", "in/new-%d.png", "would become part of the input"),
        ("in/*.png", "in/new.png", "would become part of the input"),
        ("input.mp4", "in", "is a directory. For an image sequence, use"),
        ("input.mp4", "input.mp4/b.mp4", "is not a directory"),
        ("input.mp4", "b.mp4 --output ./b.mp4", "Two nodes write to"),
    ],
)
def test_run_rejects_unsafe_output_despite_overwrite(
    cli, tmp_path, input_video, source, target, message
):
    save(tmp_path / "in/%d.png", draw_pattern())
    initial_snapshot = snapshot_directory(tmp_path)
    result = cli(f"run convert --input {source} --output {target} --overwrite")
    assert (result.code, message in result.err) == (2, True)
    assert snapshot_directory(tmp_path) == initial_snapshot


def test_run_rejects_read_only_output_directory(cli, tmp_path, input_video, monkeypatch):
    # Mocked because file permissions do not apply to root.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != tmp_path)
    result = cli("run convert --input input.mp4 --output new/b.mp4")
    assert result.code == 2
    assert result.err.endswith(f"cannot be written, because {tmp_path} is read-only.\n")


def test_run_reports_input_and_output_paths_first(cli, tmp_path, input_video):
    result = cli("run convert --input input.mp4 --output b.mp4 --output null")
    assert result.err.splitlines()[:2] == [f"Reads {input_video}", f"Writes {tmp_path / 'b.mp4'}"]


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_incomplete_output_is_named_partial(tmp_path, name):
    with Write() as write:
        for index in range(20):
            write(
                draw_pattern(index),
                Time(index, Timeline(20).seconds(index)),
                path=str(tmp_path / name),
            )
        assert all(".partial" in path.name for path in tmp_path.rglob("*"))
    assert not any(".partial" in path.name for path in tmp_path.rglob("*"))


@pytest.mark.parametrize("name", OUTPUT_NAMES[:4])
def test_unfinalized_recording_loses_at_most_two_seconds(tmp_path, input_video, monkeypatch, name):
    monkeypatch.setattr("nodeflow_nodes.media.write.AsyncWriter", lambda output, *_, **__: output)
    timeline = read(path=encode_video(input_video, 120, audio_codec="aac")).timeline
    with Write() as write:
        for index in range(100):
            time = Time(index, timeline.seconds(index), timeline, live=True)
            write(draw_pattern(index), time, path=str(tmp_path / name))
        unfinalized_copy = shutil.copy(
            next(tmp_path.glob("b.partial.*")), tmp_path / f"copy-{name}"
        )
    numbers = decode_numbers(read(path=unfinalized_copy))
    assert len(numbers) >= 100 - 2 * 24
    assert numbers == list(range(len(numbers)))


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_keyboard_interrupt_finalizes_live_recording(cli, tmp_path, input_video, monkeypatch, name):
    monkeypatch.setattr(
        "nodeflow.cli.terminal.Terminal.report_progress",
        lambda _, task, done, total: task or done < 3 or signal.raise_signal(signal.SIGINT),
    )
    result = cli(f"run convert --input input.mp4 --set take.loop=true --live --output {name}")
    assert result.code == 0
    assert len(read(path=tmp_path / name)) >= 2
    assert not list(tmp_path.glob("*.partial.*"))


def test_partial_recording_is_preserved_after_exception(tmp_path, caplog):
    def record_frames_and_raise():
        with Write() as write:
            for index in range(10):
                time = Time(index, Timeline(None).seconds(index), live=True)
                write(draw_pattern(index), time, path=str(tmp_path / "b.mp4"))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        record_frames_and_raise()
    assert decode_numbers(read(path=tmp_path / "b.partial.mp4")) == list(range(10))
    assert not (tmp_path / "b.mp4").exists()
    assert "The incomplete recording was kept in" in caplog.text
