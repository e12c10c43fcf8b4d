import pytest

from nodeflow.editor.document.animation_curves import CurvePoint

NODES = """
move:
  node: transform
  picture: source
  scale: {keyframes: {1: 0.5, 5: 1.5, 10: 1}, ease: smooth}
fill:
  node: solid
  like: source
  colour: {keyframes: {0: [0, 100, 250], 8: [200, 50, 0]}}
"""


@pytest.fixture
def driver_with_curves(open_graph):
    driver = open_graph(NODES)
    driver.wait_for_preview()
    driver.workspace.set_selection(["move"])
    driver.press_keys("K")
    return driver


def get_point_position(driver, frame, value):
    plot = driver.viewer.curve_editor.plot
    driver.get_widget_position(plot, 0)  # Applies any pending layout.
    return plot.mapToGlobal(plot.map_point(CurvePoint(frame, value)).toPoint())


def test_dragging_keyframe_changes_frame_and_value_in_one_undo_step(driver_with_curves):
    driver = driver_with_curves
    driver.drag_mouse(get_point_position(driver, 5, 1.5), get_point_position(driver, 7, 1.2))
    scale = driver.get_node_values("move")["scale"]
    assert (list(scale["keyframes"]), scale["ease"]) == (["1", "7", "10"], "smooth")
    assert float(scale["keyframes"]["7"]) == pytest.approx(1.2, abs=0.01)
    driver.press_keys("Ctrl+Z")
    assert not driver.workspace.document.is_modified


def test_dragged_keyframe_is_clamped_to_adjacent_keyframe_and_component_range(driver_with_curves):
    driver = driver_with_curves
    driver.workspace.set_selection(["fill"])
    driver.drag_mouse(get_point_position(driver, 0, 100), get_point_position(driver, 10, 280))
    keyframes = driver.get_node_values("fill")["colour"]["keyframes"]
    assert keyframes == {"7": ["0", "255", "250", "255"], "8": ["200", "50", "0", "255"]}


def test_dragging_handle_changes_only_its_segment_and_the_preview(driver_with_curves):
    driver = driver_with_curves
    driver.player.set_output("move.picture")
    driver.player.seek(2)
    old_image = driver.wait_for_preview()
    driver.click(get_point_position(driver, 1, 0.5))
    driver.drag_mouse(
        get_point_position(driver, 1 + 4 / 3, 0.5), get_point_position(driver, 2, 1.3)
    )
    eases = driver.get_node_values("move")["scale"]["ease"]
    assert list(map(float, eases["1"])) == pytest.approx([0.25, 0.8, 0.667, 1], abs=0.02)
    assert eases["5"] == "smooth"
    assert (driver.wait_for_preview() != old_image).any()


def test_keyframe_keeps_its_interpolation_when_its_value_changes(driver_with_curves):
    driver = driver_with_curves
    driver.click(get_point_position(driver, 5, 1.5))
    driver.select_option(driver.viewer.curve_editor.ease_selector, "Hold")
    driver.drag_mouse(get_point_position(driver, 5, 1.5), get_point_position(driver, 6, 1.3))
    eases = driver.get_node_values("move")["scale"]["ease"]
    assert eases == {"1": "smooth", "6": "hold", "10": "smooth"}


def test_double_click_adds_keyframe_and_delete_key_removes_only_keyframe(driver_with_curves):
    driver = driver_with_curves
    driver.double_click(get_point_position(driver, 3, 1.4))
    assert driver.get_node_values("move")["scale"]["keyframes"]["3"] == "1"
    driver.click(get_point_position(driver, 3, 1))
    driver.press_keys("Del")
    assert list(driver.get_node_values("move")["scale"]["keyframes"]) == ["1", "5", "10"]
