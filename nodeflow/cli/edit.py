"""`nodeflow edit`, which is also the default command."""

import click


@click.command("edit")
@click.argument("graph", required=False)
def open_editor(graph: str | None) -> None:
    """Open GRAPH in the editor, or show the template gallery."""
    from nodeflow.editor.display import require_display, require_qt
    from nodeflow.graph.library import Library

    require_display("'nodeflow run GRAPH' runs a graph without a display; see 'nodeflow --help'.")
    if graph:
        Library().open(graph)  # Reject an unreadable file before any window opens.
    require_qt()
    from nodeflow.editor.qt import application

    application.run_editor(graph)
