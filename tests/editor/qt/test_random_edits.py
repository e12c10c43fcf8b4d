"""Tests that the canvas, the document and the saved file stay consistent under random edits."""

import os
import random
from collections import Counter

import pytest

from nodeflow.editor.document import node_edits, node_replacement, subgraph_edits
from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.document.setting_binding import SettingBinding, get_setting_bindings
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.qt.graph.items import NodeItem, NoteItem
from nodeflow.editor.qt.graph.nodegraphqt_adapter import Wire
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import dumps, load
from nodeflow.sdk.settings import Range

NODE_TYPES = "blur text composite invert_matte chroma_key either diffuse read write".split()  # noqa: SIM905
EDGE_CASE_STRINGS = "no", "$input", "a: b # c", "two\nlines", " 010 ", "", "é'\"", "{keyframes}"
ACTION_COUNT = 70


class RandomEditor:
    """Every public method performs one user action with random arguments."""

    def __init__(self, driver, seed):
        self._driver, self._workspace, self._random = driver, driver.workspace, random.Random(seed)

    def _choose_item(self, items):
        return self._random.choice(list(items) or [None])

    def _select_items(self, max_count=1):
        """Selects random nodes and notes. Returns the first selected node's name, or None."""
        names = [*self._workspace.scope.graph.nodes, *self._driver.canvas.notes]
        count = min(len(names), self._random.randint(1, max_count))
        self._workspace.set_selection(self._random.sample(names, count))
        return next(iter(self._workspace.selected_nodes), None)

    def _select_and_press_keys(self, *keys, max_count=1):
        self._select_items(max_count)
        self._driver.canvas.setFocus()
        self._driver.press_keys(*keys)

    def _list_ports(self, section):
        models = self._workspace.scope.nodes.values()
        return [PortRef(model.name, port) for model in models for port in getattr(model, section)]

    def _list_subgraph_nodes(self):
        return [name for name, model in self._workspace.scope.nodes.items() if model.is_graph]

    def _edit_random_setting(self, edit):
        node = self._select_items()
        bindings = get_setting_bindings(self._workspace.scope, node) if node else ()
        if binding := self._choose_item(bindings):
            self._workspace.edit_setting("Edit setting", binding, edit)

    def add_node(self):
        self._select_items()
        position = self._random.randint(-500, 500), self._random.randint(-300, 300)
        node_type = self._choose_item(NODE_TYPES)
        wire_target = self._choose_item([None, *self._driver.canvas.wires][:2])
        self._driver.canvas.add_node(node_type, position, wire_target)

    def connect_ports(self):
        source = self._choose_item(self._list_ports("outputs"))
        target = self._choose_item(self._list_ports("inputs"))
        if source and target:
            self._workspace.edit_structure("Connect", node_edits.connect_ports, source, target)

    def disconnect_wire(self):
        if target := self._choose_item(self._workspace.scope.wires):
            self._workspace.edit_structure("Disconnect", node_edits.disconnect_inputs, [target])

    def move_node(self):
        driver = self._driver
        if node := self._select_items():
            driver.canvas.fit_items([node])
            position = driver.canvas.nodes[node].pos()
            driver.drag_mouse(
                driver.get_node_position(node),
                driver.get_canvas_position(position.x() + 90, position.y() + 70),
            )

    def set_value(self):
        def apply_value(binding):
            setting, frame_index = binding.setting, self._random.randrange(3)
            limits = setting.get_annotation(Range)
            if limits or setting.base is str:
                candidates = [limits.low, limits.high] if limits else EDGE_CASE_STRINGS
                value = self._choose_item(candidates)
                value = value or ("a.mp4" if setting.access else value)
                binding.set_value(binding.serialize_value(value), frame_index)

        self._edit_random_setting(apply_value)

    def toggle_keyframe(self):
        def apply_keyframe(binding):
            if not binding.setting.access:
                binding.toggle_keyframe(self._random.randrange(3))

        self._edit_random_setting(apply_keyframe)

    def toggle_exposed(self):
        self._edit_random_setting(
            lambda binding: (
                binding.inline_parameter() if binding.parameter else binding.expose_as_parameter()
            )
        )

    def reset_setting(self):
        self._edit_random_setting(SettingBinding.reset_value)

    def rename_node(self):
        if node := self._select_items():
            new_name = self._choose_item(["a", "no", "é", "blur"])
            self._workspace.edit_structure("Rename", node_edits.rename_node, node, new_name)

    def rename_port(self):
        section = self._choose_item(["inputs", "outputs", "parameters"])
        if old_name := self._choose_item(getattr(self._workspace.scope.graph, section)):
            new_name = self._choose_item([None, "port", "on"])
            self._workspace.edit_structure(
                "Rename port", subgraph_edits.rename_port, section, old_name, new_name
            )

    def replace_node(self):
        if node := self._select_items():
            node_type = self._choose_item(NODE_TYPES)
            self._workspace.apply_graph_edit(
                "Replace", lambda scope: node_replacement.replace_node(scope, node, node_type)
            )

    def delete_items(self):
        self._select_and_press_keys("Del", max_count=2)

    def toggle_bypass(self):
        self._select_and_press_keys("M", max_count=2)

    def paste_items(self):
        copy_key = self._choose_item(["Ctrl+C", "Ctrl+X"])
        navigation_key = self._choose_item(["Ctrl+Up", "F"])
        self._select_and_press_keys(copy_key, navigation_key, "Ctrl+V", max_count=3)

    def edit_layout(self):
        self._select_and_press_keys(self._choose_item(["N", "Shift+B", "L"]))

    def group_nodes(self):
        self._select_and_press_keys("Ctrl+G", max_count=3)

    def ungroup_node(self):
        self._workspace.set_selection(self._list_subgraph_nodes()[:1])
        self._driver.press_keys("Ctrl+Shift+G")

    def change_scope(self):
        subgraph = self._choose_item(self._list_subgraph_nodes())
        path = self._workspace.scope.path
        self._workspace.open_scope((*path, subgraph) if subgraph else path[:-1])

    def undo_edits(self):
        self._select_and_press_keys(*["Ctrl+Z"] * self._random.randint(1, 3))

    def redo_edit(self):
        self._select_and_press_keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Y")


def count_scene_items(driver):
    """Counts the visible items in the Qt scene, independently of the canvas's dictionaries."""
    counts = Counter()
    for item in filter(lambda item: item.isVisible(), driver.canvas.scene().items()):
        if isinstance(item, NodeItem):
            counts[item.id, item.model.node_type, item.model.is_bypassed, (item.x(), item.y())] += 1
        elif isinstance(item, Wire):
            counts[item.target.port_ref, item.source.port_ref] += 1
        elif isinstance(item, NoteItem):
            counts[item.id, item.note, item.geometry[:2]] += 1
    return counts


def count_expected_items(scope):
    positions = stored_layout.get_positions(scope)
    nodes = [
        (model.name, model.node_type, model.is_bypassed, positions[model.name])
        for model in scope.nodes.values()
    ]
    notes = [
        (name, note, note.box[:2]) for name, note in stored_layout.get_notes(scope.graph).items()
    ]
    return Counter([*nodes, *scope.wires.items(), *notes])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 5))))
def test_random_edits_keep_canvas_document_and_file_consistent(
    open_graph, registry, tmp_path, seed
):
    driver = open_graph("""
        # A comment above a node.
        effect: {node: diffuse, image: source.image}
        unknown: {node: third_party_node, image: effect.image, amount: 010} # Not installed.
        title: {node: text, image: effect.image}
        """)
    document, path = driver.workspace.document, tmp_path / "graph.yaml"
    random_editor = RandomEditor(driver, seed)
    snapshots, undo_depth = {0: driver.graph_yaml}, 0  # Keyed by the size of the undo stack.
    actions = [name for name in vars(RandomEditor) if not name.startswith("_")]
    actions += ["add_node", "connect_ports", "change_scope"]  # Doubles their probability.
    for action in random.Random(seed).choices(actions, k=ACTION_COUNT):
        getattr(random_editor, action)()
        if action not in ("undo_edits", "redo_edit") and not document.redo_stack:
            snapshots = {depth: text for depth, text in snapshots.items() if depth <= undo_depth}
        undo_depth = len(document.undo_stack)
        assert snapshots.setdefault(undo_depth, driver.graph_yaml) == driver.graph_yaml, action
        document.save(path)
        saved_graph = load(path)
        assert saved_graph == document.graph, action
        assert dumps(saved_graph) == driver.graph_yaml
        scope = GraphScope(saved_graph, Library(registry)).get_inner_scope(
            *driver.workspace.scope.path
        )
        assert count_scene_items(driver) == count_expected_items(scope), action
        errors = [diagnostic.message for diagnostic in driver.editor.planner.plan.diagnostics]
        assert not [text for text in errors if "is named" in text or "has no input" in text], action
    final_yaml = driver.graph_yaml
    driver.press_keys(*["Ctrl+Z"] * undo_depth)
    assert driver.graph_yaml == snapshots[0]
    driver.press_keys(*["Ctrl+Y"] * undo_depth)
    assert driver.graph_yaml == final_yaml
