import numpy as np
import pytest

from nodeflow_nodes.camera.projection import (
    convert_rotvec_to_matrix,
    normalize_vectors,
    project_rays,
)
from support.synthetic_camera import make_pose


def test_camera_jacobian_matches_finite_differences():
    rays = normalize_vectors(np.array([[[0.3, -0.2, 1], [-0.4, 0.1, 1]]]))

    def project_rays_with_offset(offset):
        rotation = convert_rotvec_to_matrix(offset[:3]) @ make_pose(5, 3).rotation
        return project_rays(rays, rotation[None], 0.7 * np.exp(offset[3:4]), 0.1 + offset[4])

    points, _, jacobian = project_rays_with_offset(np.zeros(5))
    differences = [(project_rays_with_offset(step)[0] - points) / 1e-6 for step in 1e-6 * np.eye(5)]
    assert jacobian == pytest.approx(np.stack(differences, -1), abs=1e-4)
