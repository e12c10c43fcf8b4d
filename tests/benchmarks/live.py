"""Measures the frame rate and end-to-end latency of graphs on a 30 fps H.264 loopback stream.

python tests/benchmarks/live.py [GRAPH ...] [--size 720p] [--seconds 6]
python tests/benchmarks/live.py blur-background --minutes 10

The target is 30 fps with a 95th percentile latency under 50 ms. Latency is measured from a frame's
scheduled send time, so it includes transport and decoding. The `slow` graph has a node that takes
100 ms per frame. With --minutes, the run is also recorded, and memory and latency are reported for
ten equal intervals.
"""

import argparse
import socket
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction
from itertools import cycle, pairwise
from pathlib import Path

import av
import numpy as np
import psutil
from bench import CACHE_DIRECTORY, SIZES, get_footage, print_table

import nodeflow
from nodeflow import Image, Output, hookimpl, node
from nodeflow.plugins.registry import Plugin, get_installed_registry
from nodeflow_nodes.demo import sunset_lake
from nodeflow_nodes.media import read, save, yuv

FRAME_RATE, WARM_UP_SECONDS = 30, 2
MAX_LATENCY_MILLISECONDS = 50
LONG_RUN_INTERVAL_COUNT = 10
COLUMNS = "fps", "median latency, ms", "p95 latency, ms", "CPU cores used"
GRAPHS = ["convert", "replace-background", "blur-background", "insert-object", "stylize"]
GRAPHS += ["camouflage", "remove-foreground", "trail", "steady", "slow"]
SLOW_GRAPH = """
nodeflow: 1
parameters: {input: {}, output: {}}
nodes:
  source: {node: read, path: $input}
  slow: {node: slow_identity, image: source.image}
  write: {node: write, picture: slow.image, path: $output}
"""
output_timestamps: list[tuple[float, float]] = []
"""The stream time and the `perf_counter` time of every output frame, in seconds."""


@node
class SlowIdentity:
    """A stateful node, which processes frames serially. This is the worst case for latency."""

    def __call__(self, image: Image) -> Image:
        time.sleep(0.1)
        return image


@hookimpl
def nodeflow_outputs() -> list[Output]:
    def record_timestamp(image: Image, frame_time: nodeflow.Time) -> None:
        output_timestamps.append((float(frame_time.seconds), time.perf_counter()))

    return [Output("timestamps", lambda location: nullcontext(record_timestamp))]


def get_stream_file(size: str) -> Path:
    """Returns a low-latency FLV of the demo clip, forwards then reversed so that it can loop."""
    path = CACHE_DIRECTORY / f"stream-{size}.flv"
    if not path.exists():
        source = read(path=str(get_footage("take", size, 120)))
        frames = [yuv.convert_rgb_to_yuv(image) for image in source]
        with nodeflow.staged(path) as temporary_path, av.open(temporary_path, "w") as output:
            options = {"preset": "veryfast", "tune": "zerolatency", "g": "60"}
            width, height = SIZES[size]
            stream = output.add_stream("libx264", FRAME_RATE, options, width=width, height=height)
            stream.codec_context.colorspace = 1  # BT.709
            for index, frame in enumerate(frames + frames[::-1]):
                frame.pts = index
                output.mux(stream.encode(frame))
            output.mux(stream.encode())
    return path


@contextmanager
def serve_stream(path: Path):
    """Streams `path` in a loop. Yields the URL and a list that receives the stream's start time."""

    def send_packets() -> None:
        connection, _ = server.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError, av.FFmpegError),
            connection,
            av.open(path) as source,
            av.open(connection.makefile("wb", 0), "w", "flv", {"flush_packets": "1"}) as output,
        ):
            stream = output.add_stream_from_template(source.streams.video[0])
            packets = [
                (bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size
            ]
            start_times.append(time.perf_counter())
            for index, (data, is_keyframe) in enumerate(cycle(packets)):
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.pts, packet.dts, packet.time_base = index, index, Fraction(1, FRAME_RATE)
                time.sleep(max(0, start_times[0] + index / FRAME_RATE - time.perf_counter()))
                output.mux(packet)

    start_times: list[float] = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=send_packets, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}", start_times


def prepare_parameters(graph: str, size: str, directory: Path) -> dict[str, Path]:
    """Returns the graph's background parameters, and creates the files that they refer to."""
    if graph in ("convert", "slow"):
        return {}
    panorama_path, image_path = directory / "background.pano", directory / "lake.jpg"
    if not panorama_path.exists():
        nodeflow.run("panorama", input=get_footage("sweep", size, 60), output=panorama_path)
        save(image_path, sunset_lake(width=SIZES[size][0]))
    parameters = {"background": panorama_path}
    return parameters | ({"image": image_path} if graph == "replace-background" else {})


def measure_live_run(graph, arguments, seconds, interval_count, directory, *extra_outputs):
    """Yields the values of `COLUMNS` and the resident megabytes for every interval of one run."""
    parameters = prepare_parameters(graph, arguments.size, directory)
    parameters |= {"threads": arguments.threads}
    stream_path = get_stream_file(arguments.size)
    if graph == "slow":
        Path(graph := str(directory / "slow.yaml")).write_text(SLOW_GRAPH)
    # A warm-up run compiles the kernels.
    nodeflow.run(graph, input=stream_path, output="null", frames=range(40), **parameters)
    output_timestamps.clear()
    stop_event, usage_samples = threading.Event(), []

    def sample_resource_usage() -> None:
        while not output_timestamps:
            time.sleep(0.01)
        for delay in WARM_UP_SECONDS, *[seconds / interval_count] * interval_count:
            time.sleep(delay)
            megabytes = psutil.Process().memory_info().rss / 2**20
            usage_samples.append((time.perf_counter(), time.process_time(), megabytes))
        stop_event.set()

    threading.Thread(target=sample_resource_usage, daemon=True).start()
    with serve_stream(stream_path) as (url, start_times):
        outputs = ["timestamps://", *extra_outputs]
        nodeflow.run(graph, input=url, output=outputs, cancel=stop_event, **parameters)
    stream_times, output_times = np.transpose(output_timestamps)
    all_latencies = 1000 * (output_times - stream_times - start_times[0])
    for (start, cpu_start, _), (end, cpu_end, megabytes) in pairwise(usage_samples):
        latencies = all_latencies[(start <= output_times) & (output_times < end)]
        rate, core_load = len(latencies) / (end - start), (cpu_end - cpu_start) / (end - start)
        yield rate, *np.percentile(latencies, [50, 95]), core_load, megabytes


def run_short_benchmarks(arguments, directory):
    rows = []
    for graph in arguments.graphs:
        [(*metrics, _)] = measure_live_run(graph, arguments, arguments.seconds, 1, directory)
        rows.append([graph, *metrics, metrics[2] / MAX_LATENCY_MILLISECONDS])
    print_table(["graph", *COLUMNS, f"p95 / {MAX_LATENCY_MILLISECONDS} ms"], rows)


def run_long_benchmark(arguments, directory):
    recording_path, seconds = directory / "recording.mp4", 60 * arguments.minutes
    intervals = measure_live_run(
        arguments.graphs[0], arguments, seconds, LONG_RUN_INTERVAL_COUNT, directory, recording_path
    )
    rows = [
        [index * arguments.minutes / LONG_RUN_INTERVAL_COUNT, *metrics]
        for index, metrics in enumerate(intervals, 1)
    ]
    print_table(["minute", *COLUMNS, "MB"], rows)
    timeline = read(path=str(recording_path)).timeline
    recorded_seconds = float(timeline.seconds(timeline.length - 1))
    streamed_seconds = output_timestamps[-1][0] - output_timestamps[0][0]
    print(f"Recorded duration: {recorded_seconds:.3f} s. Streamed: {streamed_seconds:.3f} s.")


def register_plugin() -> None:
    """Registers the node and the output that this module defines."""
    get_installed_registry().add_plugin(
        Plugin("benchmark", "benchmark", "1"), lambda: sys.modules[__name__]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    parser.add_argument("--size", choices=SIZES, default="720p")
    parser.add_argument("--seconds", type=float, default=6, help="the measured time per graph")
    parser.add_argument("--threads", type=int, help="the thread count; 1 is the serial baseline")
    parser.add_argument("--minutes", type=float, help="run only the first graph, for this long")
    arguments = parser.parse_args()
    register_plugin()
    with tempfile.TemporaryDirectory() as directory:
        run_benchmark = run_long_benchmark if arguments.minutes else run_short_benchmarks
        run_benchmark(arguments, Path(directory))


if __name__ == "__main__":
    main()
