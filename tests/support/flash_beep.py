"""A loopback stream with a flash and a beep every second, and an RTMP receiver."""

import socket
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np

from support.synthetic_media import decode_number, draw_pattern

FRAME_RATE, SAMPLE_RATE = 30, 44100
FLASH_FRAME_COUNT = 9  # A flash lasts 0.3 s, so that it is detected despite dropped frames.
_BEEP_SECONDS, _BEEP_THRESHOLD = 0.05, 0.1
_SOCKET_TIMEOUT_SECONDS = 30


def generate_beeps(seconds):
    """Returns the samples at the times `seconds` of a signal that beeps at every whole second."""
    return np.float32(0.5 * np.sin(2 * np.pi * 1000 * seconds) * (seconds % 1 < _BEEP_SECONDS))


def draw_flash(index):
    """Draws frame `index`, whose central band encodes its position within the second."""
    image = draw_pattern(index % FRAME_RATE)
    image[: len(image) // 4] = 255 * (index % FRAME_RATE < FLASH_FRAME_COUNT)
    return image


def write_flash_beep(file, indices, muxer="flv", *, options=None, real_time=False, clock_ratio=1):
    """Encodes the frames at `indices`, with timestamps from 0.

    The audio clock runs `clock_ratio` times as fast as the video clock.
    """
    options = {"flush_packets": "1"} | (options or {})
    with av.open(file, "w", muxer, container_options=options) as output:
        encoder_options = {"preset": "ultrafast", "tune": "zerolatency", "g": "15"}
        video = output.add_stream("libx264", FRAME_RATE, encoder_options, width=96, height=64)
        video.codec_context.thread_count = 1
        audio = output.add_stream("aac", SAMPLE_RATE, layout="mono")
        start_time, sample_count, actual_rate = time.monotonic(), 0, SAMPLE_RATE * clock_ratio
        for count, index in enumerate(indices):
            if real_time:
                time.sleep(max(0, start_time + count / FRAME_RATE - time.monotonic()))
            frame = av.VideoFrame.from_ndarray(draw_flash(index), "rgb24")
            frame.pts = count
            output.mux(video.encode(frame))
            positions = np.arange(sample_count, round((count + 1) / FRAME_RATE * actual_rate))
            samples = generate_beeps(indices[0] / FRAME_RATE + positions / actual_rate)
            audio_frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            audio_frame.sample_rate, audio_frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            audio_frame.pts, sample_count = sample_count, sample_count + len(positions)
            for packet in audio.encode(audio_frame):
                packet.pts = packet.dts = round(packet.pts / clock_ratio)
                output.mux(packet)


def serve_flash_beep(index_ranges, header=b"", **options):
    """Sends each range of frames in real time over its own connection. Returns the URL."""
    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(_SOCKET_TIMEOUT_SECONDS)

    def send_ranges():
        with server:
            for indices in index_ranges:
                with (
                    suppress(OSError, av.FFmpegError),
                    server.accept()[0] as connection,
                    connection.makefile("wb", 0) as file,
                ):
                    file.write(header)
                    write_flash_beep(file, indices, real_time=True, **options)

    threading.Thread(target=send_ranges, daemon=True).start()
    return f"tcp://127.0.0.1:{server.getsockname()[1]}"


class RtmpReceiver:
    """FFmpeg's RTMP server on loopback. It stores one connection in each of `paths`.

    Every connection but the last is closed after `disconnect_seconds`.
    """

    def __init__(self, paths, disconnect_seconds=None):
        with socket.create_server(("127.0.0.1", 0)) as reservation:
            self.port = reservation.getsockname()[1]
        self.url = f"rtmp://127.0.0.1:{self.port}/live/secret"
        arguments = paths, disconnect_seconds
        self._thread = threading.Thread(target=self._receive_streams, args=arguments, daemon=True)
        self._thread.start()
        time.sleep(0.1)  # FFmpeg has no readiness signal, and accepts only one connection.

    def join_receiver_thread(self):
        self._thread.join(_SOCKET_TIMEOUT_SECONDS)

    def _receive_streams(self, paths, disconnect_seconds):
        for path in paths:
            with (
                suppress(av.FFmpegError),
                av.open(self.url, "r", "data", {"listen": "1"}, timeout=30) as source,
                path.open("wb") as file,
            ):
                start_time = time.monotonic()
                for packet in source.demux():
                    file.write(packet)
                    if path != paths[-1] and time.monotonic() > start_time + disconnect_seconds:
                        break


def detect_beep_onsets(samples, sample_rate):
    """Returns the beep onsets in seconds, excluding a beep in progress at the first sample."""
    times = np.flatnonzero(np.abs(samples) > _BEEP_THRESHOLD) / sample_rate
    return times[np.diff(times, prepend=0) > 2 * _BEEP_SECONDS]


def measure_sync_errors(path):
    """Returns the seconds by which each beep follows its flash.

    A flash starts at the time of its first remaining frame, minus the duration of the dropped ones.
    The audio is timed by counting samples, as a player does.
    """
    flash_times, chunks, audio_start = [], [], None
    with av.open(str(path)) as container, suppress(av.InvalidDataError):
        for frame in container.decode(video=0, audio=0):
            if isinstance(frame, av.AudioFrame):
                audio_start = frame.time if audio_start is None else audio_start
                samples, sample_rate = frame.to_ndarray(), frame.sample_rate
                channel = samples[0] if frame.format.is_planar else samples[0, ::2]
                chunks.append(
                    channel / (np.iinfo(channel.dtype).max if channel.dtype.kind == "i" else 1)
                )
            elif (image := frame.to_ndarray(format="rgb24"))[0].mean() > 128:
                flash_times.append(frame.time - decode_number(image) / FRAME_RATE)
    beep_times = audio_start + detect_beep_onsets(np.concatenate(chunks), sample_rate)
    errors = [min(beep - np.array(flash_times), key=abs) for beep in beep_times]
    return np.array(errors)
