"""Rounded 2-D shapes, rendered from signed distances with simulated 3-D shading."""

from dataclasses import dataclass

import numpy as np

from nodeflow import Image, Matte

_LIGHT_DIRECTION = np.array([-0.45, 0.6, 0.66], np.float32)
_HALF_VECTOR = np.array([-0.247, 0.329, 0.911], np.float32)


@dataclass(frozen=True)
class Shape:
    """A rounded rectangle. Points and sizes are complex numbers x + ih, in metres, with h up.

    Attributes:
        centre: The position, relative to the origin on the ground.
        half_size: Half of the width and half of the height.
        corner_radius: In metres.
        colour: RGB from 0 to 255.
        angle: The anticlockwise rotation, in radians.
        bevel: Scales the slope of the simulated surface. With 0, the shape is flat and unlit.
    """

    centre: complex
    half_size: complex
    corner_radius: float
    colour: tuple[int, int, int]
    angle: float = 0.0
    bevel: float = 1.0


def draw_shapes(
    image: Image, shapes: list[Shape], origin: tuple[float, float], scale: float
) -> Matte:
    """Draws `shapes` on `image` in place, in back-to-front order, and returns their matte.

    `origin` is the pixel at position 0, and `scale` is in pixels per metre.
    """
    alpha = np.zeros(image.shape[:2], np.float32)
    for shape in shapes:
        rotation = np.exp(1j * shape.angle)
        absolute_rotation = np.abs([[rotation.real, rotation.imag], [rotation.imag, rotation.real]])
        extent = absolute_rotation @ _convert_to_vector(shape.half_size) * scale
        centre = origin + _convert_to_vector(shape.centre.conjugate()) * scale
        (left, top), (right, bottom) = np.clip(
            [centre - extent - 1, centre + extent + 3], 0, alpha.shape[::-1]
        ).astype(int)
        x, y = np.arange(left, right) - centre[0], np.arange(top, bottom) - centre[1]
        points = ((x - 1j * y[:, None]) / scale).astype(np.complex64)
        distance, colour = _shade_shape(shape, points)
        coverage = np.clip(0.5 - distance * scale, 0, 1)
        box = np.s_[top:bottom, left:right]
        image[box] = image[box] + (colour - image[box]) * coverage[..., None] + 0.5
        alpha[box] += (1 - alpha[box]) * coverage
    return (alpha * 255 + 0.5).astype(np.uint8)


def _convert_to_vector(point: complex) -> np.ndarray:
    return np.array([point.real, point.imag])


def _shade_shape(shape: Shape, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the signed distance in metres and the colour at `points`, relative to the centre."""
    rotation = complex(np.exp(1j * shape.angle))
    local_points = points / rotation
    x = np.maximum(np.abs(local_points.real) - shape.half_size.real + shape.corner_radius, 0)
    h = np.maximum(np.abs(local_points.imag) - shape.half_size.imag + shape.corner_radius, 0)
    local_outward = np.copysign(x, local_points.real) + 1j * np.copysign(h, local_points.imag)
    outward = local_outward * rotation / shape.corner_radius
    distance = (np.abs(outward) - 1) * shape.corner_radius
    colour = np.array(shape.colour, np.float32)
    if not shape.bevel:
        return distance, colour
    slope = 0.75 * outward * np.minimum(np.abs(outward), 1) + 0.25 * points / abs(shape.half_size)
    slope *= shape.bevel
    normal = np.dstack([slope.real, slope.imag, np.sqrt(np.maximum(1 - np.abs(slope) ** 2, 0))])
    diffuse = 0.5 + 0.62 * np.maximum(normal @ _LIGHT_DIRECTION, 0)
    specular = 120 * np.clip(normal @ _HALF_VECTOR, 0, 1) ** 40 + 46 * (1 - normal[..., 2]) ** 2
    return distance, np.minimum(colour * diffuse[..., None] + specular[..., None], 255)


def create_circle(centre: complex, radius: float, colour: tuple[int, int, int]) -> Shape:
    return Shape(centre, complex(radius, radius), radius, colour)


def create_capsule(
    start: complex, end: complex, radius: float, colour: tuple[int, int, int]
) -> Shape:
    half_size = complex(abs(end - start) / 2 + radius, radius)
    return Shape((start + end) / 2, half_size, radius, colour, float(np.angle(end - start)))
