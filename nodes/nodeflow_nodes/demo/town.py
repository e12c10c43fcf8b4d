"""A procedural equirectangular image of a circular town square in daylight."""

from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.demo.canvas import (
    CAMERA_HEIGHT,
    CylinderCanvas,
    create_fractal_noise,
    fill_equirect_polygon,
    sample_gradient,
)
from nodeflow_nodes.demo.houses import (
    FLOWER_COLOURS,
    IRON_COLOUR,
    WALL_COLOURS,
    draw_house,
    draw_plant,
)

_SQUARE_RADIUS = 22.0  # Metres from the camera to the houses.
_MIN_PAVING_RADIUS = 0.15  # No stones are drawn within this radius of the centre, in metres.
_SKY_GRADIENT: dict[float, tuple[int, int, int]] = {  # RGB by elevation in degrees.
    0: (226, 234, 236), 14: (160, 204, 238), 32: (98, 160, 226), 90: (58, 112, 200),
}  # fmt: skip


@lru_cache(2)
def render_town(width: int = 6144) -> Image:
    """Returns an RGB image of `width` x `width / 2` pixels. It is cached, so it is read-only."""
    rng = np.random.default_rng(7)
    image = cv2.resize(_render_sky(rng), (width, width // 2))
    _draw_mountains(CylinderCanvas(image, 100), rng)
    _draw_paving(image, rng)
    facade_canvas = CylinderCanvas(image, _SQUARE_RADIUS)
    edges = np.cumsum(np.r_[0, rng.uniform(4, 6.4, 27)])
    edges *= facade_canvas.circumference / edges[-1]
    for index, (x, house_width) in enumerate(zip(edges, np.diff(edges), strict=False)):
        wall_colour = WALL_COLOURS[index % len(WALL_COLOURS)] * rng.uniform(0.94, 1)
        draw_house(facade_canvas, rng, x, house_width, wall_colour)
    _draw_trees(CylinderCanvas(image, 17), rng)
    _draw_lamps(CylinderCanvas(image, 11), rng)
    grain = cv2.resize(create_fractal_noise(rng, (256, 256), (32, 32), 3), (width // 8, width // 8))
    gain = cv2.cvtColor((128 + 2.2 * grain).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    lower_region = image[int(width * 0.21) :]
    lower_region[:] = cv2.multiply(
        lower_region, np.tile(gain, (3, 9, 1))[: len(lower_region), :width], scale=1 / 128
    )
    image.setflags(write=False)
    return image


def _render_sky(rng: np.random.Generator) -> Image:
    size = (2048, 512)
    elevation = np.linspace(90, 0, size[1], dtype=np.float32)[:, None]
    sky_colour = sample_gradient(elevation, _SKY_GRADIENT)
    density = create_fractal_noise(rng, size, (20, 16), 6) - np.maximum(elevation - 40, 0) / 12
    coverage = np.clip((density - 0.35) * 1.3, 0, 1)[..., None]
    smoothed_density = cv2.blur(density, (1, 7))
    underside = np.clip(np.roll(smoothed_density, 5, 0) - smoothed_density + 0.25, 0, 1)[..., None]
    cloud_colour = np.float32(255) - underside * np.array([52, 42, 22], np.float32)
    sky = (sky_colour + (cloud_colour - sky_colour) * coverage).astype(np.uint8)
    return np.pad(sky, ((0, size[1]), (0, 0), (0, 0)))


def _draw_mountains(canvas: CylinderCanvas, rng: np.random.Generator) -> None:
    x = np.linspace(0, canvas.circumference, 1024)
    for height, colour in (30, (146, 172, 206)), (24, (112, 148, 160)):
        ridge = height + 4 * create_fractal_noise(rng, (1024, 1), (14, 1), 6)[0]
        canvas.fill_polygon(
            np.column_stack([[0, *x, canvas.circumference], [0, *ridge, 0]]), colour
        )


def _draw_paving(image: Image, rng: np.random.Generator) -> None:
    """Draws concentric rings of paving stones, with a wavy dark band every few metres."""
    image[len(image) // 2 :] = 120
    stone_contour = np.array([
        (0.2, 0.08), (0.8, 0.08), (0.95, 0.25), (0.95, 0.75),
        (0.8, 0.92), (0.2, 0.92), (0.05, 0.75), (0.05, 0.25),
    ])  # fmt: skip
    outer_radius = _SQUARE_RADIUS + 0.5
    while outer_radius > _MIN_PAVING_RADIUS:
        depth = 0.13 + 0.003 * outer_radius**2
        stone_count = int(2 * np.pi * outer_radius / (0.17 + 0.025 * outer_radius))
        start, jitter = rng.random(), rng.uniform(-0.2, 0.2, stone_count + 1)
        boundaries = start + (np.arange(stone_count + 1) + jitter) / stone_count
        boundaries[-1] = boundaries[0] + 1
        band_phase = np.log(outer_radius) * 9 + 1.2 * np.sin(boundaries * 2 * np.pi * 12)
        is_dark = np.sin(band_phase)[:, None] > 0.6
        colours = np.where(is_dark, (176, 138, 120), (214, 198, 174)) * (1 - outer_radius / 160)
        brightness = rng.normal(1, 0.06, (stone_count + 1, 1))
        colours *= brightness * rng.normal(1, 0.012, (stone_count + 1, 3))
        shapes = stone_contour + rng.normal(0, 0.025, (stone_count, *stone_contour.shape))
        longitudes = boundaries[:-1, None] + shapes[..., 0] * np.diff(boundaries)[:, None]
        depressions = np.arctan2(CAMERA_HEIGHT, outer_radius - shapes[..., 1] * depth)
        for stone in range(stone_count):
            fill_equirect_polygon(image, longitudes[stone], depressions[stone], colours[stone])
        outer_radius -= depth


def _draw_trees(canvas: CylinderCanvas, rng: np.random.Generator) -> None:
    for x in (np.arange(9) + rng.uniform(0.2, 0.6, 9)) * canvas.circumference / 9:
        height = rng.uniform(3, 3.8)
        trunk = [(-0.16, 0), (0.16, 0), (0.09, 1.8), (0.6, height), (0, 2.1), (-0.5, height),
                 (-0.09, 1.8)]  # fmt: skip
        canvas.fill_polygon(np.add(trunk, (x, 0)), (92, 66, 50))
        for dx, dh in (0.6, 0), (-0.6, 0.1), (0, 0.8):
            draw_plant(canvas, rng, (x + dx, height + dh), (0.95, 0.8), 0.14)
        draw_plant(canvas, rng, (x, 0.42), (0.8, 0.2), 0.1, flower_count=24)
        canvas.fill_rectangle(x - 0.85, -0.05, 1.7, 0.36, (196, 184, 168))
        canvas.fill_rectangle(x - 0.9, 0.28, 1.8, 0.06, (232, 222, 206))


def _draw_lamps(canvas: CylinderCanvas, rng: np.random.Generator) -> None:
    """Draws street lamps, with a line of triangular flags between adjacent lamps."""
    spacing = canvas.circumference / 7
    for x in (np.arange(7) + 0.08) * spacing:
        t = np.linspace(0, 1, 27)
        cable_points = np.column_stack([x + t * spacing, 3.9 - 2.2 * t * (1 - t)])
        canvas.draw_polyline(cable_points, 0.006, IRON_COLOUR * 1.6)
        for left, right in pairwise(cable_points[1:-1]):
            tip = (left + right) / 2 - (rng.normal(0, 0.02), 0.3)
            canvas.fill_polygon(
                [left, left + (right - left) * 0.8, tip], rng.choice(FLOWER_COLOURS)
            )
    post = np.array([(0.15, 0), (0.15, 0.1), (0.09, 0.16), (0.07, 0.8), (0.035, 0.9), (0.025, 3.85),
                     (0.11, 3.98), (0.19, 4.42), (0.24, 4.44), (0.04, 4.62), (0, 4.8)])  # fmt: skip
    pane = np.array([(0.015, 4.02), (0.085, 4.02), (0.15, 4.39), (0.015, 4.39)])
    for x in (np.arange(7) + 0.08) * spacing:
        canvas.fill_polygon(np.vstack([post, post[::-1] * (-1, 1)]) + np.array([x, 0]), IRON_COLOUR)
        for side in -1, 1:
            canvas.fill_polygon(pane * (side, 1) + (x, 0), (255, 232, 170))
