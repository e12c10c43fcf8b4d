"""A procedural equirectangular image of a mountain lake at sunset."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Range, node
from nodeflow_nodes.demo.canvas import (
    CAMERA_HEIGHT,
    CylinderCanvas,
    create_fractal_noise,
    sample_gradient,
)

_SUN_POSITION = (0.535, 9.5)  # Revolutions from the left edge, and degrees above the horizon.
_MAX_RIDGE_ELEVATION = 17  # The upper bound on a ridge's elevation, in degrees.
# One row per ridge, back to front: elevation and roughness in degrees, crest and base colours.
_RIDGES = [
    (7.5, 2.6, (172, 108, 150), (250, 168, 140)),
    (5.0, 2.0, (118, 76, 134), (216, 128, 136)),
    (2.8, 1.4, (72, 54, 110), (150, 92, 128)),
    (1.0, 0.7, (38, 36, 78), (70, 54, 100)),
]
_SKY_GRADIENT: dict[float, tuple[int, int, int]] = {  # RGB by elevation in degrees.
    4: (255, 196, 128), 11: (250, 150, 124), 19: (184, 110, 152),
    30: (92, 80, 150), 55: (36, 44, 104), 90: (20, 26, 70),
}  # fmt: skip


@node(keywords=("equirectangular", "environment map", "sample", "synthetic"))
def sunset_lake(*, width: Annotated[int, Range(256, 16384)] = 4096) -> Image:
    """Renders a 360-degree image of a mountain lake at sunset, as a replacement background.

    Args:
        width: The image width, in pixels. The height is half of the width.
    """
    rng = np.random.default_rng(5)
    upper_half = cv2.resize(_render_sky(rng), (width, width // 4))
    elevation = np.linspace(90, 0, len(upper_half), dtype=np.float32)[:, None]
    sun_pixel = int(_SUN_POSITION[0] * width), int((1 - _SUN_POSITION[1] / 90) * len(upper_half))
    cv2.circle(upper_half, sun_pixel, width // 190, (255, 248, 220), -1, cv2.LINE_AA)
    first_row = np.count_nonzero(elevation >= _MAX_RIDGE_ELEVATION + 1)
    band, band_elevation = upper_half[first_row:], elevation[first_row:]
    valley_scale = 1 - 0.45 * np.exp(-(((np.linspace(0, 1, width) - _SUN_POSITION[0]) / 0.03) ** 2))
    for base_elevation, roughness, crest_colour, base_colour in _RIDGES:
        ridge_noise = create_fractal_noise(rng, (width, 1), (18, 1), 8)[0]
        profile = base_elevation + roughness * (1.4 - 1.5 * np.abs(ridge_noise))
        ridge = np.clip(profile * valley_scale, 0.3, _MAX_RIDGE_ELEVATION)
        coverage = np.clip((ridge - band_elevation) * width / 360 + 0.5, 0, 1).astype(np.float32)
        stops = {0: base_colour, base_elevation + roughness: crest_colour}
        band[:] = band + (sample_gradient(band_elevation, stops) - band) * coverage[..., None]
    _draw_pines(upper_half, rng)
    return np.vstack([upper_half, _render_reflection(upper_half, rng)])


def _render_sky(rng: np.random.Generator) -> Image:
    size = (2048, 512)
    elevation = np.linspace(90, 0, size[1], dtype=np.float32)[:, None]
    sky = sample_gradient(elevation, _SKY_GRADIENT)
    sun_offset = (np.linspace(0, 1, size[0], dtype=np.float32) - _SUN_POSITION[0] + 0.5) % 1 - 0.5
    glow = np.exp(-np.hypot(sun_offset * 240, elevation - _SUN_POSITION[1]) / 8)[..., None]
    density = create_fractal_noise(rng, size, (14, 44), 5) - np.abs(elevation - 19) / 16
    coverage = np.clip(density * 0.6, 0, 0.85)[..., None]
    cloud_colour = sample_gradient(
        elevation, {8: (255, 226, 170), 18: (255, 170, 146), 36: (170, 110, 160)}
    )
    sky = sky + (cloud_colour - sky) * coverage
    sky += (np.array([255, 240, 184], np.float32) - sky) * glow
    return np.asarray(sky, np.uint8)


def _draw_pines(upper_half: Image, rng: np.random.Generator) -> None:
    full_image = np.vstack([upper_half, np.zeros_like(upper_half)])
    shore = CylinderCanvas(full_image, 60)
    tiers = np.linspace(1, 0, 13)
    edge = np.column_stack([0.22 * (1 - tiers) * np.resize([0.5, 1], 13), tiers])
    pine = np.vstack([edge, edge[::-1] * (-1, 1)])
    for longitude in 0.04, 0.16, 0.27, 0.36, 0.44, 0.63, 0.72, 0.83, 0.93:
        for offset in rng.normal(0, 4.4, 22):
            size = rng.uniform(3, 9) * np.exp(-((offset / 6) ** 2)) + 1
            colour = np.array([22, 24, 52]) * rng.uniform(0.8, 1.3)
            shore.fill_polygon(
                pine * size + (longitude * shore.circumference + offset, CAMERA_HEIGHT), colour
            )
    upper_half[:] = full_image[: len(upper_half)]


def _render_reflection(upper_half: Image, rng: np.random.Generator) -> Image:
    rows, columns = upper_half.shape[:2]
    depression = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) / rows
    x = np.tile(np.arange(columns, dtype=np.float32), (rows, 1))
    # Ripples are evenly spaced on the water, so perspective compresses them near the horizon.
    waves = create_fractal_noise(rng, (1024, 1024), (40, 150), 2)
    distance = np.broadcast_to(np.float32(1023) * depression**0.35, x.shape)
    ripple = cv2.remap(
        waves, x * (1024 / columns), distance, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
    )
    y = rows * np.clip(1 - depression * (1 + 0.05 * ripple), 0, 1) - 0.5
    x += ripple * columns * 0.004 * np.sqrt(depression)
    water = cv2.remap(upper_half, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    tint = sample_gradient(
        depression, {0: (236, 232, 246), 0.25: (170, 180, 220), 1: (150, 180, 220)}
    )
    return cv2.multiply(water, cv2.resize(tint.astype(np.uint8), (columns, rows)), scale=1 / 255)
