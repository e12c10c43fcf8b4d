"""Describes nodes and graphs as serializable records, and formats them as a Markdown reference."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nodeflow.errors import InputError, format_suggestion
from nodeflow.graph.library import Library
from nodeflow.plugins.registry import Plugin
from nodeflow.sdk.spec import NodeSpec, Signature

type Record = dict[str, Any]
SECTIONS = "inputs", "settings", "outputs"

_INTRODUCTION = """\
# Node reference

`nodeflow nodes PLUGIN --markdown` generates this page from the nodes' signatures and docstrings,
and `nodeflow nodes NAME` prints one entry. A graph can be used as a node, so graphs are listed too.
"""


def collect_records(library: Library, name: str | None, *, with_graphs: bool) -> list[Record]:
    """Returns the records that match `name`, or all records if it is None.

    `name` is looked up as a node or graph, then as a plugin, and then as a category.
    """
    registry, records = library.registry, []
    node_names = [*registry.nodes, *registry.graphs]
    plugin_names = [plugin.name for plugin in registry.plugins]
    categories = [spec.category for spec in registry.nodes.values()]
    if name and name not in (valid_names := [*node_names, *plugin_names, *categories]):
        hint = format_suggestion(name, valid_names)
        raise InputError(f"No node, graph, plugin or group is named '{name}'.{hint}")
    category = None if name in (*node_names, *plugin_names) else name
    for plugin in registry.plugins:
        is_plugin_selected = name not in node_names and name in (None, plugin.name)
        for node_name, spec in plugin.nodes.items():
            if is_plugin_selected or node_name == name or spec.category == category:
                records.append(_create_record(spec, plugin))
        for graph_name, path in plugin.graphs.items():
            if (is_plugin_selected and with_graphs) or graph_name == name:
                signature = library.infer_signature((library.open(path),), graph_name)
                records.append(_create_record(signature, plugin))
    return sorted(records, key=lambda record: record["name"])


def group_records_by_category(records: list[Record]) -> dict[str, list[Record]]:
    return {
        category: [record for record in records if record["category"] == category]
        for category in sorted({record["category"] for record in records})
    }


def format_markdown(records: list[Record]) -> str:
    groups = group_records_by_category(records)
    lines = [_INTRODUCTION, "| Group | Nodes |", "|---|---|"]
    for category, group in groups.items():
        links = (f"[{record['name']}](#{record['name']})" for record in group)
        lines.append(f"| {category} | {', '.join(links)} |")
    for category, group in groups.items():
        lines += ["", f"## Group: {category}"]
        lines += (line for record in group for line in _format_entry(record))
    return "\n".join([*lines, ""])


def format_keywords(record: Record) -> str:
    """Returns a sentence that lists the record's search terms, or "" if it has none."""
    return f"Keywords: {', '.join(record['keywords'])}." if record["keywords"] else ""


def _create_record(signature: Signature, plugin: Plugin) -> Record:
    spec = signature if isinstance(signature, NodeSpec) else None
    return {
        "name": signature.name,
        "plugin": plugin.name,
        "package": plugin.origin,
        "version": spec.version if spec else 1,
        "category": spec.category if spec else "graphs",
        "summary": signature.summary,
        "description": signature.description,
        "keywords": list(signature.keywords),
        "preroll": spec.preroll if spec else 0,
        "inputs": [
            {"name": name, "type": port.label, "help": signature.help.get(name, "")}
            for name, port in signature.inputs.items()
        ],
        "settings": [
            {"name": name, "type": setting.label, "help": signature.help.get(name, "")}
            | ({} if setting.required else {"default": setting.serialize_value(setting.default)})
            for name, setting in signature.settings.items()
        ],
        "outputs": [
            {"name": name, "type": port.label, "help": ""}
            for name, port in signature.outputs.items()
        ],
    }


def _format_entry(record: Record) -> Iterator[str]:
    yield from ("", f"### {record['name']}", "", record["description"], "")
    if record["keywords"]:
        yield from (format_keywords(record), "")
    if record["preroll"]:
        yield from (f"This node is stateful. Pre-roll, in frames: {record['preroll']}.", "")
    yield from ("| | Name | Type | Default | Description |", "|---|---|---|---|---|")
    for section in SECTIONS:
        for row in record[section]:
            default = f"`{json.dumps(row['default'])}`" if row.get("default") is not None else ""
            default = default or ("unset" if "default" in row else "")
            cells = section.removesuffix("s"), f"`{row['name']}`", row["type"], default, row["help"]
            yield f"| {' | '.join(map(_escape_table_cell, cells))} |"


def _escape_table_cell(text: str) -> str:
    return re.sub(r"\s+", " ", text).replace("|", r"\|")
