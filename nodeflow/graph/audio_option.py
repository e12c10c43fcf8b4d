"""The `--audio` option, which sets `audio` on the nodes that read a graph's `input` parameter."""

from nodeflow.errors import InputError
from nodeflow.graph.flat_graph import Arguments
from nodeflow.graph.model import Graph, parse_reference

AUDIO_OPTION = "audio"
AUDIO_HELP = "The audio of a live run: microphone:N, microphone:NAME or none (default: source)."


def bind_audio_option(graph: Graph, arguments: Arguments) -> Arguments:
    """Replaces the `audio` argument with overrides, unless `graph` declares such a parameter."""
    if AUDIO_OPTION not in arguments or AUDIO_OPTION in graph.parameters:
        return arguments
    overrides = {
        f"{name}.{AUDIO_OPTION}": arguments[AUDIO_OPTION]
        for name, node in graph.nodes.items()
        if parse_reference(node.values.get("path")) == "input"
    }
    if not overrides:
        raise InputError(
            "--audio requires a node whose 'path' is $input, but this graph has none. "
            "Use --set NODE.audio=VALUE."
        )
    return overrides | {key: value for key, value in arguments.items() if key != AUDIO_OPTION}
