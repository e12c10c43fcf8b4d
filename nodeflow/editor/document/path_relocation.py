"""Rebases the file paths in a document when the document moves to another directory."""

import os
from pathlib import Path

from nodeflow.editor.document.graph_scope import walk_graphs
from nodeflow.graph.document_renaming import iterate_scopes
from nodeflow.graph.instance import GraphInstance
from nodeflow.graph.library import Library
from nodeflow.graph.model import GRAPH_FILE_SUFFIXES, Graph, Raw, parse_reference
from nodeflow.sdk.locations import is_path
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.spec import RESERVED_KEYS


def relocate_paths(root_graph: Graph, library: Library, path: Path | None) -> None:
    """Sets the file of `root_graph` to `path`, and rebases its paths to address the same files.

    If `path` is None, the paths become absolute.
    """
    old_directory = root_graph.directory
    new_directory = path.parent.absolute() if path else None
    # Collect all entries before changing any, because signature lookup uses the old paths.
    path_entries: list[tuple[dict[str, Raw], str]] = []
    for graph_stack in iterate_scopes((root_graph,)):
        graph, parameter_settings = graph_stack[-1], library.infer_signature(graph_stack).settings
        for name, declaration in graph.parameters.items():
            if _is_location(parameter_settings[name], declaration.default, old_directory):
                path_entries.append((vars(declaration), "default"))
        instance = GraphInstance(library, graph_stack)
        for name, node in graph.nodes.items():
            if node.node_type.endswith(GRAPH_FILE_SUFFIXES):
                path_entries.append((vars(node), "node_type"))
            for key, raw in node.values.items():
                is_graph_file = key.endswith(".node") and str(raw).endswith(GRAPH_FILE_SUFFIXES)
                setting = _find_setting(instance, name, key)
                if is_graph_file or _is_location(setting, raw, old_directory):
                    path_entries.append((node.values, key))
    for mapping, key in path_entries:
        mapping[key] = _rebase_path(mapping[key], old_directory, new_directory)
    for _, graph in walk_graphs(root_graph):
        graph.path = path
    library.clear_signature_cache()


def relativize_path(location: str, root_graph: Graph) -> str:
    """Makes an absolute `location` relative if it is inside the saved document's directory."""
    directory = root_graph.directory
    return str(_rebase_path(location, directory, directory)) if root_graph.path else location


def _find_setting(instance: GraphInstance, node: str, key: str) -> Setting | None:
    """Returns the setting that a possibly dotted `key` addresses, or None if it is unknown.

    Ports and reserved keys are returned as `str` settings.
    """
    if target := instance.resolve_dotted_key(node, key):
        instance, node, key = target
        if signature := instance.find_signature(node):
            is_text = key in (*signature.inputs, *RESERVED_KEYS)
            return Setting(key, str) if is_text else signature.settings.get(key)
    return None


def _is_location(setting: Setting | None, raw: Raw | None, directory: Path) -> bool:
    if not raw or parse_reference(raw):
        return False
    if setting and setting.label != "Any":
        return setting.access is not None and raw not in ("~", "none")
    # Without the plugin the type is unknown, so a value is a path only if that file exists.
    return isinstance(raw, str) and (directory / raw).is_file()


def _rebase_path(raw: Raw, old_directory: Path, new_directory: Path | None) -> Raw:
    """Rewrites a path or list of paths. URLs, devices and `~` paths are returned unchanged."""
    if isinstance(raw, list):
        return [_rebase_path(item, old_directory, new_directory) for item in raw]
    if not isinstance(raw, str) or not is_path(raw) or raw.startswith("~"):
        return raw
    if Path(raw).is_absolute():
        if not (new_directory and Path(raw).is_relative_to(new_directory)):
            return raw
        relative_path = Path(raw).relative_to(new_directory).as_posix()
    elif new_directory == old_directory:
        return raw
    else:
        absolute_path = os.path.normpath(old_directory.resolve() / raw)
        if new_directory is None or Path(absolute_path).drive != new_directory.drive:
            return absolute_path
        relative_path = Path(os.path.relpath(absolute_path, new_directory.resolve())).as_posix()
    is_unambiguous = is_path(relative_path) and not relative_path.startswith(("$", "~"))
    return relative_path if is_unambiguous else f"./{relative_path}"
