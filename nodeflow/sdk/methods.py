"""The declaration with which a plugin adds a value to `--method`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """A value of a node's `method` setting that replaces the node with one from a plugin.

    Attributes:
        name: The value of `--method`.
        node: The name of the plugin's node or graph. It receives those inputs of the replaced node
            that it declares.
        replaces: The type of the node to replace. The default is the one in `find-subject`.
    """

    name: str
    node: str
    replaces: str = "apply_method"
