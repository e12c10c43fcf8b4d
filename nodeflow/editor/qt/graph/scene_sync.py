"""Synchronizes the canvas's graphics items with the current graph scope."""

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QResizeEvent

from nodeflow.editor.document.graph_scope import PortRef
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import Position
from nodeflow.editor.layout.edge_routing import route_wires
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.graph.items import NodeItem, NoteItem
from nodeflow.editor.qt.graph.nodegraphqt_adapter import GraphView, Wire

# The minimum interval between updates of thumbnails and timings during playback.
_STATUS_THROTTLE_MILLISECONDS = 150
# The opacity of wires that are not connected to a selected node, which highlights those that are.
_UNRELATED_WIRE_OPACITY = 0.35
_NOT_EVALUATED_TEXT = "Not evaluated: an input or a setting is missing."


class SyncedGraphView(GraphView):
    """A view that recreates only changed items, so a slider drag does not rebuild the scene."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.editor, self.workspace = editor, editor.workspace
        self.nodes: dict[str, NodeItem] = {}
        self.notes: dict[str, NoteItem] = {}
        self.wires: dict[PortRef, Wire] = {}  # Keyed by target port.
        self._scope_key: object = None
        self._routing_key: object = None
        self._status_timer = QTimer(self, singleShot=True, interval=_STATUS_THROTTLE_MILLISECONDS)
        self._status_timer.timeout.connect(self._update_node_status)
        self.workspace.changed.connect(self.sync_items)
        self.workspace.selection_changed.connect(self._sync_selection)
        for signal in (
            editor.player.thumbnail_changed,
            editor.player.frame_ready,
            editor.player.position_changed,
        ):
            signal.connect(self._schedule_status_update)

    def sync_items(self) -> None:
        scope = self.workspace.scope
        scope_key = self.workspace.document, scope.path
        is_new_scope = self._scope_key != scope_key
        self._remove_stale_items(is_new_scope)
        positions = stored_layout.get_positions(scope)
        self._sync_nodes_and_notes(positions)
        self._sync_wires()
        self._update_wire_routes(positions)
        self._sync_selection()
        self._update_node_status()
        if is_new_scope:
            self._scope_key = scope_key
            self.fit_items([])

    def fit_items(self, names: list[str]) -> None:
        """Zooms to the named items. If `names` is empty, fits all items, also after a resize."""
        items, bounds = self.nodes | self.notes, QRectF()
        for name in names or items:
            bounds |= items[name].sceneBoundingRect()
        for wire in () if names else self.wires.values():
            bounds |= wire.sceneBoundingRect()
        self.fit_rect(bounds)
        self.should_fit_on_resize = not names

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.should_fit_on_resize and not event.size().isEmpty():
            self.fit_items([])

    def _remove_stale_items(self, is_new_scope: bool) -> None:
        scope = self.workspace.scope
        models = {} if is_new_scope else scope.nodes
        notes = {} if is_new_scope else stored_layout.get_notes(scope.graph)
        stale_nodes = {name for name, item in self.nodes.items() if item.model != models.get(name)}
        stale_notes = [name for name, item in self.notes.items() if item.note != notes.get(name)]
        self.remove_items(
            self.wires.pop(target)
            for target, wire in list(self.wires.items())
            if scope.wires.get(target) != wire.source.port_ref
            or not stale_nodes.isdisjoint((target.node, wire.source.port_ref.node))
        )
        self.remove_items(self.nodes.pop(name) for name in stale_nodes)
        self.remove_items(self.notes.pop(name) for name in stale_notes)

    def _sync_nodes_and_notes(self, positions: dict[str, Position]) -> None:
        scope = self.workspace.scope
        for name, position in positions.items():
            if name not in self.nodes:
                self.nodes[name] = NodeItem(scope.nodes[name])
                self.scene().addItem(self.nodes[name])
            self.nodes[name].setPos(*position)
        for name, note in stored_layout.get_notes(scope.graph).items():
            if name not in self.notes:
                self.notes[name] = NoteItem(name, note)
                self.scene().addItem(self.notes[name])
            self.notes[name].setPos(*note.box[:2])

    def _sync_wires(self) -> None:
        scope = self.workspace.scope
        for target, source in scope.wires.items():
            source_socket = self.nodes[source.node].output_sockets[source.port]
            colour = theme.get_type_colour(scope.get_output_type(source))
            if is_colour_changed := source_socket.colour != colour:
                source_socket.colour = colour
                source_socket.update()
            if target not in self.wires:
                is_feedback = scope.nodes[target.node].inputs[target.port].mode == "previous"
                target_socket = self.nodes[target.node].input_sockets[target.port]
                self.wires[target] = Wire(source_socket, target_socket, is_feedback=is_feedback)
                self.scene().addItem(self.wires[target])
            for wire in source_socket.connected_pipes if is_colour_changed else ():
                wire.reset()
            self.wires[target].show()

    def _update_wire_routes(self, positions: dict[str, Position]) -> None:
        scope = self.workspace.scope
        if self._routing_key != (key := (positions, scope.wires, list(self.wires.values()))):
            self._routing_key, lanes = key, route_wires(scope, positions)
            for target, wire in self.wires.items():
                wire.lane = lanes.get(target)
                wire.draw_path()
            self.viewport().update()  # Draws or erases the hint that an empty canvas shows.

    def _sync_selection(self) -> None:
        selected_names = set(self.workspace.selection)
        for name, item in (self.nodes | self.notes).items():
            if item.isSelected() != (name in selected_names):
                item.setSelected(name in selected_names)
        selected_nodes = selected_names & self.nodes.keys()
        for target, wire in self.wires.items():
            is_unrelated = selected_nodes.isdisjoint((target.node, wire.source.port_ref.node))
            wire.setOpacity(_UNRELATED_WIRE_OPACITY if selected_nodes and is_unrelated else 1)

    def _schedule_status_update(self) -> None:
        if not self._status_timer.isActive():
            self._status_timer.start()

    def _update_node_status(self) -> None:
        scope, planner, player = self.workspace.scope, self.editor.planner, self.editor.player
        timings = player.node_timings.format_labels(planner.plan, scope.qualify_name(""))
        errors = self.editor.get_node_errors()
        badges = {planner.plan.refs.get(player.comparison_output): "B", player.ref: "A", None: ""}
        for name in scope.graph.nodes.keys() & self.nodes.keys():
            model = scope.nodes[name]
            refs = [planner.get_output_ref(scope, name, port) for port in model.outputs]
            if planner.get_output_ref(scope, name) or planner.is_generating_samples:
                thumbnail = player.thumbnails.get(scope.qualify_name(name), "")
            else:
                thumbnail = "" if model.is_bypassed or not refs else _NOT_EVALUATED_TEXT
            self.nodes[name].set_status(
                thumbnail,
                timings.get(name, ""),
                "\n".join(errors.get(name, ())),
                next(filter(None, map(badges.get, refs)), ""),
            )
