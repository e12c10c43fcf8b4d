"""Benchmarks the `panorama` graph on photos (against OpenCV's Stitcher), a pan and input clips.

Usage: panorama.py [PHOTO_DIRECTORY]. The default is a synthetic 360-degree set of photos.
"""

import sys
import tempfile
from pathlib import Path

from bench import CACHE_DIRECTORY, NODEFLOW, get_footage, measure_command, print_table

RENDER_PHOTOS_SCRIPT = """
import sys
from nodeflow_nodes import demo, media
media.save(sys.argv[1], demo.demo_sweep(width=1200, height=900, frames=18, degrees=340).image)
"""
OPENCV_STITCHER_SCRIPT = """
import sys, pathlib, cv2
photos = [cv2.imread(str(path)) for path in sorted(pathlib.Path(sys.argv[1]).iterdir())]
status, mosaic = cv2.Stitcher.create().stitch(photos)
assert status == cv2.Stitcher_OK
cv2.imwrite(sys.argv[2], mosaic)
"""


def get_synthetic_photos():
    """Returns the directory of the synthetic photos, which are rendered on first use."""
    directory = CACHE_DIRECTORY / "photos"
    if not directory.exists():
        # Render in a subprocess, because later child processes inherit this one's peak memory.
        measure_command(sys.executable, "-c", RENDER_PHOTOS_SCRIPT, directory / "%02d.jpg")
    return directory


def measure_nodeflow(input_path, output_name="output.pano"):
    """Measures the whole command, with compiled kernels and an empty result cache."""
    with tempfile.TemporaryDirectory() as directory:
        options = "--input", input_path, "--output", Path(directory, output_name)
        return measure_command(*NODEFLOW, "run", "panorama", *options, XDG_CACHE_HOME=directory)


def measure_opencv_stitcher(photo_directory):
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "output.jpg")
        return measure_command(
            sys.executable, "-c", OPENCV_STITCHER_SCRIPT, photo_directory, output_path
        )


def main():
    photo_directory = Path(sys.argv[1]) if sys.argv[1:] else get_synthetic_photos()
    short_clip, long_clip = (
        get_footage("take", "480p", frame_count) for frame_count in (120, 1200)
    )
    measure_nodeflow(short_clip)  # Warm-up, which compiles the kernels.
    photo_cost = measure_nodeflow(photo_directory, "output.jpg")
    opencv_cost = measure_opencv_stitcher(photo_directory)
    pan_cost = measure_nodeflow(get_footage("sweep", "1080p", 90))
    short_cost, long_cost = measure_nodeflow(short_clip), measure_nodeflow(long_clip)
    time_ratio = photo_cost.seconds / opencv_cost.seconds
    memory_ratio = long_cost.peak_megabytes / short_cost.peak_megabytes
    rows = [
        ("photos, OpenCV's Stitcher", opencv_cost, ""),
        ("photos", photo_cost, f"{time_ratio:.2f} of the Stitcher's time (limit 0.5)"),
        ("1080p pan of 3 s", pan_cost, f"{pan_cost.seconds / 5:.2f} of the limit of 5 s"),
        ("480p clip, 120 frames", short_cost, f"{120 / short_cost.seconds:.0f} fps"),
        ("480p clip, 1200 frames", long_cost, f"{memory_ratio:.2f} times the memory (limit 1.2)"),
    ]
    header = "Input", "Seconds", "CPU seconds", "Peak MB", "Result"
    print_table(header, [(name, *cost[:3], result) for name, cost, result in rows])


if __name__ == "__main__":
    main()
