"""The page for editing a graph: the viewer and the docked panels around it."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt.graph.actions import GraphActions
from nodeflow.editor.qt.graph.breadcrumbs import Breadcrumbs
from nodeflow.editor.qt.graph.canvas import Canvas
from nodeflow.editor.qt.graph.node_search import NodePalette
from nodeflow.editor.qt.inspector.panel import Inspector
from nodeflow.editor.qt.viewer.panel import Viewer
from nodeflow.editor.qt.widgets import create_label, create_panel, create_row, create_tool_button

DockArea = Qt.DockWidgetArea

# Dock sizes in the default layout.
_PALETTE_WIDTH, _INSPECTOR_WIDTH = 210, 330  # The dock widths, in pixels.
_CANVAS_HEIGHT_FRACTION = 0.38  # The canvas's height, as a fraction of the window's height.


class EditorPage(QMainWindow):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self._workspace = editor.workspace
        self.canvas, self.viewer = Canvas(editor), Viewer(editor)
        self.graph_actions = GraphActions(editor, self.canvas)
        self.inspector = Inspector(editor, self.graph_actions)
        self.node_palette = NodePalette(editor.workspace, self.canvas.add_node)
        self.setCentralWidget(self.viewer)
        self.setCorner(Qt.Corner.BottomRightCorner, DockArea.RightDockWidgetArea)
        breadcrumbs = Breadcrumbs(
            editor.workspace,
            create_tool_button("plus", "Add node (Tab)", self.canvas.open_node_search),
            create_tool_button("tree-structure", "Arrange (L)", self.graph_actions.arrange_nodes),
            create_tool_button("frame-corners", "Fit all (F)", lambda: self.canvas.fit_items([])),
            create_tool_button("arrows-out-simple", "Maximise (Ctrl+Space)", self.toggle_maximised),
        )
        self.docks = [
            self._add_dock("Nodes", self.node_palette, DockArea.LeftDockWidgetArea),
            self._add_dock("Graph", self.canvas, DockArea.BottomDockWidgetArea, breadcrumbs),
            self._add_dock("Inspector", self.inspector, DockArea.RightDockWidgetArea),
        ]
        self.viewer.height_change_requested.connect(self._shrink_canvas)
        self._default_state = self.saveState()
        self._state_before_maximise: QByteArray | None = None

    @property
    def dock_state(self) -> QByteArray:
        """The docks' positions and sizes with no panel maximised, for `restoreState`."""
        return self._state_before_maximise or self.saveState()

    def fit_view(self) -> None:
        """Zooms to fit the image if the viewer is hovered, otherwise the selection or the graph."""
        if self.viewer.underMouse():
            self.viewer.viewport.fit_image()
        else:
            self.canvas.fit_items(self._workspace.selection)

    def toggle_maximised(self) -> None:
        """Maximises the hovered viewer, or otherwise the canvas. The inspector stays visible."""
        palette_dock, canvas_dock, _ = self.docks
        if self._state_before_maximise:
            self.viewer.show()
            self.restoreState(self._state_before_maximise)
            self._state_before_maximise = None
        else:
            self._state_before_maximise = self.saveState()
            (canvas_dock if self.viewer.underMouse() else self.viewer).hide()
            palette_dock.hide()

    def reset_layout(self) -> None:
        palette_dock, canvas_dock, inspector_dock = self.docks
        self._state_before_maximise = None
        self.viewer.show()
        self.restoreState(self._default_state)
        widths = [_PALETTE_WIDTH, _INSPECTOR_WIDTH]
        self.resizeDocks([palette_dock, inspector_dock], widths, Qt.Orientation.Horizontal)
        canvas_height = int(self.window().height() * _CANVAS_HEIGHT_FRACTION)
        self.resizeDocks([canvas_dock], [canvas_height], Qt.Orientation.Vertical)

    def _shrink_canvas(self, pixel_count: int) -> None:
        """Transfers `pixel_count` pixels of height, possibly negative, from canvas to viewer."""
        _, canvas_dock, _ = self.docks
        height = max(canvas_dock.height() - pixel_count, 1)
        self.resizeDocks([canvas_dock], [height], Qt.Orientation.Vertical)

    def _add_dock(
        self, title: str, content: QWidget, area: DockArea, title_bar: QWidget | None = None
    ) -> QDockWidget:
        dock = QDockWidget(title, objectName=title)
        dock.setFeatures(dock.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)
        dock.setTitleBarWidget(
            title_bar or create_panel(create_row(create_label(title, "muted"), margin=8))
        )
        dock.setWidget(content)
        self.addDockWidget(area, dock)
        return dock
