"""The hooks that a plugin may implement.

A plugin is a module that a package lists in its `nodeflow` entry points. The nodes that the module
defines are discovered without a hook.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pluggy

from nodeflow.sdk.examples import Example
from nodeflow.sdk.methods import Method
from nodeflow.sdk.migrations import Migration
from nodeflow.sdk.models import ModelFile
from nodeflow.sdk.outputs import Output
from nodeflow.sdk.views import View

type Upgrade = Callable[[dict[str, Any]], dict[str, Any]]
"""Converts a node's entry in a graph file, whose values are unparsed, to the next version."""

hookimpl = pluggy.HookimplMarker("nodeflow")
_hookspec = pluggy.HookspecMarker("nodeflow")


@_hookspec
def nodeflow_nodes() -> Iterable[object]:
    """Returns additional nodes: callables decorated with `node`, or modules that define them."""
    return ()


@_hookspec
def nodeflow_upgrades() -> Iterable[tuple[str, int, Upgrade]]:
    """Returns tuples of a node name, an older version and the upgrade from that version."""
    return ()


@_hookspec
def nodeflow_migrations() -> Iterable[Migration]:
    """Returns the renames of the plugin's nodes, graphs, ports, settings and instances."""
    return ()


@_hookspec
def nodeflow_graphs() -> Iterable[Path]:
    """Returns graph files. A file's stem is its name on the command line and as a node type."""
    return ()


@_hookspec
def nodeflow_views() -> Iterable[View]:
    """Returns the views that display the plugin's port types in the editor."""
    return ()


@_hookspec
def nodeflow_outputs() -> Iterable[Output]:
    """Returns output backends other than files. It is called only when a graph writes to one."""
    return ()


@_hookspec
def nodeflow_examples() -> Iterable[Example]:
    """Returns sample files for graph parameters, for editor templates and `nodeflow demo`."""
    return ()


@_hookspec
def nodeflow_models() -> Iterable[ModelFile]:
    """Returns the pretrained models that the plugin's nodes use, for `nodeflow models`."""
    return ()


@_hookspec
def nodeflow_methods() -> Iterable[Method]:
    """Returns additional values of `--method`, each with the node or graph that implements it."""
    return ()


@_hookspec
def nodeflow_cameras() -> Iterable[tuple[str, str]]:
    """Returns the connected cameras, as tuples of an `--input` value and a display name."""
    return ()


@_hookspec
def nodeflow_microphones() -> Iterable[tuple[str, str]]:
    """Returns the connected microphones, as tuples of an `--audio` value and a display name."""
    return ()


HOOK_NAMES = [name for name in dir() if name.startswith("nodeflow_")]
