"""The main window's menu entries and their keyboard shortcuts."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.qt.editor_page import EditorPage
from nodeflow.editor.qt.files.actions import FileActions
from nodeflow.editor.qt.graph.actions import GraphActions
from nodeflow.editor.qt.graph.canvas import Canvas
from nodeflow.editor.qt.viewer.panel import Viewer
from nodeflow.editor.qt.widgets import add_action
from nodeflow.sdk.views import Drawing

MOUSE_HELP = """\
Canvas
    Tab or double-click: add a node
    Drag from a port to empty canvas: add a compatible node
    Drag an unconnected node onto a wire: insert the node
    Alt+Shift+drag: cut wires
    Double-click: enter a subgraph, or view a node or an output
    Ctrl+Shift+click: view a node
    Wheel: zoom
    Middle-drag or Alt+drag: pan

Viewer
    Wheel: zoom
    Drag: pan
    Drag the A | B handle: move the wipe

Keyboard shortcuts are listed in the menus."""
SELECTION_ACTION_NAMES = "Cut", "Copy", "Paste", "Duplicate", "Delete"

type MenuEntry = tuple[str, str, Callable[[], object]] | None
"""An action's text, space-separated shortcuts and callback, or None for a separator."""


def populate_menu(menu: QMenu, entries: list[MenuEntry]) -> dict[str, QAction]:
    """Appends `entries` to `menu` and returns the new actions, keyed by text."""
    actions = {}
    for entry in entries:
        if entry is None:
            menu.addSeparator()
            continue
        text, shortcuts, callback = entry
        action = actions[text] = add_action(menu, text, callback)
        action.setShortcuts([QKeySequence(shortcut) for shortcut in shortcuts.split()])
    return actions


def get_open_entries(
    actions: FileActions,
    show_start_page: Callable[[], object],
    browse_footage: Callable[[], object],
) -> list[MenuEntry]:
    return [
        ("Templates", "Ctrl+T", show_start_page),
        ("New", "Ctrl+N", actions.create_graph),
        ("Open…", "Ctrl+O", actions.browse_graph),
        ("Import video…", "Ctrl+I", browse_footage),
        ("Load plugin file…", "", actions.browse_plugin),
    ]


def get_save_entries(
    actions: FileActions, page: EditorPage, open_render_dialog: Callable[[], object]
) -> list[MenuEntry]:
    def save_viewer_image() -> None:
        if isinstance(content := page.viewer.viewport.content, Drawing):
            actions.save_image(content.image)

    return [
        None,
        ("Save", "Ctrl+S", actions.save_graph),
        ("Save as…", "Ctrl+Shift+S", actions.save_graph_as),
        None,
        ("Render…", "Ctrl+R F12", open_render_dialog),
        ("Save viewer image…", "", save_viewer_image),
    ]


def get_view_entries(page: EditorPage) -> list[MenuEntry]:
    return [
        ("Fit", "F", page.fit_view),
        ("Actual size", "Ctrl+1", partial(page.viewer.viewport.set_zoom, 1)),
        None,
        ("Curve editor", "K", page.viewer.toggle_curve_editor),
        ("Maximise viewer or graph", "Ctrl+Space", page.toggle_maximised),
        ("Reset layout", "", page.reset_layout),
        None,
    ]


def get_edit_entries(actions: GraphActions, workspace: Workspace) -> list[MenuEntry]:
    return [
        ("Undo", "Ctrl+Z", lambda: workspace.document.undo()),
        ("Redo", "Ctrl+Shift+Z Ctrl+Y", lambda: workspace.document.redo()),
        None,
        ("Cut", "Ctrl+X", actions.cut_selection),
        ("Copy", "Ctrl+C", actions.copy_selection),
        ("Paste", "Ctrl+V", actions.paste_clipboard),
        ("Duplicate", "Ctrl+D Shift+D", actions.duplicate_selection),
        ("Delete", "Del Backspace X", actions.delete_selection),
        None,
        ("Select all", "Ctrl+A", actions.select_all),
        ("Cancel or go back", "Esc", actions.handle_escape),
    ]


def get_node_entries(actions: GraphActions, canvas: Canvas) -> list[MenuEntry]:
    return [
        ("Add node…", "Shift+A", canvas.open_node_search),
        ("Add note", "N", actions.add_note),
        ("Add backdrop", "Shift+B", actions.add_backdrop),
        None,
        ("View", "V 1", actions.view_selection),
        ("Compare with", "C 2", actions.compare_selection),
        None,
        ("Bypass", "D M", actions.toggle_bypass),
        ("Replace…", "R", actions.replace_node),
        ("Rename", "F2", actions.rename_requested.emit),
        None,
        ("Group", "Ctrl+G", actions.group_selection),
        ("Ungroup", "Ctrl+Shift+G", actions.ungroup_selection),
        ("Enter subgraph", "Ctrl+Down", actions.enter_subgraph),
        ("Leave subgraph", "Ctrl+Up", actions.leave_subgraph),
        None,
        ("Arrange", "L", actions.arrange_nodes),
    ]


def get_play_entries(viewer: Viewer) -> list[MenuEntry]:
    return [
        ("Play or pause", "Space", viewer.toggle_playback),
        ("Mute", "Ctrl+M", viewer.toggle_mute),
        ("Previous frame", "Left", partial(viewer.step_frames, -1)),
        ("Next frame", "Right", partial(viewer.step_frames, 1)),
        ("Back 10 frames", "Shift+Left", partial(viewer.step_frames, -10)),
        ("Forward 10 frames", "Shift+Right", partial(viewer.step_frames, 10)),
        ("Previous keyframe", "Ctrl+Left", partial(viewer.timeline.seek_keyframe, -1)),
        ("Next keyframe", "Ctrl+Right", partial(viewer.timeline.seek_keyframe, 1)),
        None,
        ("Go to in point", "Home", viewer.seek_in_point),
        ("Go to out point", "End", viewer.seek_out_point),
        ("Set or clear in point", "I", viewer.toggle_in_point),
        ("Set or clear out point", "O", viewer.toggle_out_point),
    ]
