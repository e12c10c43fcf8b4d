"""HTTP files, HLS, RTMP and TLS, tested against servers on the loopback interface."""

import base64
import gc
import select
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
import trustme

from nodeflow import InputError
from nodeflow_nodes.media import read, save, tls
from support.flash_beep import RtmpReceiver, serve_flash_beep, write_flash_beep
from support.synthetic_media import decode_number, decode_numbers, detect_beep_times, encode_video


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """A certificate authority that `SSL_CERT_FILE` trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


def create_server_context(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    return context


@contextmanager
def run_server(server):
    server.daemon_threads, server.handle_error = True, lambda *_: None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def serve_directory(directory, certificate=None, *, chunked=False):
    """Yields the URL of `directory`. `/redirect/a/NAME` redirects to `/NAME`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            status, headers, body = 302, {"Location": self.path.removeprefix("/redirect/a")}, b""
            if not self.path.startswith("/redirect/"):
                status, headers, body = 200, {}, (directory / self.path[1:]).read_bytes()
            if body and not chunked and (byte_range := self.headers["Range"]):
                first, last = byte_range.removeprefix("bytes=").split("-")
                first, last = int(first), int(last or len(body) - 1)
                headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
                status, body = 206, body[first : last + 1]
            headers |= (
                {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(body)}
            )
            self.send_response(status)
            for name, value in (headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if chunked else body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if certificate:
        server.socket = create_server_context(certificate).wrap_socket(server.socket, True)
    with run_server(server) as port:
        yield f"http{'s' * bool(certificate)}://127.0.0.1:{port}"


def serve_responses(create_response):
    """Returns a context manager for the port of a server that closes after every response."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(create_response(self.request.recv(65536)))

    return run_server(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


def serve_tls_proxy(certificate, target_port):
    """Returns a context manager that yields the port of a TLS proxy to `target_port`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = create_server_context(certificate).wrap_socket(self.request, True)
            # A rejected certificate ends the connection before any data is sent.
            if data := client.recv(65536):
                with client, socket.create_connection(("127.0.0.1", target_port)) as target:
                    source = client
                    while data:
                        (target if source is client else client).sendall(data)
                        source = select.select([client, target], [], [])[0][0]
                        data = source.recv(65536)

    return run_server(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


def read_last_frame(clip):
    frame = None
    while latest := clip.timeline.feed.wait_for_frame(frame.index if frame else -1):
        frame = latest
    return frame


def write_playlist(directory, **options):
    options |= {"hls_time": "0.25", "hls_playlist_type": "vod", "flush_packets": "0"}
    write_flash_beep(str(directory / "a.m3u8"), range(20), "hls", options=options)


@pytest.mark.parametrize(
    ("name", "movflags"),
    [
        ("a.mp4", None),
        ("a.mp4", "faststart"),
        ("a.mp4", "frag_keyframe+empty_moov"),
        ("a.mkv", None),
    ],
)
def test_http_file_without_content_length_is_complete(cli, tmp_path, name, movflags):
    options, muxer = (
        {"movflags": movflags} if movflags else {},
        {"a.mkv": "matroska"}.get(name, "mp4"),
    )
    write_flash_beep(str(tmp_path / name), range(15, 105), muxer, options=options)
    with serve_directory(tmp_path, chunked=True) as url:
        assert cli(f"run convert --input {url}/{name} --output b.mp4").code == 0
    assert decode_numbers(read(path="b.mp4")) == [index % 30 for index in range(15, 105)]
    assert detect_beep_times("b.mp4") == pytest.approx([0.5, 1.5, 2.5], abs=0.03)


@pytest.fixture(params=["matroska", "mp4"])
def video_bytes(request, tmp_path):
    """A video of 90 frames: Matroska, which declares its duration, or a fragmented MP4."""
    options = {"movflags": "frag_keyframe+empty_moov"} if request.param == "mp4" else {}
    write_flash_beep(str(tmp_path / "video"), range(90), request.param, options=options)
    return (tmp_path / "video").read_bytes()


def test_http_file_that_ends_with_the_connection_is_complete(video_bytes):
    with serve_responses(lambda _: b"HTTP/1.0 200 OK\r\n\r\n" + video_bytes) as port:
        assert read(path=f"http://127.0.0.1:{port}/a").timeline.length == 90


def test_incomplete_chunked_response_is_an_error(video_bytes):
    header = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n" % len(video_bytes)
    with (
        serve_responses(lambda _: header + video_bytes[: len(video_bytes) * 3 // 4]) as port,
        pytest.raises(InputError, match=r"/\.\.\. cannot be downloaded: the connection was closed"),
    ):
        read(path=f"http://127.0.0.1:{port}/secret")


@pytest.mark.parametrize("scheme", [b"Basic", b"Digest"])
def test_playlist_password_is_sent_only_as_the_server_requests(tmp_path, authority, scheme):
    write_playlist(tmp_path)
    requests = []

    def create_response(request):
        requests.append(request)
        if b"Authorization: " + scheme not in request:
            challenge = b'WWW-Authenticate: %b realm="a", nonce="b"' % scheme
            return b"HTTP/1.0 401 No\r\nConnection: close\r\n%b\r\n\r\n" % challenge
        body = (tmp_path / request.split()[1].decode()[1:]).read_bytes()
        return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)

    with serve_responses(create_response) as port:
        clip = read(path=f"http://user:secret@127.0.0.1:{port}/a.m3u8", reconnect_timeout=0)
        assert read_last_frame(clip).index == 19
    assert (base64.b64encode(b"user:secret") in b"".join(requests)) == (scheme == b"Basic")


def test_downloaded_file_is_deleted_with_its_clip(tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    with serve_directory(encode_video(tmp_path / "a.mp4").parent, chunked=True) as url:
        clip = read(path=f"{url}/a.mp4").trim(3)
    gc.collect()
    assert decode_number(clip[0]) == 3
    del clip
    gc.collect()
    assert not list(directory.glob("*/download"))


def test_https_file_is_trusted_through_ssl_cert_file(tmp_path, authority):
    encode_video(tmp_path / "a.mp4")
    with serve_directory(tmp_path, authority.issue_cert("127.0.0.1")) as url:
        assert decode_numbers(read(path=f"{url}/a.mp4")) == list(range(24))


@pytest.mark.parametrize("has_user_bundle", [False, True])
def test_https_file_is_trusted_through_system_bundle(
    tmp_path, monkeypatch, authority, has_user_bundle
):
    system_authority = trustme.CA()
    system_authority.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setattr(tls, "_SYSTEM_BUNDLE_PATHS", [str(tmp_path / "system.pem")])
    if not has_user_bundle:
        monkeypatch.delenv("SSL_CERT_FILE")
    encode_video(tmp_path / "a.mp4", 3)
    with serve_directory(tmp_path, system_authority.issue_cert("127.0.0.1")) as url:
        assert len(read(path=f"{url}/a.mp4")) == 3


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("a.m3u8", {}),
        ("redirect/a/a.m3u8", {"hls_segment_type": "fmp4"}),
        ("a.m3u8", {"hls_flags": "single_file"}),
        ("a.m3u8", {"hls_enc": "1", "hls_enc_key": "0123456789abcdef"}),
    ],
)
def test_https_playlist_delivers_all_segments(tmp_path, authority, caplog, path, options):
    write_playlist(tmp_path, **options)
    playlist = tmp_path / "a.m3u8"
    playlist.write_text(playlist.read_text().replace(f"{tmp_path}/", ""))
    with serve_directory(tmp_path, authority.issue_cert("127.0.0.1")) as url:
        frame = read_last_frame(read(path=f"{url}/{path}", reconnect_timeout=0))
    assert (frame.index, decode_number(frame.get_pixels()), caplog.text) == (19, 19, "")


def test_error_reports_untrusted_segment_server(tmp_path, authority):
    write_playlist(tmp_path)
    playlist = tmp_path / "a.m3u8"
    with (
        serve_directory(tmp_path, authority.issue_cert("127.0.0.1")) as url,
        serve_directory(tmp_path, trustme.CA().issue_cert("127.0.0.1")) as segment_url,
    ):
        playlist.write_text(playlist.read_text().replace("\na", f"\n{segment_url}/a"))
        with pytest.raises(InputError, match="TLS certificate was rejected"):
            read(path=f"{url}/a.m3u8")


@pytest.mark.parametrize(
    "options",
    [
        "--input https://127.0.0.1:{}/secret --output null",
        "--input rtsps://127.0.0.1:{}/secret --output null",
        "--input rtmps://127.0.0.1:{}/live/secret --output null",
        "--input a.mp4 --output rtmps://127.0.0.1:{}/live/secret",
    ],
)
@pytest.mark.parametrize("cause", ["unable to get local issuer", "mismatch", "has expired"])
def test_error_reports_invalid_certificate(cli, tmp_path, authority, options, cause):
    certificate = {
        "unable to get local issuer": trustme.CA().issue_cert("127.0.0.1"),
        "mismatch": authority.issue_cert("other.invalid"),
        "has expired": authority.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1)),
    }[cause]
    encode_video(tmp_path / "a.mp4", 2)
    with serve_directory(tmp_path, certificate) as url:
        result = cli(f"run convert {options.format(url.rpartition(':')[2])}")
    message = " ".join(result.err.split())
    assert (result.code, "TLS certificate was rejected" in message) == (2, True)
    assert (cause in message, "secret" in message) == (True, False)


def test_trusted_server_receives_rtsps_request(authority):
    with socket.create_server(("127.0.0.1", 0)) as server:
        requests = []

        def receive_request():
            with server.accept()[0] as connection:
                requests.append(connection.recv(7))

        threading.Thread(target=receive_request, daemon=True).start()
        with (
            serve_tls_proxy(authority.issue_cert("127.0.0.1"), server.getsockname()[1]) as port,
            suppress(InputError),
        ):
            read(path=f"rtsps://127.0.0.1:{port}/a")
    assert requests == [b"OPTIONS"]


def test_trusted_server_receives_rtmps_output(tmp_path, authority):
    receiver = RtmpReceiver([tmp_path / "b.flv"])
    with serve_tls_proxy(authority.issue_cert("127.0.0.1"), receiver.port) as port:
        save(
            f"rtmps://127.0.0.1:{port}/live/secret", read(path=encode_video(tmp_path / "a.mp4", 6))
        )
        receiver.join_receiver_thread()
    assert decode_numbers(read(path=tmp_path / "b.flv")) == list(range(6))


@pytest.mark.parametrize(
    "tracks", [[], [("5.1", 96000, 0.75)], [("mono", 8000, 0.2), ("stereo", 48000, 0.75)]]
)
def test_rtmp_output_has_one_continuous_stereo_track(tmp_path, monkeypatch, tracks):
    with av.open(tmp_path / "a.mkv", "w") as output:
        video = output.add_stream("ffv1", 24, width=96, height=64)
        streams = [output.add_stream("flac", rate, layout=layout) for layout, rate, _ in tracks]
        for stream, (layout, rate, seconds) in zip(streams, tracks, strict=True):
            samples = np.zeros((stream.codec_context.channels, int(rate * seconds)), np.float32)
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            output.mux(stream.encode(frame) + stream.encode())
        for _ in range(18):
            output.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((64, 96), "u1"), "gray")))
    monkeypatch.setattr(subprocess, "Popen", None)  # The stream is sent from this process.
    receiver = RtmpReceiver([tmp_path / "b.flv"])
    save(receiver.url, read(path=tmp_path / "a.mkv"))
    receiver.join_receiver_thread()
    with av.open(tmp_path / "b.flv") as container:
        (track,) = container.streams.audio
        codec = track.codec_context
        assert (codec.name, codec.layout.name, codec.rate) == ("aac", "stereo", 48000)
        assert sum(frame.samples for frame in container.decode(track)) > 0.7 * 48000


def test_rtmp_server_that_never_responds_is_an_error(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("nodeflow_nodes.media.writing.streaming._NETWORK_TIMEOUT_SECONDS", 0.2)
    encode_video(tmp_path / "a.mp4", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = cli(
            f"run convert --input a.mp4 --output rtmp://127.0.0.1:{server.getsockname()[1]}/a/b"
        )
    assert (result.code, "the connection timed out" in result.err) == (2, True)


def test_fragmented_mp4_stream_is_live(monkeypatch):
    monkeypatch.setattr("nodeflow_nodes.media.reading.network._FRAGMENT_PROBE_SECONDS", 0.1)
    options = {"movflags": "frag_every_frame+empty_moov"}
    header = b"HTTP/1.0 200 OK\r\n\r\n"
    url = serve_flash_beep([range(900)] * 2, header, muxer="mp4", options=options)
    clip = read(path=url.replace("tcp", "http"))
    assert (clip.timeline.live, clip[0].shape) == (True, (64, 96, 3))
    clip.timeline.feed.close()
