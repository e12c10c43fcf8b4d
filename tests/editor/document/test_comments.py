from nodeflow.editor.document.document import Document
from nodeflow.graph.library import Library
from nodeflow.graph.model import Comment
from nodeflow.graph.serialization import loads

GRAPH_TEXT = """
nodeflow: 1
nodes:
  title:
    node: text
    opacity: 0.5  # Keeps the image visible.
"""
COMMENT_KEY_PATH = "nodes", "title", "opacity"


def test_unrelated_edit_keeps_comment_on_its_setting(registry):
    document = Document(loads(GRAPH_TEXT), Library(registry))
    expected = document.graph.comments[COMMENT_KEY_PATH]
    with document.edit_graph("Set the description") as graph:
        graph.description = "Adds a title."
    assert document.graph.comments == {COMMENT_KEY_PATH: expected}


def test_comment_of_deleted_setting_moves_to_its_node(registry):
    document = Document(loads(GRAPH_TEXT), Library(registry))
    comment_text = document.graph.comments[COMMENT_KEY_PATH].inline
    with document.edit_graph("Reset opacity") as graph:
        del graph.nodes["title"].values["opacity"]
    assert document.graph.comments == {("nodes", "title"): Comment(above=[comment_text])}
