"""Network input and output, tested against servers on the loopback interface."""

import io
import logging
import socket
import threading
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest

import nodeflow
from nodeflow import Time
from nodeflow_nodes.media import read
from nodeflow_nodes.media.reading import capture
from nodeflow_nodes.media.writing.formats import WriteOptions
from nodeflow_nodes.media.writing.streaming import StreamWriter
from support.synthetic_media import decode_number, decode_numbers, draw_pattern, encode_video


@pytest.fixture
def server():
    """An HTTP server that responds with the next item of `bodies`, or 503 once it is exhausted."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = next(server.bodies, None)
            self.send_response(200 if body else 503)
            if body and server.sends_content_length:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://me:secret@127.0.0.1:{server.server_port}/secret?key=secret"
        server.sends_content_length = False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def test_stream_reconnects_with_increasing_frame_times(tmp_path, server, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(capture, "_RETRY_DELAY_SECONDS", 0.05)
    segments = [[draw_pattern(number) for number in range(first, first + 6)] for first in (0, 100)]
    files = (encode_video(tmp_path / "a.ts", segment, options={"bf": "0"}) for segment in segments)
    server.bodies = iter([file.read_bytes() for file in files])
    feed, frames = read(path=server.url, reconnect_timeout=0.1).timeline.feed, []
    while frame := feed.wait_for_frame(frames[-1].index if frames else -1):
        frames.append(frame)
    assert (frames[-1].index, decode_number(frames[-1].get_pixels())) == (11, 105)
    assert frames[-1].seconds > Fraction(10, 24)
    for event in "disconnected", "reconnected", "did not reconnect":
        assert f"http://127.0.0.1:{server.server_port}/... {event}" in caplog.text
    assert "secret" not in caplog.text


def test_http_file_yields_all_frames(tmp_path, server):
    server.bodies, server.sends_content_length = (
        iter(encode_video(tmp_path / "a.mp4").read_bytes, None),
        True,
    )
    assert decode_numbers(nodeflow.iterate("convert", input=server.url)) == list(range(24))


def test_url_results_are_not_cached_or_resumed(cli, tmp_path, server):
    server.sends_content_length = True
    for length in 24, 12:
        server.bodies = iter(encode_video(tmp_path / f"{length}.mp4", length).read_bytes, None)
        (synopsis_length,) = nodeflow.iterate("synopsis", "length", input=server.url, length="50%")
        assert synopsis_length == length // 2
    result = cli(f"run convert --input '{server.url}' --output a.mp4 --resume")
    assert (result.code, "cannot be detected" in result.err, "secret" in result.err) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    "options",
    [
        "--input rtsp://me:secret@127.0.0.1:{}/secret --output null",
        "--input http://127.0.0.1:{}/a?key=secret --output null",
        "--input ftp://me:secret@127.0.0.1:{} --output null",
        "--input a.mp4 --output rtmp://127.0.0.1:{}/live/secret",
        "rtsp://me:secret@127.0.0.1:{} --output null",
        "--input a.mp4 --output rtsp://me:secret@127.0.0.1:{}",
    ],
)
def test_url_error_redacts_credentials(cli, tmp_path, closed_port, options):
    encode_video(tmp_path / "a.mp4", 3)
    result = cli(f"run convert {options.format(closed_port)}")
    assert result.code == 2
    assert f"127.0.0.1:{closed_port}" in result.err.splitlines()[-1]
    assert "secret" not in result.err + result.out


def test_srt_output_requires_ffmpeg_executable(cli, monkeypatch, closed_port):
    monkeypatch.setattr("shutil.which", lambda name: None)
    result = cli(f"run convert --input a.mp4 --output srt://127.0.0.1:{closed_port}")
    assert (result.code, "SRT output requires the ffmpeg executable" in result.err) == (2, True)


def test_udp_output_delivers_video_and_audio_across_frame_gap(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    timeline = read(path=encode_video(tmp_path / "a.mp4", 48, audio_codec="aac")).timeline
    indices, received = [5, *range(30, 40)], io.BytesIO()
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        url = f"udp://127.0.0.1:{receiver.getsockname()[1]}"
        with StreamWriter(url, WriteOptions()) as write_frame:
            for index in indices:
                write_frame(draw_pattern(index), Time(index, timeline.seconds(index), timeline))
        receiver.sendto(b"", receiver.getsockname())
        received.writelines(iter(lambda: receiver.recv(2048), b""))
    received.seek(0)
    with av.open(received) as stream:
        assert len(stream.streams.audio) == 1
        images = [frame.to_ndarray(format="rgb24") for frame in stream.decode(video=0)]
    assert decode_numbers(images) == indices
    assert "disconnected" not in caplog.text
