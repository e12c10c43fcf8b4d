"""Lists, filters and searches the node types that can be added to a graph."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.document.node_edits import find_best_port
from nodeflow.editor.document.node_replacement import match_ports
from nodeflow.graph.signature import is_template
from nodeflow.sdk.ports import PortType
from nodeflow.sdk.spec import NodeSpec, Signature

PRIMARY_CATEGORIES = "media", "effects", "image", "subgraphs"
"""The categories that are listed first, in this order."""


@dataclass(frozen=True)
class CatalogueEntry:
    """A node type, or a graph that can be used as a node."""

    node_type: str
    signature: Signature

    @property
    def category(self) -> str:
        if isinstance(self.signature, NodeSpec):
            return self.signature.category
        return "templates" if is_template(self.signature) else "subgraphs"


def list_entries(scope: GraphScope) -> list[CatalogueEntry]:
    """Lists the entries that are available in `scope`, sorted by category and node type."""
    registry = scope.library.registry
    local_types = [name for graph in scope.graph_stack for name in graph.graphs]
    available = [
        CatalogueEntry(node_type, signature)
        for node_type in dict.fromkeys((*registry.nodes, *registry.graphs, *local_types))
        if (signature := scope.find_signature(node_type))
        and (node_type not in registry.graphs or signature.outputs)
    ]
    ranks = {category: index for index, category in enumerate(PRIMARY_CATEGORIES)}
    return sorted(
        available,
        key=lambda entry: (ranks.get(entry.category, len(ranks)), entry.category, entry.node_type),
    )


def find_connectable_entries(
    scope: GraphScope, endpoint: PortRef, *, is_source: bool
) -> list[CatalogueEntry]:
    """Lists the entries that can connect to `endpoint`, which is an output if `is_source`."""
    if is_source:
        port_type = scope.get_output_type(endpoint)
    else:
        port_type = scope.nodes[endpoint.node].inputs[endpoint.port].type
    return [
        entry
        for entry in list_entries(scope)
        if _has_compatible_port(entry.signature, port_type, is_input=is_source)
    ]


def find_insertable_entries(scope: GraphScope, target: PortRef) -> list[CatalogueEntry]:
    """Lists the entries that can be inserted into the wire that ends at `target`."""
    return [
        entry for entry in list_entries(scope) if can_insert_node(scope, entry.signature, target)
    ]


def can_insert_node(scope: GraphScope, signature: Signature, target: PortRef) -> bool:
    """Whether a node with `signature` can be inserted into the wire that ends at `target`."""
    source_type = scope.get_output_type(scope.wires[target])
    target_type = scope.nodes[target.node].inputs[target.port].type
    has_input = _has_compatible_port(signature, source_type, is_input=True)
    return has_input and _has_compatible_port(signature, target_type, is_input=False)


def find_replacement_entries(scope: GraphScope, name: str) -> list[CatalogueEntry]:
    """Lists the entries of other types that are compatible with all wires of the node `name`."""
    node_type = scope.nodes[name].node_type
    candidates = (entry for entry in list_entries(scope) if entry.node_type != node_type)
    return [entry for entry in candidates if match_ports(scope, name, entry.signature)]


def search_entries(candidates: Iterable[CatalogueEntry], query: str) -> list[CatalogueEntry]:
    """Returns the entries that match every word of `query`, best match first."""
    words = re.findall(r"[^\W_]+", query.lower())
    ranked = [(rank, entry) for entry in candidates if (rank := _rank_entry(entry, words))]
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def _rank_entry(entry: CatalogueEntry, words: list[str]) -> tuple[int, ...] | None:
    """Returns the sort key of `entry` (lower is better), or None if a word does not match.

    A word matches anywhere in the name, or at the start of a word in other text. In order of
    precedence, the texts are: name, category and summary, keywords, and port and setting help.
    """
    signature, phrase = entry.signature, " ".join(words)
    name = re.sub("[-_]", " ", entry.node_type.lower())
    texts = (
        f"{name} {entry.category} {signature.summary}".lower(),
        " ".join(signature.keywords).lower(),
        " ".join(signature.help.values()).lower(),
    )
    match_counts, offset_sum = [0] * len(texts), 0
    for word in words:
        for index, text in enumerate(texts):
            if word in name or re.search(rf"\b{word}", text):
                match_counts[index] += 1
                offset_sum += text.index(word)
                break
        else:
            return None
    _, keyword_match_count, help_match_count = match_counts
    return (
        name != phrase,
        help_match_count,
        keyword_match_count,
        sum(word not in name for word in words),
        entry.category not in PRIMARY_CATEGORIES,
        not name.startswith(phrase),
        sum(not port.optional for port in signature.inputs.values()),
        offset_sum,
    )


def _has_compatible_port(signature: Signature, port_type: PortType, *, is_input: bool) -> bool:
    ports = signature.inputs if is_input else signature.outputs
    return find_best_port(ports, port_type, "", is_input=is_input) is not None
