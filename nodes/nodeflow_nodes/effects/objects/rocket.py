"""The built-in model: a toy rocket."""

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.effects.objects.model import Material, Model, Surface
from nodeflow_nodes.imaging.equirectangular import convert_euler_to_matrix

_RED, _CREAM, _STEEL = (226, 52, 48), (250, 246, 236), (96, 104, 120)
_GRID_SIDE = 48  # Vertices along each parameter of a surface.


def create_rocket() -> Model:
    t = np.linspace(0, 1, _GRID_SIDE)
    hull_profile = np.column_stack(
        [0.19 * np.sin(np.pi * (0.18 + 0.82 * t)) ** 0.75, 0.16 + 0.84 * t]
    )
    nozzle_profile = np.column_stack([0.11 - 0.04 * t, 0.08 + 0.09 * t])
    azimuth = np.linspace(0, 2 * np.pi, _GRID_SIDE)[:, None]
    circle = np.dstack([-np.sin(azimuth), np.zeros_like(azimuth), -np.cos(azimuth)])

    def revolve_profile(profile: np.ndarray) -> np.ndarray:
        """Revolves (radius, height) pairs around the y axis."""
        return np.asarray(circle * profile[:, :1] + profile[:, 1:] * (0, 1, 0))

    # A fin is a tube with an elliptical cross-section, along an arc from the hull to the ground.
    angle = 1.45 * t
    arc = np.column_stack([0.1 + 0.22 * np.sin(angle), 0.38 * np.cos(angle) - 0.04, 0 * angle])
    normal = np.column_stack([np.sin(angle), np.cos(angle), 0 * angle])
    radius = (0.1 * np.sqrt(1 - t**1.3))[:, None]
    fin = arc + radius * (
        np.cos(azimuth)[..., None] * normal + np.sin(azimuth)[..., None] * (0, 0, 0.3)
    )
    fins = (_triangulate_grid(fin @ convert_euler_to_matrix(yaw).T, _RED) for yaw in (30, 150, 270))
    hull = _triangulate_grid(revolve_profile(hull_profile), (255, 255, 255))
    nozzle = _triangulate_grid(revolve_profile(nozzle_profile), _STEEL)
    hull = hull._replace(material=Material(_draw_hull_texture()))
    return Model.from_surfaces([hull, nozzle, *fins])


def _triangulate_grid(points: np.ndarray, colour: tuple[int, int, int]) -> Surface:
    """Returns the surface through `points` (azimuth x length x 3), with two triangles per cell."""
    side = _GRID_SIDE
    cell_origins = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).reshape(-1, 1)
    faces = (cell_origins + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    uv = np.dstack(np.meshgrid(np.linspace(0, 1, side), np.linspace(1, 0, side), indexing="ij"))
    return Surface(points.reshape(-1, 3), faces, normals, np.divide(colour, 255), uv.reshape(-1, 2))


def _draw_hull_texture() -> Image:
    """Returns an RGBA texture with a red nose cone, a porthole and a chequered band."""
    texture = np.full((768, 1024, 3), _CREAM, np.uint8)
    texture[:175], texture[175:186], texture[730:] = _RED, _STEEL, _STEEL
    checkerboard = (np.arange(110)[:, None] // 55 + np.arange(1024) // 64) % 2 == 0
    texture[540:650][checkerboard] = _RED
    for radius, colour in (
        (92, _STEEL),
        (84, (206, 212, 222)),
        (64, (36, 62, 104)),
        (58, (70, 160, 224)),
    ):
        cv2.circle(texture, (512, 350), radius, colour, -1, cv2.LINE_AA)
    cv2.ellipse(texture, (512, 350), (42, 42), 0, 195, 255, (226, 244, 255), 9, cv2.LINE_AA)
    for rivet in 75 * np.exp(2j * np.pi * np.arange(10) / 10) + (512 + 350j):
        cv2.circle(texture, (round(rivet.real), round(rivet.imag)), 4, _STEEL, -1, cv2.LINE_AA)
    return cv2.cvtColor(texture, cv2.COLOR_RGB2RGBA)
