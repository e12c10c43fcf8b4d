import numpy as np

from nodeflow import Point, RotoCurve
from nodeflow.editor.tools.base import Pointer, ToolContext
from nodeflow.editor.tools.roto import RotoTool

SQUARE = Point(0.2, 0.2), Point(0.6, 0.2), Point(0.6, 0.6), Point(0.2, 0.6)
ARM, HEAD = RotoCurve("arm", 5, SQUARE), RotoCurve("head", 9, SQUARE)


def simulate_gesture(curves, *points, frame=5, **pointer_flags):
    """Presses at the first point, drags through the rest, releases, and returns the curves."""
    tool = RotoTool(part=" arm")
    handlers = [tool.on_press, *[tool.on_drag] * (len(points) - 1), tool.on_release]
    for handler, point in zip(handlers, (*points, points[-1]), strict=True):
        context = ToolContext(curves, frame, (400, 200))
        new_curves = handler(context, Pointer(Point(*point), **pointer_flags))
        curves = curves if new_curves is None else new_curves
    return curves


def test_drawn_contour_is_simplified_and_replaces_active_curve():
    contour = np.concatenate([np.linspace(SQUARE[i - 1], SQUARE[i], 9) for i in range(4)])
    old_curve = RotoCurve("arm", 5, (Point(0, 0), Point(1, 0), Point(1, 1)))
    arm, head = simulate_gesture((old_curve, HEAD), *contour)
    assert (arm.part, arm.frame, set(arm.points), head) == ("arm", 5, set(SQUARE), HEAD)


def test_contour_below_minimum_area_is_ignored():
    assert simulate_gesture((ARM,), (0.9, 0.9), (0.902, 0.9), (0.902, 0.902)) == (ARM,)


def test_drag_moves_nearest_vertex():
    (arm,) = simulate_gesture((ARM,), (0.602, 0.2), (0.8, 0.1))
    assert arm.points == (SQUARE[0], Point(0.8, 0.1), *SQUARE[2:])


def test_right_click_deletes_curve_under_pointer():
    assert simulate_gesture((ARM, HEAD), (0.4, 0.4), frame=9, is_right_button=True) == (ARM,)


def test_shift_click_adds_empty_curve_to_hide_part():
    curves = simulate_gesture((ARM,), (0.4, 0.4), frame=7, is_shift_pressed=True)
    assert curves == (ARM, RotoCurve("arm", 7, ()))
