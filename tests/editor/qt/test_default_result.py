"""The output that the viewer displays as "Result"."""

import pytest

TABLE_PLUGIN = """
from nodeflow import Destination, Image, node

@node
def measure_mean(image: Image) -> float:
    return float(image.mean())

@node
def write_table(mean: float, image: Image, *, path: Destination) -> None: ...
"""
SUBGRAPH = """
graphs:
  cut:
    inputs: {image: {}}
    nodes:
      key: {node: chroma_key, image: $image}
      soft: {node: blur, picture: $image}
    outputs: {matte: key.matte, plate: soft}
"""


def test_sink_for_other_data_does_not_replace_written_image(driver, open_graph, tmp_path):
    (tmp_path / "table.py").write_text(TABLE_PLUGIN)
    driver.workspace.load_plugin(tmp_path / "table.py")
    open_graph("""
    mean: {node: measure_mean, image: source}
    table: {node: write_table, mean: mean, image: source, path: out.csv}
    soft: {node: blur, picture: source}
    write: {node: write, picture: soft, path: out.mp4}
    """)
    assert driver.player.ref.step.name == "soft"


@pytest.mark.parametrize(
    ("selection", "expected"), [([], "subject.key"), (["soft"], "subject.soft")]
)
def test_result_in_subgraph_is_first_output_that_depends_on_selection(
    open_graph, selection, expected
):
    driver = open_graph("subject: {node: cut, image: source}", SUBGRAPH)
    driver.workspace.open_scope(("subject",))
    driver.workspace.set_selection(selection)
    assert driver.player.ref.step.name == expected
