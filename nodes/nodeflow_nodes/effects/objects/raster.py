"""A software triangle rasterizer."""

from typing import NamedTuple

import numpy as np

from nodeflow import InputError, kernel

# The maximum fragment count, including overdraw. It limits one call to a few seconds.
_MAX_FRAGMENTS = 5 * 10**8
_SCANLINE_COST = 4  # The setup cost of a scanline, in fragments.


class Raster(NamedTuple):
    """The nearest surface at every pixel.

    Attributes:
        face_indices: int32, height x width. It is -1 where no face is drawn.
        inverse_depth: float64, height x width.
        attributes: float32, height x width x k: the interpolated vertex attributes.
    """

    face_indices: np.ndarray
    inverse_depth: np.ndarray
    attributes: np.ndarray


def rasterize_triangles(
    vertices: np.ndarray, faces: np.ndarray, attributes: np.ndarray, peel_limit: np.ndarray
) -> Raster:
    """Rasterizes triangles with a depth test and perspective-correct interpolation.

    Args:
        vertices: n x 3: x and y in pixels, and inverse depth.
        faces: m x 3 vertex indices.
        attributes: n x k values to interpolate.
        peel_limit: height x width, for depth peeling. Fragments with at least this inverse depth
            are discarded.
    """
    shape = peel_limit.shape
    attribute_buffer = np.zeros((*shape, attributes.shape[1]), np.float32)
    raster = Raster(np.full(shape, -1, np.int32), np.zeros(shape), attribute_buffer)
    vertices, attributes = vertices.astype(np.float64, "C"), attributes.astype(np.float32, "C")
    if not _fill_buffers(vertices, faces.astype(np.int64), attributes, peel_limit, *raster):
        raise InputError(
            f"Rendering the model exceeds the limit of {_MAX_FRAGMENTS:,} fragments, because it "
            "has too many large overlapping triangles. Simplify the mesh."
        )
    return raster


@kernel
def _fill_buffers(
    vertices: np.ndarray,
    faces: np.ndarray,
    attributes: np.ndarray,
    peel_limit: np.ndarray,
    face_buffer: np.ndarray,
    inverse_depth_buffer: np.ndarray,
    attribute_buffer: np.ndarray,
) -> bool:
    """Scan-converts `faces` into the buffers. Returns False if `_MAX_FRAGMENTS` is exceeded."""
    height, width = face_buffer.shape
    fragment_count = 0
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        x0, y0, x1, y1 = vertices[i, 0], vertices[i, 1], vertices[j, 0], vertices[j, 1]
        x2, y2 = vertices[k, 0], vertices[k, 1]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if not 1e-9 < abs(area) < np.inf:
            continue
        # Each barycentric coordinate is linear in x, so it bounds the scanline on one side.
        slopes = (y1 - y2) / area, (y2 - y0) / area, (y0 - y1) / area
        top, bottom = max(min(y0, y1, y2), 0.0), min(max(y0, y1, y2), height - 1.0)
        for y in range(int(np.ceil(min(top, height))), int(max(bottom + 1, 0))):
            b = ((x0 - x2) * (y - y2)) / area - slopes[1] * x2
            c = ((x1 - x0) * (y - y0)) / area - slopes[2] * x0
            intercepts = 1 - b - c, b, c
            left, right = 0.0, width - 1.0
            for edge in range(3):
                if slopes[edge] > 0:
                    left = max(left, -intercepts[edge] / slopes[edge] - 1e-6)
                elif slopes[edge] < 0:
                    right = min(right, -intercepts[edge] / slopes[edge] + 1e-6)
            fragment_count += _SCANLINE_COST + int(max(right - left, 0))
            for x in range(int(np.ceil(min(left, width))), int(max(right + 1, 0))):
                u = (intercepts[0] + slopes[0] * x) * vertices[i, 2]
                v = (intercepts[1] + slopes[1] * x) * vertices[j, 2]
                w = (intercepts[2] + slopes[2] * x) * vertices[k, 2]
                inverse_depth = u + v + w
                if inverse_depth_buffer[y, x] < inverse_depth < peel_limit[y, x]:
                    inverse_depth_buffer[y, x], face_buffer[y, x] = inverse_depth, face
                    u, v, w = u / inverse_depth, v / inverse_depth, w / inverse_depth
                    for n in range(attributes.shape[1]):
                        attribute_buffer[y, x, n] = (
                            u * attributes[i, n] + v * attributes[j, n] + w * attributes[k, n]
                        )
        if fragment_count > _MAX_FRAGMENTS:
            return False
    return True
