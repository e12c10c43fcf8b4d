from nodeflow.editor.document.document import Document
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import load


def test_saving_to_another_directory_rebases_included_graph_path(registry, tmp_path):
    (tmp_path / "included.yaml").write_text("nodeflow: 1\nnodes: {blur: {node: blur}}")
    (tmp_path / "graph.yaml").write_text("nodeflow: 1\nnodes: {inner: {node: included.yaml}}")
    saved_path = tmp_path / "copies" / "graph.yaml"
    saved_path.parent.mkdir()
    Document.open(tmp_path / "graph.yaml", Library(registry)).save(saved_path)
    assert load(saved_path).nodes["inner"].node_type == "../included.yaml"
