"""Measures the synopsis of a long 720p recording with activity in a tenth of it.

python tests/benchmarks/long_recording.py [--minutes 60] [--threads N]

It needs the ffmpeg program, whose decoding time is the unit. Each minute has one passer-by.
"""

import argparse
import tempfile
from pathlib import Path

from bench import CACHE_DIRECTORY, NODEFLOW, get_footage, measure_command, print_table

FFMPEG = "ffmpeg", "-v", "error", "-nostdin", "-y"
SEGMENT_SECONDS, SEGMENTS_PER_MINUTE = 6, 10
# The top edge of a passer-by at the left and the right side of the frame, in pixels.
PATHS = (80, 420), (440, 300), (250, 60), (380, 440)
# Simulates a recorder's sensor noise and its keyframe interval of two seconds.
ENCODING = "-c:v", "libx264", "-preset", "veryfast", "-crf", "23", "-g", "60", "-pix_fmt", "yuv420p"
NOISE_FILTER = "noise=alls=5:allf=t"


def get_segment(path_index):
    """Returns a cached segment with a passer-by on `PATHS[path_index]`, or without one if None."""
    path = CACHE_DIRECTORY / f"recording-segment-{path_index}.mp4"
    if not path.exists():
        graph = f"[0]trim=end_frame=1,loop=-1:1,setpts=N/30/TB[scene];[scene]{NOISE_FILTER}"
        if path_index is not None:
            first_y, last_y = PATHS[path_index]
            progress = f"t/{SEGMENT_SECONDS}" if path_index % 2 else f"(1-t/{SEGMENT_SECONDS})"
            position = f"x='(W+w)*{progress}-w':y='{first_y}+({last_y - first_y})*{progress}'"
            overlay = f"testsrc2=90x240:30[object];[scene][object]overlay={position},"
            graph = graph.replace(f";[scene]{NOISE_FILTER}", f";{overlay}{NOISE_FILTER}")
        options = "-filter_complex", graph, "-r", 30, "-t", SEGMENT_SECONDS, *ENCODING
        partial_path = path.with_suffix(".partial.mp4")
        measure_command(*FFMPEG, "-i", get_footage("chores", "720p", 4), *options, partial_path)
        partial_path.rename(path)
    return path


def write_recording(path, minutes):
    segments = []
    for minute in range(minutes):
        segments += [get_segment(None)] * SEGMENTS_PER_MINUTE
        segments[-SEGMENTS_PER_MINUTE // 2] = get_segment(minute % len(PATHS))
    playlist = path.with_suffix(".txt")
    playlist.write_text("".join(f"file '{segment.as_posix()}'\n" for segment in segments))
    measure_command(*FFMPEG, "-f", "concat", "-safe", 0, "-i", playlist, "-c", "copy", path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--threads", type=int, help="for both programs; by default, every core")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        recording = Path(directory, "recording.mp4")
        write_recording(recording, arguments.minutes)
        decode = "-threads", arguments.threads or 0, "-i", recording, "-f", "null", "-"
        results = {"ffmpeg, decoding": measure_command(*FFMPEG, *decode)}
        command = *NODEFLOW, "run", "synopsis", "--input", recording
        command += ("--threads", arguments.threads) if arguments.threads else ()
        outputs = {"synopsis, not encoded": "null", "synopsis, H.264": Path(directory, "out.mp4")}
        for index, (name, output) in enumerate(outputs.items()):
            cache = str(Path(directory, f"cache-{index}"))
            results[name] = measure_command(*command, "--output", output, XDG_CACHE_HOME=cache)
    unit = results["ffmpeg, decoding"]
    header = "run", "time, s", "ratio (limit 2)", "CPU, s", "CPU ratio", "peak, MB (limit 1000)"
    rows = (
        (
            name,
            result.seconds,
            result.seconds / unit.seconds,
            result.cpu_seconds,
            result.cpu_seconds / unit.cpu_seconds,
            result.peak_megabytes,
        )
        for name, result in results.items()
    )
    print_table(header, rows)
    print(results["synopsis, H.264"].output.splitlines()[-1])


if __name__ == "__main__":
    main()
