"""Converts mouse, keyboard and drop events on the canvas to document edits."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QMarginsF, QMimeData, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QCursor,
    QDropEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit, QToolTip

from nodeflow.editor.document import io_node_edits, node_catalogue, node_edits
from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import (
    HEADER_HEIGHT,
    NODE_SPACING,
    NODE_WIDTH,
    shift_nodes_for_insertion,
)
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.graph.items import NodeItem
from nodeflow.editor.qt.graph.node_search import NODE_MIME_TYPE, SearchPopup
from nodeflow.editor.qt.graph.nodegraphqt_adapter import (
    FIT_MARGINS,
    CanvasItem,
    Socket,
    Wire,
    WireDrop,
)
from nodeflow.editor.qt.graph.scene_sync import SyncedGraphView
from nodeflow.editor.qt.widgets import format_tooltip

type ScenePosition = tuple[float, float]

_EMPTY_HINT = "Drop a video here or press Ctrl+I to import one. Press Tab to add a node."


class Canvas(SyncedGraphView):
    """The interactive graph view. Every gesture produces at most one undoable edit."""

    context_menu_requested = Signal(object)  # The argument is a position in screen coordinates.
    view_requested = Signal()
    graph_dropped = Signal(str)

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        # The target port of the wire into which the dragged node will be inserted on release.
        self._insertion_target: PortRef | None = None

    @property
    def selected_wires(self) -> list[PortRef]:
        """The target ports of the selected wires."""
        return [target for target, wire in self.wires.items() if wire.isSelected()]

    def find_insertion_position(self) -> ScenePosition:
        """Returns the top-left corner for a new item, shifted right to avoid existing nodes.

        The item goes at the cursor if that is over the canvas, otherwise to the right of the
        selection, otherwise at the centre of the viewport.
        """
        cursor, view_rect = self.viewport().mapFromGlobal(QCursor.pos()), self.viewport().rect()
        is_hovered, selected_names = view_rect.contains(cursor), self.workspace.selected_nodes
        position = self.mapToScene(cursor if is_hovered else view_rect.center())
        position -= QPointF(NODE_WIDTH / 2, 20)
        if selected_names and not is_hovered:
            position = self.nodes[selected_names[-1]].pos() + QPointF(NODE_WIDTH + NODE_SPACING, 0)
        wire_margins = QMarginsF(NODE_SPACING - 1, 0, NODE_SPACING - 1, 0)
        obstacles = [item.sceneBoundingRect() + wire_margins for item in self.nodes.values()]
        for obstacle in sorted(obstacles, key=QRectF.left):
            if obstacle.intersects(QRectF(position, QSizeF(NODE_WIDTH, NODE_WIDTH))):
                position.setX(obstacle.right() + 1)
        return position.x(), position.y()

    def open_node_search(self) -> None:
        """Opens the search popup. If one wire is selected, lists only nodes insertable into it."""
        scope = self.workspace.scope
        add_node = partial(self.add_node, position=self.find_insertion_position())
        targets = [] if self.workspace.selection else self.selected_wires
        if len(targets) == 1:
            entries = node_catalogue.find_insertable_entries(scope, targets[0])
            SearchPopup(self, "Insert node", entries, partial(add_node, wire_target=targets[0]))
        else:
            SearchPopup(self, "Add node", node_catalogue.list_entries(scope), add_node)

    def add_node(
        self,
        node_type: str,
        position: ScenePosition | None = None,
        wire_target: PortRef | None = None,
        socket: Socket | None = None,
    ) -> None:
        """Adds a node and selects it.

        The node is inserted into the wire that ends at `wire_target`, or connected to `socket`.
        If both are None and exactly one node is selected, it is connected downstream of that node.
        """
        selected_names = self.workspace.selected_nodes

        def add_and_connect_node(scope: GraphScope) -> str:
            name = node_edits.add_node(scope, node_type, position or self.find_insertion_position())
            if wire_target:
                _insert_node(scope.recreate_scope(), name, wire_target)
            elif socket:
                node_edits.attach_node(
                    scope.recreate_scope(), name, socket.port_ref, is_source=socket.is_source
                )
            elif len(selected_names) == 1:
                node_edits.auto_connect_inputs(scope.recreate_scope(), name, selected_names[0])
            return name

        if name := self.workspace.edit_structure(f"Add {node_type}", add_and_connect_node):
            self.workspace.set_selection([name])
            self.ensure_node_visible(name)

    def ensure_node_visible(self, name: str) -> None:
        visible_rect = self.mapToScene(self.viewport().rect()).boundingRect()
        if not visible_rect.contains(node_rect := self.nodes[name].sceneBoundingRect()):
            self.fit_rect((visible_rect - FIT_MARGINS) | node_rect)

    def validate_connection(self, start: Socket, end: Socket) -> str | None:
        error = self._get_connection_error(start, end)
        QToolTip.showText(QCursor.pos(), format_tooltip(error or ""), self)
        return error

    def _get_connection_error(self, start: Socket, end: Socket) -> str | None:
        if start.is_source == end.is_source:
            return "A wire must connect an output port (right side) to an input port (left side)."
        return self.workspace.scope.get_connection_error(*_get_source_and_target(start, end))

    def handle_wire_drop(self, drop: WireDrop) -> None:
        start, detached_target, item = drop.start, drop.detached_target, drop.item
        self.sync_items()  # Shows the detached wire again, which the drag has hidden.
        if drop.is_click or (isinstance(item, Socket) and item.port_ref == detached_target):
            self.workspace.set_selection([])
            self.scene().clearSelection()
            if detached_target:
                self.wires[detached_target].setSelected(True)
        elif isinstance(item, Socket) and (error := self._get_connection_error(start, item)):
            self.workspace.error_posted.emit(error)
        elif isinstance(item, Socket | NodeItem):
            self.workspace.edit_structure("Connect", _connect_dropped_wire, drop)
        elif detached_target:
            self.workspace.edit_structure(
                "Disconnect", node_edits.disconnect_inputs, [detached_target]
            )
        else:
            self._open_compatible_node_search(start, drop.position)

    def _open_compatible_node_search(self, socket: Socket, position: QPointF) -> None:
        scope, is_source = self.workspace.scope, socket.is_source
        entries = node_catalogue.find_connectable_entries(
            scope, socket.port_ref, is_source=is_source
        )
        corner = position.x() - (0 if is_source else NODE_WIDTH), position.y() - HEADER_HEIGHT - 10
        title = f"Nodes that {'accept' if is_source else 'output'} '{socket.port_ref.port}'"
        SearchPopup(self, title, entries, partial(self.add_node, position=corner, socket=socket))

    def handle_mouse_release(self, cut_targets: list[PortRef]) -> None:
        workspace, insertion_target = self.workspace, self._insertion_target
        self._set_insertion_target(None)
        stored_positions = stored_layout.get_positions(workspace.scope)
        moved_nodes = {
            name: position
            for name, item in self.nodes.items()
            if (position := (round(item.x()), round(item.y()))) != stored_positions[name]
        }
        changed_notes = {
            name: replace(item.note, box=item.geometry)
            for name, item in self.notes.items()
            if item.geometry != item.note.box and (moved_nodes or item.isSelected())
        }
        items = self.nodes | self.notes
        workspace.set_selection(name for name, item in items.items() if item.isSelected())

        def apply_move(scope: GraphScope) -> None:
            stored_layout.store_positions(scope.graph, moved_nodes)
            for name, note in changed_notes.items():
                stored_layout.store_note(scope.graph, name, note)
            if insertion_target:
                _insert_node(scope, next(iter(moved_nodes)), insertion_target)

        if cut_targets:
            workspace.edit_structure("Cut wires", node_edits.disconnect_inputs, cut_targets)
        elif (moved_nodes or changed_notes) and workspace.scope.key_path is not None:
            workspace.edit_structure("Insert" if insertion_target else "Move", apply_move)
            self.sync_items()  # Reverts the move if the insertion is rejected.

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Ctrl+Shift+click views a node. Repeated clicks cycle through its outputs."""
        modifier, item = Qt.KeyboardModifier, self._get_event_item(event)
        is_view_click = event.modifiers() == modifier.ControlModifier | modifier.ShiftModifier
        if is_view_click and isinstance(item, NodeItem):
            self.workspace.set_selection([item.id])
            self.view_requested.emit()
        else:
            super().mousePressEvent(event)

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        if not (self.nodes or self.notes):
            painter.resetTransform()
            painter.setPen(QColor(theme.MUTED))
            painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, _EMPTY_HINT)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        item = self.scene().mouseGrabberItem()
        if isinstance(item, NodeItem) and item.model.signature and not self.is_dragging_wire:
            self._set_insertion_target(self._find_insertion_target(item))

    def _find_insertion_target(self, item: NodeItem) -> PortRef | None:
        """Returns the target of a compatible wire under a single, unconnected dragged node."""
        signature, scope = item.model.signature, self.workspace.scope
        sockets = [*item.output_sockets.values(), *item.input_sockets.values()]
        is_connected = any(socket.connected_pipes for socket in sockets)
        if not signature or is_connected or len(self.selected_nodes()) != 1:
            return None
        for target, wire in self.wires.items():
            if item.collidesWithItem(wire) and node_catalogue.can_insert_node(
                scope, signature, target
            ):
                return target
        return None

    def _set_insertion_target(self, target: PortRef | None) -> None:
        if self._insertion_target in self.wires:
            self.wires[self._insertion_target].reset()
        self._insertion_target = target
        if target:
            self.wires[target].highlight()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Enters a subgraph, views any other node or output, or on empty canvas opens a search."""
        item, scope = self._get_event_item(event), self.workspace.scope
        if event.button() != Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)
        elif isinstance(item, NodeItem) and item.model.is_graph:
            self.workspace.open_scope((*scope.path, item.id))
        elif isinstance(item, NodeItem) or (isinstance(item, Socket) and item.is_source):
            port = item.port_ref if isinstance(item, Socket) else PortRef(item.id, "")
            self.editor.player.set_output(self.editor.planner.get_output_name(scope, *port) or "")
        elif not isinstance(item, CanvasItem | Socket):
            self.open_node_search()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        item = self.get_item_at(self.mapToScene(event.pos()))
        if isinstance(item, CanvasItem | Wire) and not item.isSelected():
            self.scene().clearSelection()
            self.workspace.set_selection([item.id] if isinstance(item, CanvasItem) else [])
            item.setSelected(True)
        self.context_menu_requested.emit(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Tab:
            self.open_node_search()
        else:
            super().keyPressEvent(event)

    def enterEvent(self, _: object) -> None:
        """Moves the keyboard focus to the canvas on hover, unless a text field has it."""
        if not isinstance(QApplication.focusWidget(), QLineEdit | QPlainTextEdit):
            self.setFocus()

    def dragEnterEvent(self, event: Any) -> None:
        data = event.mimeData()
        event.setAccepted(data.hasFormat(NODE_MIME_TYPE) or bool(get_local_files(data)))

    dragMoveEvent = dragEnterEvent

    def dropEvent(self, event: QDropEvent) -> None:
        item, data, workspace = self._get_event_item(event), event.mimeData(), self.workspace
        corner = self.mapToScene(event.position().toPoint())
        corner -= QPointF(NODE_WIDTH / 2, HEADER_HEIGHT / 2)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if data.hasFormat(NODE_MIME_TYPE):
            wire_target = item.target.port_ref if isinstance(item, Wire) else None
            workspace.set_selection([])
            self.add_node(data.text(), (corner.x(), corner.y()), wire_target)
        for index, path in enumerate(get_local_files(data)):
            if io_node_edits.is_graph_file(path):
                self.graph_dropped.emit(path)
            elif isinstance(item, NodeItem) and index == 0:
                set_location = partial(
                    io_node_edits.set_node_input_file, node=item.id, location=path
                )
                workspace.apply_graph_edit("Use file", set_location)
            elif "input" in self.editor.planner.sample_inputs:
                workspace.apply_graph_edit(
                    "Use file", partial(io_node_edits.set_graph_input, location=path)
                )
            else:
                position = corner.x(), corner.y() + index * 4 * NODE_SPACING
                add_reader = io_node_edits.add_reader
                if name := workspace.edit_structure("Add reader", add_reader, path, position):
                    workspace.set_selection([name])

    def _get_event_item(self, event: Any) -> Any:
        return self.get_item_at(self.mapToScene(event.position().toPoint()))


def get_local_files(data: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in data.urls() if url.isLocalFile()]


def _get_source_and_target(start: Socket, end: Socket) -> tuple[PortRef, PortRef]:
    return (start.port_ref, end.port_ref) if start.is_source else (end.port_ref, start.port_ref)


def _connect_dropped_wire(scope: GraphScope, drop: WireDrop) -> None:
    node_edits.disconnect_inputs(scope, [drop.detached_target] if drop.detached_target else [])
    if isinstance(drop.item, Socket):
        node_edits.connect_ports(scope, *_get_source_and_target(drop.start, drop.item))
    else:
        node_edits.attach_node(
            scope, drop.item.id, drop.start.port_ref, is_source=drop.start.is_source
        )


def _insert_node(scope: GraphScope, name: str, target: PortRef) -> None:
    """Inserts node `name` into the wire that ends at `target`, and shifts later nodes right."""
    node_edits.insert_node(scope, name, target)
    scope = scope.recreate_scope()
    positions = shift_nodes_for_insertion(scope, stored_layout.get_positions(scope), name)
    stored_layout.store_positions(scope.graph, positions)
