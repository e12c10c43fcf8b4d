"""Commands that list the installed graphs, nodes, plugins and cameras."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from nodeflow.errors import InputError

if TYPE_CHECKING:
    from nodeflow.graph.library import Library

_MAX_LINE_WIDTH = 110  # In columns. Click wraps at the terminal's width if that is smaller.


def open_library() -> Library:
    """Returns the library, and prints plugin errors because they may explain a missing node."""
    from nodeflow.graph.library import Library

    library = Library()
    for plugin in library.registry.plugins:
        for error in plugin.errors:
            click.echo(f"Plugin {plugin.origin}: {error}", err=True)
    return library


@click.command("graphs")
def list_graphs() -> None:
    """List the installed graphs."""
    from nodeflow.graph.signature import is_template

    library = open_library()
    sections: dict[str, list[tuple[str, str]]] = {"To run": [], "To use as nodes": []}
    for name, path in sorted(library.registry.graphs.items()):
        try:
            signature = library.infer_signature((library.open(path),))
            section = "To run" if is_template(signature) else "To use as nodes"
            summary = signature.summary
        except InputError as error:
            section, summary = "Unreadable", str(error)
        sections.setdefault(section, []).append((name, summary))
    _print_sections(sections.items())


@click.command("nodes")
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list of JSON objects.")
@click.option("--markdown", is_flag=True, help="Print a Markdown reference page.")
def list_nodes(name: str | None, as_json: bool, markdown: bool) -> None:
    """List the nodes, or describe one.

    NAME is a node, a graph, a plugin or a group.
    """
    from nodeflow.cli import reference

    records = reference.collect_records(open_library(), name, with_graphs=markdown)
    if as_json:
        click.echo(json.dumps(records, indent=2, default=str))
    elif markdown:
        click.echo(reference.format_markdown(records), nl=False)
    elif [record["name"] for record in records] == [name]:
        click.echo(f"{name}, from {records[0]['package']}\n\n{records[0]['description']}".strip())
        click.echo()
        if keywords := reference.format_keywords(records[0]):
            click.echo(f"{keywords}\n")
        _print_sections(
            (section.title(), list(map(_format_row, records[0][section])))
            for section in reference.SECTIONS
        )
    else:
        sections: dict[str, list[tuple[str, str]]] = {}
        for category, group in reference.group_records_by_category(records).items():
            for record in group:
                text = f"{record['summary']} {reference.format_keywords(record)}".strip()
                sections.setdefault(category, []).append((record["name"], text))
        _print_sections(sections.items())


@click.command("plugins")
def list_plugins() -> None:
    """List the plugins and their load errors."""
    from nodeflow.plugins.registry import get_installed_registry

    registry = get_installed_registry()
    for plugin in registry.plugins:
        registry.check_lazy_hooks(plugin)
        origin = f"{plugin.origin} {plugin.version}".strip()
        nodes = _format_count(len(plugin.nodes), "node")
        graphs = _format_count(len(plugin.graphs), "graph")
        click.echo(f"{plugin.name} ({origin}): {nodes}, {graphs}")
        for error in plugin.errors:
            click.echo(f"  {error}")


@click.command("cameras")
def list_cameras() -> None:
    """List the cameras and microphones, with their names for --input and --audio."""
    from nodeflow.plugins.registry import get_installed_registry

    cameras = get_installed_registry().collect_hook_results("nodeflow_cameras")
    microphones = get_installed_registry().collect_hook_results("nodeflow_microphones")
    _print_sections([("Cameras", cameras), ("Microphones", microphones)])
    if not cameras:
        click.echo("No camera was found. Check the connection and the access permissions.")


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _format_row(entry: dict[str, Any]) -> tuple[str, str]:
    default = f"; default {json.dumps(entry['default'])}" if "default" in entry else ""
    return entry["name"], f"{entry['help']} [{entry['type']}{default}]".strip()


def _print_sections(sections: Iterable[tuple[str, list[tuple[str, str]]]]) -> None:
    formatter = click.HelpFormatter(max_width=_MAX_LINE_WIDTH)
    for title, rows in sections:
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)
