"""Edits that assign dropped files to readers, and add the writer that a render requires."""

import mimetypes
from pathlib import Path

from nodeflow.data.image import Picture
from nodeflow.editor.document import node_edits
from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.document.path_relocation import relativize_path
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import NODE_SPACING, NODE_WIDTH
from nodeflow.errors import InputError
from nodeflow.sdk.locations import NUMBER, Access
from nodeflow.sdk.ports import PortType

READER_NODE_TYPE, WRITER_NODE_TYPE = "read", "write"


def is_graph_file(location: str) -> bool:
    return location.lower().endswith((".yaml", ".yml"))


def guess_media_type(location: str) -> str:
    """Returns the extension's top-level MIME type, such as `video`, or "" if it is unknown."""
    return (mimetypes.guess_type(location)[0] or "").partition("/")[0]


def set_graph_input(scope: GraphScope, location: str) -> bool:
    """Sets the root graph's `input` parameter to `location`, and returns whether it exists.

    A still image is assigned to the `image` parameter instead, if the graph declares one.
    """
    root_graph = scope.root.graph
    is_sequence = NUMBER.search(Path(location).name) and not Path(location).is_file()
    is_image = guess_media_type(location) == "image" and not is_sequence
    name = "image" if is_image and "image" in root_graph.parameters else "input"
    if name in root_graph.parameters:
        root_graph.parameters[name].default = relativize_path(location, root_graph)
    return name in root_graph.parameters


def set_node_input_file(scope: GraphScope, node: str, location: str) -> None:
    """Assigns `location` to the first setting of `node` that has read access."""
    signature = scope.nodes[node].signature
    settings = signature.settings.values() if signature else ()
    file_setting = next((setting for setting in settings if setting.access is Access.READ), None)
    if file_setting is None:
        raise InputError(
            f"Node '{node}' has no input file setting. "
            "Drop the file on an empty area of the canvas to add a reader."
        )
    SettingBinding(scope, node, file_setting).set_value(
        relativize_path(location, scope.root.graph), 0
    )


def add_reader(
    scope: GraphScope, location: str, position: tuple[float, float] | None = None
) -> str:
    """Adds a reader and returns its name. `position` defaults to the left of all other nodes."""
    left, top = min(stored_layout.get_positions(scope).values(), default=(0, 0))
    position = position or (left - NODE_WIDTH - NODE_SPACING, top)
    preferred_name = "clip" if "take" in scope.graph.nodes else "take"
    name = node_edits.add_node(scope, READER_NODE_TYPE, position, preferred_name)
    set_node_input_file(scope.recreate_scope(), name, location)
    return name


def add_writer(scope: GraphScope, output: str) -> str | None:
    """Adds a writer to the root graph for `output`, or for the last image or matte as a fallback.

    Returns the writer's name, or None if the graph has a sink already or has no image or matte.
    """
    root = scope.root
    if any(model.signature and not model.outputs for model in root.nodes.values()):
        return None
    image_outputs = [
        PortRef(node, port)
        for node in root.list_nodes_terminal_first()
        for port in root.nodes[node].outputs
        if PortType.from_hint(Picture).accepts(root.get_output_type(PortRef(node, port)))
    ]
    if source := min(image_outputs, key=lambda ref: ref.wire_text != output, default=None):
        positions = stored_layout.get_positions(root)
        stored_layout.store_positions(root.graph, positions)
        left = max(x for x, _ in positions.values()) + NODE_WIDTH + NODE_SPACING
        name = node_edits.add_node(root, WRITER_NODE_TYPE, (left, positions[source.node][1]))
        node_edits.attach_node(root.recreate_scope(), name, source, is_source=True)
        return name
    return None
