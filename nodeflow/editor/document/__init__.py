"""The open graph document and the operations that edit it.

`Workspace` holds the open `Document`, the selection and the current `GraphScope`, which is the root
graph or one of its subgraphs. In a scope, a node is a `NodeModel`, a port is a `PortRef` and a
setting is a `SettingBinding`.

The edit functions mutate a scope's graph in place. `Workspace.edit` applies them to a working copy
and records the result as one undo entry.
"""
