"""Procedural house facades and plants for the demo's town square."""

import numpy as np

from nodeflow_nodes.demo.canvas import CylinderCanvas

WALL_COLOURS = np.array([
    (240, 190, 96), (226, 122, 92), (246, 226, 186), (232, 156, 140), (176, 196, 150),
    (238, 162, 84), (204, 168, 190), (250, 214, 140), (198, 96, 80),
], float)  # fmt: skip
PAINT_COLOURS = np.array(
    [(58, 104, 78), (120, 66, 48), (150, 52, 54), (86, 92, 108), (96, 124, 70)]
)
FLOWER_COLOURS = np.array(
    [(236, 70, 84), (252, 206, 70), (250, 244, 236), (226, 96, 168), (246, 136, 52)]
)
TRIM_COLOUR, IRON_COLOUR = np.array([250, 242, 226]), np.array([48, 44, 50])
_GROUND_FLOOR_HEIGHT, _STOREY_HEIGHT = 3.0, 2.15  # Heights in metres.
_ARCH_PROBABILITY, _GABLE_PROBABILITY = 0.4, 0.45  # The probabilities apply per house.
# The probabilities apply per window. A decoration is either a flower box or a railing.
_FLOWER_BOX_PROBABILITY, _DECORATION_PROBABILITY = 0.45, 0.65


def draw_house(
    canvas: CylinderCanvas,
    rng: np.random.Generator,
    x: float,
    width: float,
    wall_colour: np.ndarray,
) -> None:
    """Draws a randomized facade with a shop on the ground floor. `x` and `width` are in metres."""
    storey_count, paint_colour = int(rng.choice([1, 2, 2, 2, 3])), rng.choice(PAINT_COLOURS)
    top = _GROUND_FLOOR_HEIGHT + storey_count * _STOREY_HEIGHT + rng.uniform(0.1, 0.5)
    canvas.fill_rectangle(x, 0, width, top, wall_colour)
    for _ in range(int(width * top * 1.2)):  # Draw exposed bricks at random positions.
        position = x + rng.uniform(0, width - 0.4), rng.integers(int(top / 0.16) - 1) * 0.16
        canvas.fill_rectangle(
            *position, rng.uniform(0.2, 0.4), 0.1, wall_colour * rng.uniform(0.84, 1.06)
        )
    for row, h in enumerate(np.arange(0, top - 0.3, 0.36)):
        canvas.fill_rectangle(x, h, 0.2 + 0.14 * (row % 2), 0.3, (wall_colour + TRIM_COLOUR) / 2)
    canvas.apply_vertical_gain(
        x, 0, width, [(0, 0.74), (1, 0.95), (top - 0.9, 1.03), (top - 0.4, 1), (top, 0.7)]
    )
    canvas.fill_rectangle(x, _GROUND_FLOOR_HEIGHT - 0.12, width, 0.12, TRIM_COLOUR)
    bay_count = max(2, round(width / 1.9))
    is_arched, door_index = rng.random() < _ARCH_PROBABILITY, rng.integers(bay_count)
    for bay in range(bay_count):
        centre = x + 0.15 + (width - 0.15) * (bay + 0.5) / bay_count
        for storey in range(storey_count):
            h = _GROUND_FLOOR_HEIGHT + 0.5 + storey * _STOREY_HEIGHT
            _draw_window(canvas, rng, centre, h, wall_colour, paint_colour, is_arched)
        if bay == door_index:
            _draw_door(canvas, rng, centre, paint_colour)
        else:
            _draw_shop(canvas, rng, centre, paint_colour)
    draw_top = _draw_gable if storey_count < 3 and rng.random() < _GABLE_PROBABILITY else _draw_roof
    draw_top(canvas, rng, x, width, top, wall_colour)


def draw_plant(
    canvas: CylinderCanvas,
    rng: np.random.Generator,
    centre: tuple[float, float],
    radii: tuple[float, float],
    leaf_radius: float,
    flower_count: int = 0,
) -> None:
    """Fills an ellipse with leaves, lit from the upper left, and adds `flower_count` flowers."""
    count = int(5 * radii[0] * radii[1] / leaf_radius**2) + flower_count
    angle, distance = rng.uniform(0, 2 * np.pi, count), np.sqrt(rng.random(count))
    offsets = np.column_stack([np.cos(angle), np.sin(angle)]) * distance[:, None]
    brightness = 0.5 + offsets @ (-0.2, 0.3) + rng.normal(0, 0.16, count)
    for index in np.argsort(brightness[flower_count:]) + flower_count:
        gain = np.clip(brightness[index], 0, 1)
        colour = np.array([30, 72, 48]) + gain * np.array([126, 116, 36])
        x, h = centre + offsets[index] * radii
        canvas.fill_circle(x, h, leaf_radius * rng.uniform(0.5, 1), colour)
    colour = rng.choice(FLOWER_COLOURS)
    for x, h in centre + offsets[:flower_count] * radii:
        canvas.fill_circle(x, h, leaf_radius * 0.45, colour)


def _draw_window(
    canvas: CylinderCanvas,
    rng: np.random.Generator,
    x: float,
    h: float,
    wall_colour: np.ndarray,
    paint_colour: np.ndarray,
    is_arched: bool,
) -> None:
    glass_colour = np.array([52, 66, 88]) * rng.uniform(0.7, 1.4)
    canvas.fill_rectangle(x - 0.38, h - 0.24, 0.98, 0.2, wall_colour * 0.72)
    if is_arched:
        canvas.fill_circle(x, h + 1.1, 0.42, TRIM_COLOUR)
        canvas.fill_circle(x, h + 1.1, 0.32, glass_colour)
    canvas.fill_rectangle(x - 0.42, h - 0.05, 0.84, 1.2 if is_arched else 1.34, TRIM_COLOUR)
    canvas.fill_rectangle(x - 0.32, h + 0.04, 0.64, 1.04 if is_arched else 1.15, glass_colour)
    for side in -1, 1:
        curtain_width = rng.uniform(0.05, 0.3)
        curtain = [
            (0.32, 0.05),
            (0.32, 1.08),
            (0.32 - curtain_width, 1.08),
            (0.32 - curtain_width / 3, 0.4),
        ]
        canvas.fill_polygon(
            np.array(curtain) * (side, 1) + (x, h), TRIM_COLOUR * rng.uniform(0.7, 0.9)
        )
        if not is_arched:
            left = x + side * rng.choice([0.6, 0.6, 0.6, 0.17]) - 0.16
            canvas.fill_rectangle(left + 0.05, h - 0.05, 0.32, 1.2, wall_colour * 0.7)
            canvas.fill_rectangle(left, h, 0.32, 1.2, paint_colour)
            for slat in np.arange(0.1, 1.1, 0.17):
                canvas.fill_rectangle(left + 0.06, h + slat, 0.2, 0.03, paint_colour * 0.7)
    canvas.fill_rectangle(x - 0.01, h, 0.02, 1.15, TRIM_COLOUR)
    canvas.fill_rectangle(x - 0.5, h - 0.12, 1.0, 0.09, TRIM_COLOUR)
    if (decoration_sample := rng.random()) < _FLOWER_BOX_PROBABILITY:
        draw_plant(canvas, rng, (x, h + 0.08), (0.46, 0.16), 0.1, flower_count=10)
        canvas.fill_rectangle(x - 0.42, h - 0.18, 0.84, 0.16, (150, 84, 56))
    elif decoration_sample < _DECORATION_PROBABILITY:
        for rail in np.linspace(-0.6, 0.6, 9):
            canvas.fill_rectangle(x + rail, h - 0.2, 0.012, 0.62, IRON_COLOUR)
        for rail_height in -0.24, 0.42:
            canvas.fill_rectangle(x - 0.64, h + rail_height, 1.28, 0.04, IRON_COLOUR)


def _draw_door(
    canvas: CylinderCanvas, rng: np.random.Generator, x: float, paint_colour: np.ndarray
) -> None:
    for half_width, colour in (0.64, TRIM_COLOUR * 0.92), (0.5, paint_colour * 0.8):
        canvas.fill_circle(x, 1.9, half_width, colour)
        canvas.fill_rectangle(x - half_width, 0, 2 * half_width, 1.9, colour)
    for left in -0.4, 0.06:
        for h, height in (0.25, 0.55), (0.95, 0.85):
            canvas.fill_rectangle(x + left, h, 0.34, height, paint_colour * 1.15)
    canvas.fill_circle(x, 2.1, 0.17, (252, 220, 140))
    canvas.fill_rectangle(x - 0.75, 0, 1.5, 0.12, (186, 176, 164))
    side = rng.choice([-0.9, 0.9])
    draw_plant(canvas, rng, (x + side, 0.95), (0.26, rng.uniform(0.3, 0.6)), 0.11, flower_count=5)
    pot = np.array([(-0.15, 0), (0.15, 0), (0.22, 0.45), (-0.22, 0.45)])
    canvas.fill_polygon(pot + np.array([x + side, 0]), (184, 96, 62))


def _draw_shop(
    canvas: CylinderCanvas, rng: np.random.Generator, x: float, paint_colour: np.ndarray
) -> None:
    canvas.fill_rectangle(x - 0.74, 0.5, 1.48, 1.8, paint_colour)
    canvas.fill_rectangle(x - 0.64, 0.62, 1.28, 1.6, (62, 50, 48))
    for shelf in 0.66, 1.12, 1.58:
        canvas.fill_rectangle(x - 0.64, shelf - 0.04, 1.28, 0.03, (190, 150, 104))
        for left in np.arange(-0.58, 0.5, 0.2):
            size = rng.uniform(0.06, 0.15), rng.uniform(0.08, 0.32)
            canvas.fill_rectangle(
                x + left, shelf, *size, rng.choice(FLOWER_COLOURS) * rng.uniform(0.5, 0.95)
            )
    stripe_colours, awning_bottom = [TRIM_COLOUR, paint_colour * 1.3], rng.uniform(1.95, 2.2)
    for index, left in enumerate(np.arange(-4, 4) * 0.22):
        stripe = [
            (left, awning_bottom),
            (left + 0.22, awning_bottom),
            ((left + 0.22) * 0.86, 2.7),
            (left * 0.86, 2.7),
        ]
        canvas.fill_circle(
            x + left + 0.11, awning_bottom - 0.02, 0.1, stripe_colours[index % 2] * 0.85
        )
        canvas.fill_polygon(np.add(stripe, (x, 0)), stripe_colours[index % 2])


def _draw_roof(
    canvas: CylinderCanvas,
    rng: np.random.Generator,
    x: float,
    width: float,
    top: float,
    wall_colour: np.ndarray,
) -> None:
    tile_colour, chimney_x = np.array([182, 88, 60]), x + rng.uniform(0.8, width - 1.2)
    canvas.fill_rectangle(chimney_x, top, 0.45, 1.75, wall_colour * 0.85)
    canvas.fill_rectangle(chimney_x - 0.07, top + 1.7, 0.59, 0.13, tile_colour * 0.6)
    contour = [(-0.1, 0), (width + 0.1, 0), (width - 0.5, 1.15), (0.5, 1.15)]
    canvas.fill_polygon(np.add(contour, (x, top)), tile_colour * 0.62)
    for row in range(4, -1, -1):
        for left in np.arange(row * 0.12, width - row * 0.12, 0.26):
            canvas.fill_circle(
                x + left + 0.05, top + 0.13 + row * 0.23, 0.11, tile_colour * rng.uniform(0.8, 1.2)
            )
    canvas.fill_rectangle(x - 0.15, top - 0.1, width + 0.3, 0.12, TRIM_COLOUR)


def _draw_gable(
    canvas: CylinderCanvas,
    rng: np.random.Generator,
    x: float,
    width: float,
    top: float,
    wall_colour: np.ndarray,
) -> None:
    step_count, centre = int(rng.integers(4, 6)), x + width / 2
    for step in range(step_count):
        half_width = width / 2 * (1 - (step + 0.5) / (step_count + 0.3))
        canvas.fill_rectangle(
            centre - half_width, top + step * 0.45, 2 * half_width, 0.45, wall_colour
        )
        for end in centre - half_width - 0.06, centre + half_width - 0.6:
            canvas.fill_rectangle(end, top + step * 0.45 + 0.42, 0.66, 0.07, TRIM_COLOUR)
    canvas.fill_rectangle(x, top - 0.08, width, 0.12, TRIM_COLOUR)
    canvas.fill_circle(centre, top + 0.85, 0.46, TRIM_COLOUR)
    canvas.fill_circle(centre, top + 0.85, 0.35, (56, 70, 94))
    canvas.fill_rectangle(centre - 0.35, top + 0.84, 0.7, 0.02, TRIM_COLOUR)
    canvas.fill_rectangle(centre - 0.01, top + 0.5, 0.02, 0.7, TRIM_COLOUR)
