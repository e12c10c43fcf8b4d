"""`LazyRange` ports and flagged frames, through the command line and the Python API."""

import numpy as np
import platformdirs
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.media import save

PLUGIN = """
from nodeflow import Clip, Image, LazyRange, Time, flag_frame, node

@node
def read_intensity(image: Image) -> int:
    return int(image[0, 0, 0])

@node
def sum_intensities(intensities: Clip[int]) -> int:
    return sum(intensities)

@node
def sum_block(image: Image, total: LazyRange[int], time: Time) -> int:
    start = time.index // 4 * 4
    return total(range(start, start + 4)) if time.can_look_ahead else total(None)

@node(preroll=3)
class FlagDark:
    def __call__(self, image: Image, time: Time, *, below: int = 0) -> Image:
        if image[0, 0, 0] < below:
            flag_frame(time.index, "It is too dark. Add light.")
        return image
"""
GRAPH = """
nodeflow: 1
parameters: {input: {}, output: {}, below: {default: 0}}
nodes:
  source: {node: read, path: $input}
  intensity: {node: read_intensity, image: source}
  total: {node: sum_intensities, intensities: intensity}
  block: {node: sum_block, image: source, total: total}
  flag: {node: flag_dark, image: source, below: $below}
  write: {node: write, picture: flag, path: $output}
"""
RUN_COMMAND = "run graph.yaml --plugin plugin.py"


@pytest.fixture(autouse=True)
def input_files(cli, tmp_path):
    """Frame n of `dark` has the intensity n."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "graph.yaml").write_text(GRAPH)
    nodeflow.load_plugin("plugin.py")
    for name, offset in ("dark", 0), ("bright", 100):
        frames = [np.full((16, 16, 3), offset + index, np.uint8) for index in range(12)]
        save(tmp_path / name / "%02d.png", Clip.of(frames))


def test_lazy_range_computes_value_per_requested_range():
    for _ in "cold", "from the disk cache":
        totals = list(nodeflow.iterate("graph.yaml", "block", input="dark"))
        assert totals == [6] * 4 + [22] * 4 + [38] * 4


def test_live_playback_disables_look_ahead():
    assert next(nodeflow.iterate("graph.yaml", "block", input="dark", live=True)) == 66


@pytest.mark.parametrize("options", ["", "--chunk 5"])
@pytest.mark.parametrize(("below", "expected_code"), [(3, 0), (7, 3)])
def test_exit_code_depends_on_flagged_fraction(cli, below, expected_code, options):
    result = cli(f"{RUN_COMMAND} --input dark --output out.mkv --below {below} {options}")
    assert result.code == expected_code
    assert result.err.count(f"{below} frames are unreliable (0-{below - 1}). It is too dark.") == 1


def test_preroll_frames_are_not_reported_as_unreliable():
    report = nodeflow.run("graph.yaml", input="dark", output="null", below=7, frames=range(6, 12))
    assert report.is_reliable
    assert report.unreliable_frames.ranges == {"It is too dark. Add light.": [range(6, 7)]}


def test_batch_summary_counts_unreliable_files(cli, tmp_path):
    result = cli(f"{RUN_COMMAND} --input dark bright --output '{{stem}}.mkv' --below 50")
    assert result.code == 3
    assert "2 of 2 files are done. The result of 1 of them is unreliable." in result.err
    assert (tmp_path / "dark.mkv").exists()


@pytest.mark.parametrize("options", ["", "--chunk 5"])
@pytest.mark.parametrize(("below", "expected_code"), [(3, 0), (7, 3)])
def test_resume_of_complete_output_repeats_exit_code_and_warning(
    cli, below, expected_code, options
):
    command = f"{RUN_COMMAND} --input dark --output out.mkv --below {below} --resume {options}"
    assert cli(command).code == expected_code
    result = cli(command)
    assert result.code == expected_code
    assert result.err.splitlines() == [
        "The output is already complete.",
        f"{below} frames are unreliable (0-{below - 1}). It is too dark. Add light.",
    ]


def test_resumed_batch_counts_skipped_unreliable_files(cli):
    options = "--output '{stem}.mkv' --below 50"
    assert cli(f"{RUN_COMMAND} --input dark bright {options}").code == 3
    result = cli(f"{RUN_COMMAND} --input dark bright {options} --resume")
    assert result.code == 3
    assert result.err.splitlines() == [
        "dark: done before this run, but unreliable",
        "2 of 2 files are done, 2 of them before this run. The result of 1 of them is unreliable.",
    ]


@pytest.mark.parametrize(("content", "expected_code"), [("", 0), ('{"is_rel', 2)])
def test_resume_accepts_empty_marker_and_ignores_corrupt_marker(cli, content, expected_code):
    command = f"{RUN_COMMAND} --input dark --output out.mkv --resume"
    assert cli(command).code == 0
    (marker,) = (platformdirs.user_cache_path("nodeflow") / "receipts").iterdir()
    marker.write_text(content)
    assert cli(command).code == expected_code
