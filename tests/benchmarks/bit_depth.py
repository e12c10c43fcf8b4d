"""Compares the rate and the memory of a 10-bit 4K render with those of the ffmpeg program.

python tests/benchmarks/bit_depth.py [--frames 48] [--only TEXT]

Both programs use the same encoder settings. Times cover the whole command, including start-up.
"""

import argparse
import tempfile
from pathlib import Path

from bench import CACHE_DIRECTORY, NODEFLOW, measure_command, print_table

FFMPEG = "ffmpeg", "-nostdin", "-v", "error", "-y"
PRORES_OPTIONS = "-c:v prores_aw -profile:v 3 -pix_fmt yuv422p10le"
HEVC_OPTIONS = "-c:v libx265 -preset veryfast -crf 18 -pix_fmt yuv420p10le"
COLOUR_TAGS = {
    "SDR": "-colorspace bt709 -color_primaries bt709 -color_trc bt709",
    "HLG": "-colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67",
}
# The input's colour space, the output name and ffmpeg's options.
CASES = [
    ("SDR", "prores.mov", PRORES_OPTIONS),
    ("HLG", "prores.mov", PRORES_OPTIONS),
    ("HLG", "hevc.mp4", HEVC_OPTIONS),
]


def get_deep_footage(colour_space: str, frame_count: int) -> Path:
    """Returns a 4K ProRes test pattern with noise, which is rendered on first use."""
    path = CACHE_DIRECTORY / f"10-bit-{colour_space}-{frame_count}.mov"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        pattern = "testsrc2=s=3840x2160,noise=alls=5:allf=t,format=yuv422p10le"
        options = f"-frames:v {frame_count} {PRORES_OPTIONS} {COLOUR_TAGS[colour_space]}"
        measure_command(*FFMPEG, "-f", "lavfi", "-i", pattern, *options.split(), path)
    return path


def compare_with_ffmpeg(
    colour_space: str, output_name: str, ffmpeg_options: str, frame_count: int
) -> list[object]:
    clip = get_deep_footage(colour_space, frame_count)
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, output_name)
        command = *NODEFLOW, "run", "convert", "--input", clip, "--output", output, "--overwrite"
        measure_command(*command, "--frames", "0:1")  # Compiles the kernels.
        result = measure_command(*command)
        baseline = measure_command(*FFMPEG, "-i", clip, *ffmpeg_options.split(), output)
    return [
        f"{colour_space} to {output_name}",
        frame_count / result.seconds,
        frame_count / baseline.seconds,
        result.cpu_seconds / baseline.cpu_seconds,
        result.peak_megabytes,
        baseline.peak_megabytes,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=48, help="the length of the clip")
    parser.add_argument("--only", default="", help="a substring of the colour space or the output")
    arguments = parser.parse_args()
    cases = [case for case in CASES if arguments.only in " ".join(case[:2])]
    header = "case", "nodeflow, fps", "ffmpeg, fps", "CPU ratio", "nodeflow, MB", "ffmpeg, MB"
    print_table(header, [compare_with_ffmpeg(*case, arguments.frames) for case in cases])


if __name__ == "__main__":
    main()
