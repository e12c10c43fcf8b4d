"""Commands that inspect a graph without running it."""

import click

from nodeflow.cli.list_commands import open_library
from nodeflow.errors import escape_control_characters


@click.command("check")
@click.argument("graph")
def check_graph(graph: str) -> None:
    """Validate a graph without running it."""
    from nodeflow.engine.plan import validate_graph

    library = open_library()
    validate_graph(document := library.open(graph), library)
    for name in document.find_unused_parameters():
        location = document.get_source_location("parameters", name)
        click.echo(
            escape_control_characters(f"{location}: no node uses the parameter '{name}'."), err=True
        )
    click.echo(f"{graph} is valid.")


@click.command("show")
@click.argument("graph")
def show_graph(graph: str) -> None:
    """Print a graph's YAML, for example to copy and edit it."""
    from nodeflow.graph.library import Library
    from nodeflow.graph.serialization import dumps

    click.echo(dumps(Library().open(graph)), nl=False)
