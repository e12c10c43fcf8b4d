from nodeflow.editor.document.document import Document
from nodeflow.editor.preview.planner import plan_document
from nodeflow.editor.preview.statistics import NodeTimings
from nodeflow.engine.node_invocation import Timing
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads

GRAPH_TEXT = """
nodeflow: 1
nodes:
  reader: {node: read, path: input.mkv}
  effect: {node: blur-and-grade, image: reader.image}
  writer: {node: write, picture: effect.image, path: output.mkv}
graphs:
  blur-and-grade:
    inputs: {image: {}}
    nodes:
      blur: {node: blur, picture: $image}
      grade: {node: colour_grade, image: blur}
    outputs: {image: grade.image}
"""


def test_slow_first_call_is_labelled_and_excluded_from_later_timings():
    plan = plan_document(Document(loads(GRAPH_TEXT), Library()), {})
    timings = {"effect.blur": Timing(1, 18.0), "effect.grade": Timing(1, 0.4)}
    node_timings = NodeTimings(timings)
    assert node_timings.format_labels(plan, "") == {"effect": "18.4 s at first"}
    timings.update({"effect.blur": Timing(3, 18.04), "effect.grade": Timing(3, 0.42)})
    assert node_timings.format_labels(plan, "") == {"effect": "30 ms"}
