"""Measures the audio synchronization of a live run, in a recording and in an RTMP receiver.

python tests/benchmarks/live_sync.py [--minutes 10] [--drift-ppm 200]

A loopback stream has a flash and a beep every second, and its audio clock drifts. A node takes
100 ms per frame, so two thirds of the frames are dropped. The source disconnects once after a third
of the duration, and the RTMP receiver once after two thirds. The target is an error of at most
40 ms for every beep.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench import print_table
from live import SLOW_GRAPH, register_plugin

import nodeflow

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.flash_beep import (
    FRAME_RATE,
    RtmpReceiver,
    measure_sync_errors,
    serve_flash_beep,
    write_flash_beep,
)

MAX_ERROR_MILLISECONDS = 40
MAX_LOST_BEEPS = 4  # The receiver misses the beeps at startup and while it is disconnected.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--drift-ppm", type=float, default=200, help="the audio clock's error")
    arguments = parser.parse_args()
    seconds = round(60 * arguments.minutes)
    # Connections start and end between beeps.
    start, split, stop = (
        round((second + 0.5) * FRAME_RATE) for second in (0, seconds // 3, seconds)
    )
    register_plugin()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (graph := directory / "slow.yaml").write_text(SLOW_GRAPH)
        # Warm-up. Otherwise the first frame would compile kernels, and the first flashes would be
        # dropped.
        write_flash_beep(str(warm_up_path := directory / "warm-up.flv"), range(2))
        nodeflow.run(graph, input=warm_up_path, output=directory / "warm-up.mp4")
        recording, received = directory / "a.mp4", [directory / "a.flv", directory / "b.flv"]
        receiver = RtmpReceiver(received, disconnect_seconds=seconds * 2 / 3)
        url = serve_flash_beep(
            [range(start, split), range(split, stop)], clock_ratio=1 + arguments.drift_ppm / 1e6
        )
        report = nodeflow.run(
            graph, input=url, output=[recording, receiver.url], set={"source.reconnect_timeout": 2}
        )
        receiver.join_receiver_thread()
        errors_by_output = {
            "recording": 1000 * measure_sync_errors(recording),
            "RTMP receiver": 1000
            * np.concatenate([measure_sync_errors(path) for path in received]),
        }
    print(f"{seconds} beeps. {report.frames} frames were written and {report.dropped} dropped.")
    print_table(
        ["output", "beeps", "median error, ms", "maximum error, ms"],
        [
            [name, len(errors), np.median(errors), np.abs(errors).max()]
            for name, errors in errors_by_output.items()
        ],
    )
    for errors in errors_by_output.values():
        if len(errors) < seconds - MAX_LOST_BEEPS or np.abs(errors).max() > MAX_ERROR_MILLISECONDS:
            sys.exit("The target was missed.")


if __name__ == "__main__":
    main()
