from types import SimpleNamespace

import numpy as np

import nodeflow
from nodeflow import Panorama, Pose
from nodeflow.editor.views.camera import draw_pose
from nodeflow_nodes.demo import demo_sweep
from nodeflow_nodes.media import save


def test_pose_view_centres_frame_boundary_on_optical_axis(tmp_path):
    save(tmp_path / "pan.mp4", demo_sweep(width=256, height=144, frames=8, degrees=50).image)
    (panorama,) = nodeflow.iterate("panorama", input=tmp_path / "pan.mp4")
    pose = Pose(np.eye(3), 1.5)
    context = SimpleNamespace(find={Pose: pose, Panorama: panorama}.get, footage=lambda: None)
    drawing = draw_pose(pose, context)
    points = drawing.lines[0].points
    centre, (width, height) = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0)
    assert np.allclose(centre, panorama.points(np.array([[0, 0, 1.0]])), atol=0.5)
    assert abs(width / height - 16 / 9) < 0.1
    assert drawing.caption.startswith("pan 0.0°, tilt 0.0°")
