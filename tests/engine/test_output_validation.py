"""An invalid result is attributed to the node that produced it, not to its consumer."""

from pathlib import Path

import pytest

GRAPH = """\
nodeflow: 1
nodes:
  source: {node: read, path: dot.ppm}
  effect: {node: apply_effect, image: source}
  write: {node: write, picture: effect, path: out.mkv}
"""
PLUGIN_HEADER = """\
from typing import NamedTuple
import numpy as np
from nodeflow import *
class Pair(NamedTuple):
    image: Image
    pose: Pose
@node
"""


@pytest.fixture
def node_runner(cli):
    """A function that runs a graph with a node defined by `source`, its signature and body."""

    def run_node(source):
        Path("dot.ppm").write_bytes(b"P6 1 1 255 abc")
        Path("graph.yaml").write_text(GRAPH)
        Path("apply_effect.py").write_text(f"{PLUGIN_HEADER}def apply_effect{source}")
        return cli("--plugin apply_effect.py run graph.yaml")

    return run_node


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("(image: Image) -> Image: return image * 0.5", "float64 of shape (1, 1, 3) for 'image'"),
        ("(image: Image) -> Image: return image[..., 0]", "Image: uint8, height x width x 3 or 4"),
        ("(image: Image) -> Matte: return image[..., 0] > 0", "bool of shape (1, 1)"),
        ("(image: Picture) -> Picture: return image[..., :2]", "of shape (1, 1, 2)"),
        ("(image: Image) -> Image: image.copy()", "returns None"),
        ("(image: Image) -> Pair: return image", "expected a Pair"),
        ("(image: Image) -> Pair: return Pair(image, 3)", "an int for 'pose'"),
        ("(image: Clip[Image]) -> Image: return image[0] / 2", "float64"),
        ("(image: Clip[Image]) -> Clip[Image]: return list(image)", "a list"),
        ("(image: Clip[Image]) -> Clip[Image]: return Clip.of([image[0] / 2])", "float64"),
        ("(image: Image) -> Image: image[:] = 0", "copy first"),
    ],
)
def test_invalid_result_is_attributed_to_producing_node(node_runner, source, expected_message):
    result = node_runner(source)
    last_line = result.err.splitlines()[-1]
    assert (result.code, expected_message in last_line, "(node 'effect'" in last_line) == (
        1,
        True,
        True,
    )
    assert not Path("out.mkv").exists()


def test_bare_ndarray_annotation_error_includes_hint(node_runner):
    result = node_runner("(image: np.ndarray) -> np.ndarray: return image")
    assert (result.code, "write Image, Matte or Field" in result.err) == (2, True)
