"""Searchable lists of node types: the docked palette and the popup over the canvas."""

from collections.abc import Callable, Iterable
from itertools import groupby

from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, Qt
from PySide6.QtGui import QColor, QCursor, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from nodeflow.editor.document import node_catalogue
from nodeflow.editor.document.node_catalogue import PRIMARY_CATEGORIES, CatalogueEntry
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.widgets import create_column, create_label, format_docstring, format_tooltip

NODE_MIME_TYPE = "application/x-nodeflow-node"
_SUMMARY_ROLE = Qt.ItemDataRole.UserRole  # Set on node items, and None on category headings.
_MAX_EXPANDED_ENTRIES = 40  # A longer list starts with only `PRIMARY_CATEGORIES` expanded.


class _NodeTree(QTreeWidget):
    def mimeData(self, items: Iterable[QTreeWidgetItem]) -> QMimeData:
        data = QMimeData()
        data.setText(next(iter(items)).text(0))
        data.setData(NODE_MIME_TYPE, b"")
        return data


class NodeList(QFrame):
    """A search field above the matching node types. It forwards Up, Down and Enter to the list."""

    def __init__(self, placeholder: str, on_choice: Callable[[str], object]) -> None:
        super().__init__()
        self._on_choice = on_choice
        self._entries: list[CatalogueEntry] = []
        self._expanded_by_category: dict[str, bool] = {}
        self.search_field = QLineEdit(placeholderText=placeholder)
        search_icon = theme.get_icon("magnifying-glass", theme.MUTED)
        self.search_field.addAction(search_icon, QLineEdit.ActionPosition.LeadingPosition)
        self.tree = _NodeTree(headerHidden=True, indentation=0, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.itemClicked.connect(self._toggle_category)
        self._summary_label = create_label(role="help", word_wrap=True)
        self._summary_label.setFixedHeight(3 * self._summary_label.fontMetrics().height())
        self._summary_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(create_column(self.search_field, self.tree, self._summary_label, margin=8))
        self.search_field.textChanged.connect(self._populate_tree)
        self.search_field.installEventFilter(self)
        self.tree.currentItemChanged.connect(self._show_summary)

    @property
    def node_types(self) -> list[str]:
        """The listed node types, in display order."""
        items = self.tree.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
        return [item.text(0) for item in items if item.data(0, _SUMMARY_ROLE) is not None]

    def set_entries(self, entries: list[CatalogueEntry]) -> None:
        self._entries = entries
        self._populate_tree()

    def activate_item(self, item: QTreeWidgetItem | None) -> None:
        if item and item.data(0, _SUMMARY_ROLE) is not None:
            self._on_choice(item.text(0))

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self.tree, event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activate_item(self.tree.currentItem())
        else:
            return False
        return True

    def _populate_tree(self) -> None:
        self.tree.clear()
        query = self.search_field.text().strip()
        matches = node_catalogue.search_entries(self._entries, query) if query else self._entries
        for category, entries in groupby(matches, lambda entry: entry.category):
            parent = self.tree.invisibleRootItem() if query else self._add_heading(category)
            colour = theme.get_category_colour(category).lighter(125)
            icon = theme.get_icon("square-fill", colour.name())
            for entry in entries:
                summary = format_docstring(entry.signature.summary)
                item = QTreeWidgetItem(parent, [entry.node_type])
                item.setData(0, _SUMMARY_ROLE, summary)
                item.setIcon(0, icon)
                item.setToolTip(0, format_tooltip(summary))
                if not self.tree.currentItem():
                    self.tree.setCurrentItem(item)
        if not matches:
            self._summary_label.setText("No matching nodes.")

    def _add_heading(self, category: str) -> QTreeWidgetItem:
        heading = QTreeWidgetItem(self.tree, [category.capitalize()])
        heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
        heading.setForeground(0, QColor(theme.MUTED))
        default = len(self._entries) <= _MAX_EXPANDED_ENTRIES or category in PRIMARY_CATEGORIES
        self._set_expanded(heading, self._expanded_by_category.get(heading.text(0), default))
        return heading

    def _toggle_category(self, item: QTreeWidgetItem) -> None:
        if item.childCount():
            self._expanded_by_category[item.text(0)] = not item.isExpanded()
            self._set_expanded(item, not item.isExpanded())

    @staticmethod
    def _set_expanded(heading: QTreeWidgetItem, is_expanded: bool) -> None:
        heading.setExpanded(is_expanded)
        icon_name = "caret-down" if is_expanded else "caret-right"
        heading.setIcon(0, theme.get_icon(icon_name, theme.MUTED))

    def _show_summary(self, item: QTreeWidgetItem | None) -> None:
        self._summary_label.setText(item.data(0, _SUMMARY_ROLE) or "" if item else "")


class NodePalette(NodeList):
    """Lists all node types. A double-click, or a drag to the canvas, adds a node."""

    def __init__(self, workspace: Workspace, add_node: Callable[[str], object]) -> None:
        super().__init__("Search nodes", add_node)
        self._workspace = workspace
        self._entries_key: object = None
        self.tree.setDragEnabled(True)
        self.tree.itemDoubleClicked.connect(self.activate_item)
        workspace.changed.connect(self._update_entries)

    def _update_entries(self) -> None:
        scope = self._workspace.scope
        key = scope.library, scope.path, [list(graph.graphs) for graph in scope.graph_stack]
        if key != self._entries_key:
            self._entries_key = key
            self.set_entries(node_catalogue.list_entries(scope))


class SearchPopup(NodeList):
    """A popup at the cursor, which closes on selection, on Esc or on loss of keyboard focus."""

    def __init__(
        self,
        canvas: QWidget,
        placeholder: str,
        entries: list[CatalogueEntry],
        on_choice: Callable[[str], object],
    ) -> None:
        super().__init__(placeholder, on_choice)
        self._canvas, window = canvas, canvas.window()
        self.setParent(window)
        self.setProperty("role", "popup")
        self.resize(300, min(380, window.height()))
        corner = window.mapFromGlobal(QCursor.pos()) - QPoint(30, 24)
        max_x, max_y = window.width() - self.width(), window.height() - self.height()
        self.move(max(0, min(corner.x(), max_x)), max(0, min(corner.y(), max_y)))
        self.set_entries(entries)
        self.tree.itemClicked.connect(self.activate_item)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocusProxy(self.search_field)
        self.show()
        self.search_field.setFocus()

    def activate_item(self, item: QTreeWidgetItem | None) -> None:
        if item and item.data(0, _SUMMARY_ROLE) is not None:
            self._close_popup()
            super().activate_item(item)

    def _close_popup(self) -> None:
        self._canvas.setFocus()
        self.hide()
        self.deleteLater()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()  # Overrides the window's Esc shortcut, which would leave the subgraph.
            if event.type() == QEvent.Type.KeyPress:
                self._close_popup()
            return True
        if event.type() == QEvent.Type.FocusOut:
            self.hide()
            self.deleteLater()
        return super().eventFilter(watched, event)
