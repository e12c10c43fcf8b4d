"""Generates docs/images/editor.png, and the start page's thumbnail for every built-in template."""

import os
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests"))
os.environ["QT_QPA_PLATFORM"] = "offscreen"

from nodeflow.editor.document.io_node_edits import set_graph_input  # noqa: E402
from nodeflow.editor.qt import application, theme  # noqa: E402
from nodeflow.editor.qt.viewer import painting  # noqa: E402
from nodeflow.plugins.examples import get_sample_files  # noqa: E402
from nodeflow.plugins.registry import get_installed_registry  # noqa: E402
from support.gui_driver import EditorDriver  # noqa: E402

THUMBNAIL_RECT = QRectF(0, 0, 512, 288)
# The time of the thumbnail's frame, as a fraction of the clip's duration.
THUMBNAIL_TIME_FRACTION = 0.55
# Overrides of `THUMBNAIL_TIME_FRACTION`. In later frames, the camera has panned off the title.
THUMBNAIL_TIME_FRACTIONS = {"title": 0.02}
# The output that the thumbnail shows, by template. Other templates show the graph's result.
THUMBNAIL_OUTPUTS = {"camera-path": "camera.pose"}


def save_thumbnail(driver, name):
    """Saves the viewer's image for template `name`: cropped if landscape, padded if portrait."""
    registry, player = get_installed_registry(), driver.player
    driver.workspace.open(name)
    if name == "capture":  # This template's default input is a camera.
        pan_video = get_sample_files(registry, "panorama", ["input"])["input"]
        driver.workspace.apply_graph_edit(
            "Use file", lambda scope: set_graph_input(scope, pan_video)
        )
    driver.wait_for_preview()
    player.set_output(THUMBNAIL_OUTPUTS.get(name, ""))
    time_fraction = THUMBNAIL_TIME_FRACTIONS.get(name, THUMBNAIL_TIME_FRACTION)
    player.seek(int(time_fraction * (player.timeline.length if player.timeline else 0)))
    driver.wait_for_preview()
    drawing = driver.viewer.viewport.content
    image = painting.convert_to_qimage(drawing.image)
    modes, is_portrait = Qt.AspectRatioMode, image.height() > image.width()
    mode = modes.KeepAspectRatio if is_portrait else modes.KeepAspectRatioByExpanding
    size = QSizeF(image.size()).scaled(THUMBNAIL_RECT.size(), mode)
    rect = QRectF(THUMBNAIL_RECT.topLeft(), size)
    rect.moveCenter(THUMBNAIL_RECT.center())
    image = image.scaled(size.toSize(), mode=Qt.TransformationMode.SmoothTransformation)
    thumbnail = QImage(THUMBNAIL_RECT.size().toSize(), QImage.Format.Format_RGB32)
    thumbnail.fill(theme.BACKGROUND)
    with QPainter(thumbnail) as painter:
        painting.draw_image(painter, image, rect)
        painting.draw_lines(painter, drawing.lines, rect, drawing.image.shape[1], pen_width=4)
    output_directory = registry.graphs[name].parent / "pictures"
    output_directory.mkdir(exist_ok=True)
    thumbnail.save(str(output_directory / f"{name}.jpg"), quality=78)


def save_screenshot(driver):
    player = driver.player
    driver.workspace.open("replace-background")
    driver.wait_for_preview()
    player.set_pacing("Unthrottled")
    # Playback warms up the nodes, so that their timings are those of a typical frame.
    player.set_playing(True)
    driver.wait_until(lambda: player.frame >= 70)
    player.set_playing(False)
    player.seek(82)
    player.set_comparison("take.image")
    driver.viewer.viewport.wipe_fraction = 0.78
    driver.workspace.set_selection(["backdrop"])
    driver.wait_for_preview()
    player.thumbnails.clear()
    driver.wait_until(lambda: len(player.thumbnails) == len(driver.graph.nodes))
    driver.canvas.sync_items()
    driver.window.status_bar.message_label.clear()
    driver.window.grab().save(str(ROOT / "docs" / "images" / "editor.png"), quality=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=home, XDG_STATE_HOME=home)
        application.create_application()
        driver = EditorDriver(get_installed_registry(), size=(1440, 900), timeout=300)
        built_in_templates = [
            name
            for name in driver.window.start_page.template_cards
            if ROOT in get_installed_registry().graphs[name].parents
        ]
        for name in sys.argv[1:] or [*built_in_templates, "editor"]:
            if name == "editor":
                save_screenshot(driver)
            else:
                save_thumbnail(driver, name)
        driver.close_editor()
