"""The declarations that a plugin returns from its `nodeflow_migrations` hook.

A declaration has no version: it applies wherever a graph uses a name that no longer exists.
Successive renames form a chain, in any order. In every declaration, `node_type` is the name of one
of the plugin's nodes or installed graphs.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeRename:
    """The node or installed graph `old_name` is now named `new_name`."""

    old_name: str
    new_name: str


@dataclass(frozen=True)
class InputRename:
    """The input port `old_name` of `node_type` is now named `new_name`."""

    node_type: str
    old_name: str
    new_name: str


@dataclass(frozen=True)
class OutputRename:
    """The output port `old_name` of `node_type` is now named `new_name`."""

    node_type: str
    old_name: str
    new_name: str


@dataclass(frozen=True)
class SettingRename:
    """The setting or graph parameter `old_name` of `node_type` is now named `new_name`."""

    node_type: str
    old_name: str
    new_name: str


@dataclass(frozen=True)
class InstanceRename:
    """The node `old_name` inside the installed graph `node_type` is now named `new_name`."""

    node_type: str
    old_name: str
    new_name: str


@dataclass(frozen=True)
class OutputAddition:
    """`node_type` has the new output port `name`, which a replacement node does not need to have.

    If a replacement has no such output, the optional inputs that it would feed stay unconnected.
    """

    node_type: str
    name: str


type Migration = (
    NodeRename | InputRename | OutputRename | SettingRename | InstanceRename | OutputAddition
)
