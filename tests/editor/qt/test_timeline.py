from nodeflow.editor.qt.viewer.timeline import TimelineStrip

PLUGIN_SOURCE = """
from typing import NamedTuple
import nodeflow as nf

class ScoredFrame(NamedTuple):
    image: nf.Image
    confidence: float

@nf.node
def score_frame(image: nf.Image, time: nf.Time) -> ScoredFrame:
    return ScoredFrame(image, 0.1 if time.index == 4 else 1.0)
"""


def test_timeline_colours_previewed_frames_by_confidence(open_graph, registry, qtbot, tmp_path):
    (tmp_path / "scoring.py").write_text(PLUGIN_SOURCE)
    registry.load_file(tmp_path / "scoring.py")
    driver = open_graph(
        "score: {node: score_frame, image: source}\nblur: {node: blur, picture: score}"
    )
    player = driver.player
    for frame in 4, 8:
        player.seek(frame)
        qtbot.waitUntil(lambda frame=frame: frame in player.confidences)
    player.seek(0)
    timeline = driver.window.findChild(TimelineStrip)
    image = timeline.grab().toImage()
    low_colour, high_colour = (
        image.pixelColor(round(timeline.get_frame_x(frame)), 31) for frame in (4, 8)
    )
    assert low_colour.red() > 2 * low_colour.green()
    assert high_colour.green() > 2 * high_colour.red()
