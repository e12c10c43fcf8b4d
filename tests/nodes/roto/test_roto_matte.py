import json

import cv2
import numpy as np
import pytest

from nodeflow import InputError, Point, RotoCurve, Time, read_roto, write_roto
from nodeflow_nodes.roto import roto
from support.travelling_camera import TravellingCamera, track_rendered_frames

IMAGE = np.zeros((100, 200, 3), np.uint8)


def create_rectangle(left, top, right, bottom, part="a", frame=0, **options):
    corners = (left, top), (right, top), (right, bottom), (left, bottom)
    return RotoCurve(part, frame, tuple(Point(*corner) for corner in corners), **options)


def create_circle(x, radius, count, frame=0, direction=1):
    angles = direction * np.linspace(1, 1 + 2 * np.pi, count, endpoint=False)
    points = (Point(x + radius * np.cos(a) / 2, 0.5 + radius * np.sin(a)) for a in angles)
    return RotoCurve("a", frame, tuple(points))


def render_matte(*curves, frame=0, smooth=False, **settings):
    return roto(IMAGE, None, Time(frame), curves=curves, smooth=smooth, **settings).matte


def measure_area(matte):
    return matte.sum() / 255


def test_shapes_add_subtract_and_intersect_in_any_order():
    curves = [
        create_rectangle(0.1, 0.1, 0.3, 0.9, "z"),
        create_rectangle(0.6, 0.1, 0.8, 0.9, "y"),
        create_rectangle(0.15, 0.2, 0.25, 0.4, "a", operation="subtract"),
        create_rectangle(-0.5, -0.5, 1.5, 0.5, "b", operation="intersect"),
    ]
    assert measure_area(render_matte(*curves)) == pytest.approx(2 * 40 * 40 - 400, rel=0.01)
    assert measure_area(render_matte(curves[2])) == pytest.approx(20000 - 400, abs=10)
    assert not render_matte().any()


def test_smooth_shape_approximates_circle_through_few_vertices():
    area = measure_area(render_matte(create_circle(0.5, 0.4, 8), smooth=True))
    assert area == pytest.approx(np.pi * 40**2, rel=0.02)


def test_feather_is_centred_on_edge_and_ignores_frame_border():
    row = render_matte(create_rectangle(-0.5, -0.5, 0.5, 1.5, feather=0.1))[0].astype(int)
    assert row[0] == 255
    assert row[99] + row[100] == pytest.approx(255, abs=8)
    assert 0 < row[108] < row[104] < 90


@pytest.mark.parametrize("count", [12, 17])
def test_interpolation_keeps_shape_for_any_vertex_count_and_direction(count):
    curves = create_circle(0.2, 0.2, 12), create_circle(0.8, 0.4, count, 10, direction=-1)
    matte = render_matte(*curves, frame=5, smooth=True)
    assert cv2.absdiff(matte, render_matte(create_circle(0.5, 0.3, 60))).mean() < 0.5


def test_empty_curves_limit_frame_range():
    curves = RotoCurve("a", 0, ()), create_rectangle(0, 0, 1, 1, frame=3), RotoCurve("a", 6, ())
    assert [frame for frame in range(9) if render_matte(*curves, frame=frame).any()] == [3, 4, 5]


def test_shape_follows_track_and_is_exact_on_keyframes():
    camera = TravellingCamera()
    images, _, tracks = track_rendered_frames(camera)
    first = create_rectangle(0.3, 0.1, 0.5, 0.4, frame=4)
    pixels = np.multiply(first.points, camera.size) - 0.5
    moved = (camera.map_points("wall", pixels, 4, 20) + 0.5) / camera.size
    curves = first, RotoCurve("a", 20, tuple(Point(*point) for point in moved))
    for index in 0, 4, 11, 20, 23:
        shapes = roto(images[index], tracks[index], Time(index), curves=curves).shapes
        expected = camera.map_points("wall", pixels, 4, index)
        tolerance = 1e-6 if index in (4, 20) else 1
        assert shapes.vertices["a"] * camera.size - 0.5 == pytest.approx(expected, abs=tolerance)


def test_file_stores_options_only_if_they_are_set(tmp_path):
    path = tmp_path / "shapes.json"
    curves = (
        create_rectangle(0, 0, 1, 1),
        create_rectangle(0, 0, 0.5, 1, "b", operation="subtract", feather=0.1),
    )
    write_roto(path, curves)
    assert read_roto(path) == curves
    assert list(json.loads(path.read_text())["curves"][0]) == ["part", "frame", "points"]
    assert np.array_equal(render_matte(path=path), render_matte(*curves))
    path.write_text(path.read_text().replace("subtract", "xor"))
    with pytest.raises(InputError, match=r"curves\[1\]\.operation"):
        read_roto(path)
