"""The navigation bar above the canvas."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.qt.widgets import (
    LayoutItem,
    create_button,
    create_label,
    create_panel,
    create_row,
)

_INSTALLED_HINT = "   Installed subgraph: structural edits copy it into this file"


class Breadcrumbs(QWidget):
    """Shows the path to the current subgraph, with a link to every ancestor."""

    def __init__(self, workspace: Workspace, *tool_buttons: LayoutItem) -> None:
        super().__init__()
        self._workspace = workspace
        self._links, self._displayed_state = QWidget(), object()
        self._row = create_row(self._links, None, *tool_buttons, margin=3, spacing=2)
        self.setLayout(self._row)
        workspace.changed.connect(self._rebuild_links)

    def _rebuild_links(self) -> None:
        scope, title = self._workspace.scope, self._workspace.document.title
        if self._displayed_state == (state := (title, scope.path, scope.key_path)):
            return
        items: list[LayoutItem] = []
        for depth, name in enumerate((title, *scope.path)):
            on_click: Callable[[], None] = partial(self._workspace.open_scope, scope.path[:depth])
            items += [create_label("/", "muted"), link := create_button(name, on_click, "link")]
            link.setEnabled(depth < len(scope.path))
        if scope.key_path is None:
            items.append(create_label(_INSTALLED_HINT, "help"))
        links = create_panel(create_row(*items[1:], spacing=0))
        self._row.replaceWidget(self._links, links)
        self._links.deleteLater()
        self._links, self._displayed_state = links, state
