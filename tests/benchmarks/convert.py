"""Compares `nodeflow run convert` with the ffmpeg program, using the same encoder settings.

python tests/benchmarks/convert.py [VIDEO] [--seconds 30] [--only TEXT]

Times cover the whole command, including start-up; the first row measures start-up only. The default
input is the demo clip with added sensor noise, because noise-free footage is trivial to encode.
"""

import argparse
import tempfile
from pathlib import Path

from bench import CACHE_DIRECTORY, NODEFLOW, get_footage, measure_command, print_table

from nodeflow_nodes.media import read

FFMPEG = "ffmpeg", "-nostdin", "-v", "error", "-y"
H264_OPTIONS = "-c:v libx264 -preset veryfast -crf 18 -movflags faststart"
# The input size, the output name, ffmpeg's options, and the fraction of the clip to convert.
CASES = [
    ("480p", "start-up.mp4", H264_OPTIONS, 0),
    ("480p", "h264.mp4", H264_OPTIONS, 1),
    ("1080p", "h264.mp4", H264_OPTIONS, 1),
    ("1080p", "prores.mov", "-c:v prores_aw -profile:v 3 -pix_fmt yuv422p10le", 0.3),
    ("1080p", "%05d.png", "-compression_level 1 -pred up", 0.1),
    ("1080p", "null", "-pix_fmt rgb24 -f null", 1),
]


def get_noisy_footage(size: str, seconds: int) -> Path:
    path = CACHE_DIRECTORY / f"noisy-{size}-{seconds}.mp4"
    if not path.exists():
        with tempfile.TemporaryDirectory() as directory:
            source, segment = get_footage("take", size, 60), Path(directory, "segment.mp4")
            noise_filter = "-vf", "noise=alls=5:allf=t"
            measure_command(*FFMPEG, "-i", source, *noise_filter, *H264_OPTIONS.split(), segment)
            looped_input = "-stream_loop", -1, "-i", segment
            measure_command(*FFMPEG, *looped_input, "-t", seconds, "-c", "copy", path)
    return path


def compare_with_ffmpeg(
    clip: Path, output_name: str, ffmpeg_options: str, fraction: float
) -> list[object]:
    frame_count = max(1, round(fraction * len(read(path=str(clip)))))
    with tempfile.TemporaryDirectory() as directory:
        output = output_name if output_name == "null" else Path(directory, output_name)
        baseline = measure_command(
            *FFMPEG, "-i", clip, "-frames:v", frame_count, *ffmpeg_options.split(), output
        )
        command = *NODEFLOW, "run", "convert", "--input", clip, "--output", output, "--overwrite"
        result = measure_command(*command, "--frames", f"0:{frame_count}")
    ratios = result.seconds / baseline.seconds, result.cpu_seconds / baseline.cpu_seconds
    return [clip.name, output_name, frame_count, result.seconds, baseline.seconds, *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?", help="an input clip to use instead")
    parser.add_argument("--seconds", type=int, default=30, help="the length of the demo clip")
    parser.add_argument("--only", default="", help="a substring of the size or the output name")
    arguments = parser.parse_args()
    cases = [
        (arguments.video or get_noisy_footage(size, arguments.seconds), name, options, fraction)
        for size, name, options, fraction in CASES
        if arguments.only in f"{size} {name}"
    ]
    cases = list(dict.fromkeys(cases))
    compare_with_ffmpeg(cases[0][0], "warm-up.mp4", H264_OPTIONS, 0)  # Compiles the kernels.
    header = "input", "output", "frames", "nodeflow, s", "ffmpeg, s", "time ratio", "CPU ratio"
    print_table(header, [compare_with_ffmpeg(*case) for case in cases])


if __name__ == "__main__":
    main()
