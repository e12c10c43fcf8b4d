"""The viewer panel: the output selectors, the viewport, the timeline and the transport controls."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QSizePolicy, QToolButton, QWidget

from nodeflow.editor.document.graph_scope import NEW_PORT
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.preview.messages import Pacing
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.curves.panel import CurveEditor
from nodeflow.editor.qt.viewer.timeline import TimelineStrip
from nodeflow.editor.qt.viewer.tool_options import ToolOptionsBar
from nodeflow.editor.qt.viewer.viewport import Viewport
from nodeflow.editor.qt.widgets import (
    FlatComboBox,
    LayoutItem,
    add_action,
    create_column,
    create_label,
    create_menu_button,
    create_row,
    create_tool_button,
)
from nodeflow.editor.views import find_matching_views

_PACING_TOOLTIP = "Playback mode: drop frames to keep real time, show every frame, or run uncapped"


class Viewer(QWidget):
    # The height change, in pixels, that preserves the viewport's size.
    height_change_requested = Signal(int)

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._player = editor, (player := editor.player)
        self.viewport, self.timeline = Viewport(editor), TimelineStrip(editor)
        header = self._create_header()
        self.tool_options = ToolOptionsBar(editor, self.viewport)
        self.curve_editor = CurveEditor(editor)
        transport = self._create_transport_controls()
        panels = self.tool_options, self.viewport, self.curve_editor, self.timeline
        layout = create_column(header, *panels, transport, spacing=0)
        self.setLayout(layout)
        self.curve_editor.hide()
        layout.setStretchFactor(self.viewport, 1)
        self.viewport.readout_changed.connect(self.readout_label.setText)
        self.viewport.zoom_changed.connect(
            lambda: self._zoom_button.setText(f"{self.viewport.zoom:.0%}")
        )
        self._was_playing = False
        player.position_changed.connect(self._update_selectors)
        player.position_changed.connect(self._update_transport_controls)
        player.frame_ready.connect(self._update_transport_controls)

    def _create_header(self) -> LayoutItem:
        player = self._player
        self._output_selector = _create_selector("Displayed output (V)", player.set_output, 14)
        self.view_selector = _create_selector("Display mode", player.set_view, 12)
        self._comparison_selector = _create_selector(
            "Comparison output for the wipe (C)", player.set_comparison, 12
        )
        self._zoom_button = QToolButton(toolTip="Toggle fit or actual size", minimumWidth=52)
        self._zoom_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._zoom_button.clicked.connect(self._toggle_zoom)
        self.draw_button = create_menu_button(
            "pencil-simple", "Edit a setting in the viewer", self._populate_tool_menu
        )
        self.draw_button.setText("Draw")
        self.draw_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        return create_row(
            create_label(" A", "muted"),
            self._output_selector,
            self.view_selector,
            create_label(" B", "muted"),
            self._comparison_selector,
            None,
            self.draw_button,
            self._zoom_button,
            margin=6,
        )

    def _create_transport_controls(self) -> LayoutItem:
        player = self._player
        self._play_button = create_tool_button(
            "play-fill", "Play or pause (Space)", self.toggle_playback
        )
        self._play_button.setIcon(theme.get_icon("play-fill"))
        self.mute_button = create_tool_button("speaker-high", "Mute (Ctrl+M)", self.toggle_mute)
        self.curves_button = create_tool_button(
            "chart-line", "Show or hide the curve editor (K)", self.toggle_curve_editor
        )
        self._frame_edit = QLineEdit(maximumWidth=60, alignment=Qt.AlignmentFlag.AlignRight)
        self._frame_edit.returnPressed.connect(self._seek_entered_frame)
        self._length_label = create_label(role="muted")
        self.pacing_selector = _create_selector(_PACING_TOOLTIP, player.set_pacing, 8)
        pacing_names = {name: name for name in get_args(Pacing.__value__)}
        _populate_selector(self.pacing_selector, pacing_names, player.pacing)
        self.stats_label = create_label(role="muted")
        self.stats_label.setMinimumWidth(1)  # Prevents the text from widening the panel.
        self.readout_label = create_label(role="muted")
        self.readout_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.readout_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        step_back, step_forward = partial(self.step_frames, -1), partial(self.step_frames, 1)
        row = create_row(
            create_tool_button("skip-back-fill", "Go to in point (Home)", self.seek_in_point),
            create_tool_button("caret-left-fill", "Previous frame (Left)", step_back),
            self._play_button,
            create_tool_button("caret-right-fill", "Next frame (Right)", step_forward),
            create_tool_button("skip-forward-fill", "Go to out point (End)", self.seek_out_point),
            self._frame_edit,
            self._length_label,
            create_tool_button(
                "arrow-line-left", "Set or clear in point (I)", self.toggle_in_point
            ),
            create_tool_button(
                "arrow-line-right", "Set or clear out point (O)", self.toggle_out_point
            ),
            self.pacing_selector,
            self.mute_button,
            self.curves_button,
            self.stats_label,
            self.readout_label,
            spacing=4,
        )
        row.setContentsMargins(8, 0, 12, 6)
        row.setStretchFactor(self.readout_label, 1)
        return row

    def toggle_playback(self) -> None:
        self._player.set_playing(not self._player.is_playing)

    def toggle_mute(self) -> None:
        self._player.set_muted(is_muted := not self._player.is_muted)
        icon = ("speaker-slash", theme.ACCENT) if is_muted else ("speaker-high", theme.MUTED)
        self.mute_button.setIcon(theme.get_icon(*icon))

    def toggle_curve_editor(self) -> None:
        self.curve_editor.setVisible(is_visible := self.curve_editor.isHidden())
        height = self.curve_editor.sizeHint().height()
        self.height_change_requested.emit(height if is_visible else -height)
        colour = theme.ACCENT if is_visible else theme.MUTED
        self.curves_button.setIcon(theme.get_icon("chart-line", colour))

    def step_frames(self, offset: int) -> None:
        self._player.set_playing(False)
        self._player.seek(self._player.frame + offset)

    def seek_in_point(self) -> None:
        self._player.seek(self._player.frame_range[0])

    def seek_out_point(self) -> None:
        frame_count = self._player.timeline and self._player.timeline.length
        self._player.seek((self._player.frame_range[1] or frame_count or 1) - 1)

    def toggle_in_point(self) -> None:
        frame_index, (start, stop) = self._player.frame, self._player.frame_range
        self._player.set_range(0 if frame_index == start else frame_index, stop)

    def toggle_out_point(self) -> None:
        new_stop, (start, stop) = self._player.frame + 1, self._player.frame_range
        self._player.set_range(
            start if start < new_stop else 0, None if new_stop == stop else new_stop
        )

    def _seek_entered_frame(self) -> None:
        if self._frame_edit.text().strip().isdecimal():
            self._player.seek(int(self._frame_edit.text()))
        self._frame_edit.clearFocus()
        self._update_transport_controls()

    def _toggle_zoom(self) -> None:
        if abs(self.viewport.zoom - 1) < 1e-6:
            self.viewport.fit_image()
        else:
            self.viewport.set_zoom(1)

    def _update_transport_controls(self) -> None:
        player, timeline = self._player, self._player.timeline
        if not self._frame_edit.hasFocus():
            self._frame_edit.setText(str(player.frame))
        self._length_label.setText(f"of {timeline.length} " if timeline and timeline.length else "")
        self.stats_label.setText(str(player.playback_stats) if player.is_playing else "")
        if self._was_playing != player.is_playing:
            self._was_playing = player.is_playing
            icon_name = "pause-fill" if player.is_playing else "play-fill"
            self._play_button.setIcon(theme.get_icon(icon_name))

    def _update_selectors(self) -> None:
        player, scope = self._player, self._editor.workspace.scope
        outputs = {
            scope.qualify_name(f"{name}.{port}"): f"{name}.{port}"
            for name in scope.graph.nodes
            for port in scope.nodes[name].outputs
            if port != NEW_PORT
        }
        _populate_selector(self._output_selector, {"": "Result"} | outputs, player.output)
        _populate_selector(
            self._comparison_selector, {"": "No wipe"} | outputs, player.comparison_output
        )
        views = find_matching_views(ref, player.views) if (ref := player.ref) else []
        view_names = {view.name: view.name for view in views}
        current_view = (
            player.view_name if player.view_name in view_names else next(iter(view_names), "")
        )
        _populate_selector(self.view_selector, view_names, current_view)

    def _populate_tool_menu(self, menu: QMenu) -> None:
        tool_controller = self._editor.tool_controller
        for binding in tool_controller.find_drawable_settings():
            text = f"{' / '.join((*binding.scope.path, binding.node))}: {binding.key}"
            add_action(menu, text, partial(tool_controller.activate_tool, binding))
        if menu.isEmpty():
            menu.addAction("No drawable settings in this graph").setEnabled(False)


def _create_selector(
    tooltip: str, on_select: Callable[[Any], object], min_character_count: int
) -> QComboBox:
    selector = FlatComboBox(toolTip=tooltip, focusPolicy=Qt.FocusPolicy.NoFocus, maxVisibleItems=30)
    selector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    selector.setMinimumContentsLength(min_character_count)
    selector.activated.connect(lambda _: on_select(selector.currentData()))
    return selector


def _populate_selector(selector: QComboBox, labels: dict[str, str], current_key: str) -> None:
    """Lists `labels` and selects `current_key`.

    A missing `current_key`, such as an output in another graph scope, is appended to the list.
    """
    labels = labels if current_key in labels else labels | {current_key: current_key}
    with QSignalBlocker(selector):
        if selector.property("item_keys") != (item_keys := "\n".join(labels)):
            selector.setProperty("item_keys", item_keys)
            selector.clear()
            for key, text in labels.items():
                selector.addItem(text, key)
            selector.view().setMinimumWidth(selector.view().sizeHintForColumn(0) + 24)
        selector.setCurrentIndex(list(labels).index(current_key))
