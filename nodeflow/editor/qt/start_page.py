"""The start page: templates, recent files and recoverable autosaves."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from nodeflow.editor.qt import theme
from nodeflow.editor.qt.files.actions import FileActions, get_recent_files
from nodeflow.editor.qt.files.autosave import AutosaveRecord, find_recoverable_autosaves
from nodeflow.editor.qt.viewer.painting import fit_rect
from nodeflow.editor.qt.widgets import (
    LayoutItem,
    ScrollingPanel,
    create_button,
    create_column,
    create_label,
    create_row,
    create_tool_button,
    format_tooltip,
)
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.graph.signature import is_template
from nodeflow.plugins.examples import collect_demos
from nodeflow.plugins.registry import Registry

# Layout dimensions, in pixels.
_MIN_CARD_WIDTH = 230
_CARD_SPACING = 16
_SIDEBAR_WIDTH = 230
_MARGIN = 32


class TemplateCard(QPushButton):
    """A button that opens a template. Its thumbnail is `pictures/NAME.jpg` next to `graph_path`."""

    def __init__(self, name: str, summary: str, graph_path: Path) -> None:
        super().__init__(accessibleName=name, toolTip=format_tooltip(summary))
        self.setProperty("role", "card")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._thumbnail = QImage(str(graph_path.parent / "pictures" / f"{name}.jpg"))
        title_label = create_label(name.replace("-", " ").capitalize(), "strong")
        summary_label = create_label(summary, "help", word_wrap=True)
        summary_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._text_layout = create_column(title_label, summary_label, spacing=3)
        self._text_layout.setStretchFactor(summary_label, 1)
        self.setLayout(self._text_layout)

    def set_width(self, width: int) -> None:
        """Resizes the card to hold a 16:9 thumbnail above five lines of text."""
        thumbnail_height = width * 9 // 16
        self._text_layout.setContentsMargins(12, thumbnail_height + 10, 12, 6)
        self.setFixedSize(width, thumbnail_height + 5 * self.fontMetrics().height() + 6)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        rect, clip_path = QRectF(1, 1, self.width() - 2, self.width() * 9 // 16), QPainterPath()
        clip_path.addRoundedRect(rect.adjusted(0, 0, 0, 20), 7, 7)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setClipPath(clip_path)
            painter.fillRect(rect, QColor(theme.BACKGROUND))
            if self._thumbnail.isNull():
                icon = theme.get_icon("tree-structure", theme.FAINT)
                icon.paint(painter, rect.adjusted(0, 44, 0, -44).toRect())
            else:
                source_rect = fit_rect(rect.size(), QRectF(self._thumbnail.rect()))
                painter.drawImage(rect, self._thumbnail, source_rect)


class StartPage(QWidget):
    """A sidebar and a grid of templates. They scroll separately, so the sidebar stays visible."""

    def __init__(self, registry: Registry, file_actions: FileActions) -> None:
        super().__init__()
        self._sidebar, self.template_panel = ScrollingPanel(), ScrollingPanel()
        self._sidebar.setFixedWidth(_SIDEBAR_WIDTH + 2 * _MARGIN)
        self.setLayout(create_row(self._sidebar, self.template_panel, spacing=0))
        self._registry, self._file_actions = registry, file_actions
        self.template_cards: dict[str, TemplateCard] = {}
        self._grid = QGridLayout()

    def rebuild_content(self, on_back: Callable[[], object] | None) -> None:
        """Recreates the widgets. `on_back` returns to the open graph; None means there is none."""
        self.template_cards, self._grid = self._create_template_cards(), QGridLayout()
        self._grid.setSpacing(_CARD_SPACING)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self._sidebar.set_content(
            create_column(*self._create_sidebar_items(on_back), None, margin=_MARGIN, spacing=8)
        )
        hint = "Templates open with demo footage. Drop a video on the window to replace it."
        heading = create_column(
            create_label("Start from a template", "title"),
            create_label(hint, "muted", word_wrap=True),
        )
        layout = create_column(heading, self._grid, None, spacing=_CARD_SPACING)
        layout.setContentsMargins(0, _MARGIN, _MARGIN, _MARGIN)
        self.template_panel.set_content(layout)
        self._reflow_cards()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._reflow_cards()

    def _reflow_cards(self) -> None:
        scroll_bar_width = self.template_panel.verticalScrollBar().sizeHint().width()
        grid_width = self.width() - _SIDEBAR_WIDTH - 3 * _MARGIN - scroll_bar_width
        column_count = max(1, (grid_width + _CARD_SPACING) // (_MIN_CARD_WIDTH + _CARD_SPACING))
        card_width = (grid_width + _CARD_SPACING) // column_count - _CARD_SPACING
        for index, card in enumerate(self.template_cards.values()):
            card.set_width(max(_MIN_CARD_WIDTH, card_width))
            self._grid.addWidget(card, *divmod(index, column_count))

    def _create_template_cards(self) -> dict[str, TemplateCard]:
        """Creates a card for every installed template, demos first."""
        library, cards = Library(self._registry), {}
        for name, path in self._registry.graphs.items():
            with suppress(InputError):  # `nodeflow check` reports invalid graphs.
                signature = library.infer_signature((library.open(path),))
                if is_template(signature):
                    cards[name] = TemplateCard(name, signature.summary, path)
                    cards[name].clicked.connect(partial(self._open_template, name))
        demo_ranks = {name: index for index, name in enumerate(collect_demos(self._registry))}
        names = sorted(cards, key=lambda name: (demo_ranks.get(name, len(demo_ranks)), name))
        return {name: cards[name] for name in names}

    def _open_template(self, name: str, _: bool = False) -> None:
        self._file_actions.open_graph(name)

    def _create_sidebar_items(self, on_back: Callable[[], object] | None) -> list[LayoutItem]:
        actions = self._file_actions
        items: list[LayoutItem] = [
            create_label("nodeflow", "banner"),
            create_label("A node-graph video editor\n", "muted"),
            create_button("Back to graph", on_back, "primary") if on_back else create_column(),
            create_button("Import video…", partial(actions.browse_footage, is_on_start_page=True)),
            create_button("New empty graph", actions.create_graph),
            create_button("Open graph…", actions.browse_graph),
        ]
        if records := list(find_recoverable_autosaves()):
            items.append(create_label("\nUnsaved work", "strong"))
        for record in records:
            recover = partial(actions.recover_autosave, record)
            discard = partial(self._discard_autosave, record, on_back)
            items.append(
                create_row(
                    create_button(f"Recover {record.title}", recover, "primary"),
                    create_tool_button("trash", "Discard", discard),
                )
            )
        if recent_paths := get_recent_files():
            items.append(create_label("\nRecent", "strong"))
        for path in recent_paths:
            link = create_button(path.name, partial(actions.open_graph, path), "link")
            link.setIcon(theme.get_icon("file-text", theme.MUTED))
            link.setToolTip(format_tooltip(str(path)))
            items.append(link)
        for plugin in self._registry.plugins:
            for message in plugin.errors:
                items.append(create_label(f"{plugin.name}: {message}", "error", word_wrap=True))
        return items

    def _discard_autosave(
        self, record: AutosaveRecord, on_back: Callable[[], object] | None
    ) -> None:
        record.delete_file()
        self.rebuild_content(on_back)
