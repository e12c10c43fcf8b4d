"""A synthetic body whose two arms move sequentially, with ground-truth mattes and poses."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from nodeflow import Clip, Part, Parts, Point, RotoCurve, Time
from nodeflow_nodes import synopsis

WIDTH, HEIGHT = 192, 144
COLOURS = {"left": (40, 220, 40), "right": (230, 40, 40), "body": (40, 60, 230)}


def make_texture(seed, low, high):
    noise = np.random.default_rng(seed).uniform(low, high, (HEIGHT // 3, WIDTH // 3))
    return cv2.resize(noise.astype(np.float32), (WIDTH, HEIGHT))[..., None]


BACKGROUND = (make_texture(0, 150, 190) * np.ones(3)).astype(np.uint8)


@dataclass
class SyntheticBody:
    frames: int = 60
    drift: float = 0.0  # The body's total displacement to the right, in pixels.
    arms_in_front: bool = False

    def get_arm_angle(self, name, index):
        """Returns an arm's elevation in degrees. Each arm has one up-down cycle, left arm first."""
        start = {"left": 0.05, "right": 0.55}[name]
        return 60 * np.sin(np.pi * np.clip((index / self.frames - start) / 0.4, 0, 1)) ** 2

    def get_centre_x(self, index):
        return WIDTH / 2 + self.drift * (index / self.frames - 0.5)

    def render_layer(self, name, index):
        width, height, x, y, angle = 80, 44, self.get_centre_x(index), 40, -90
        if name != "body":
            side = 1 if name == "right" else -1
            width, height, x, y = 60, 16, x + side * 12, 66
            angle = 90 - side * (120 - self.get_arm_angle(name, index))
        sprite = np.dstack([make_texture(1, 0.6, 1) * COLOURS[name], np.ones((HEIGHT, WIDTH))])
        matrix = cv2.getRotationMatrix2D((0, height / 2), angle, 1)
        matrix[:, 2] += (x, y - height / 2)
        return cv2.warpAffine(sprite[:height, :width].astype(np.float32), matrix, (WIDTH, HEIGHT))

    def render_frame(self, index):
        image, visible_alphas = BACKGROUND.astype(np.float32), {}
        for name in reversed(COLOURS) if self.arms_in_front else COLOURS:
            layer = self.render_layer(name, index)
            image = image * (1 - layer[..., 3:]) + layer[..., :3]
            visible_alphas = {
                key: alpha * (1 - layer[..., 3]) for key, alpha in visible_alphas.items()
            }
            visible_alphas[name] = layer[..., 3]
        parts = (
            Part(name, cv2.convertScaleAbs(visible_alphas[name], alpha=255)) for name in COLOURS
        )
        return Parts(cv2.convertScaleAbs(image), tuple(parts))

    @cached_property
    def parts(self):
        return Clip.of([self.render_frame(index) for index in range(self.frames)])

    @cached_property
    def video(self):
        return Clip.of([frame.image for frame in self.parts])

    def render_pose(self, body, left, right):
        """Renders the ground truth with each part at a different source frame."""
        assignments = {"left": left, "right": right}
        posed_body = SyntheticBody(self.frames, self.drift, self.arms_in_front)
        posed_body.get_arm_angle = lambda name, _: self.get_arm_angle(name, assignments[name])
        return posed_body.render_frame(body).image

    def make_curves(self, name, frames):
        """Returns approximate roto curves with random errors."""
        random, curves = np.random.default_rng(0), []
        for index in frames:
            matte = self.parts[index].parts[list(COLOURS).index(name)].matte
            centre, size, angle = cv2.minAreaRect(cv2.findNonZero(matte // 128))
            corners = cv2.boxPoints((centre, np.add(size, 4), angle)) + random.uniform(
                -1, 2, (4, 2)
            )
            points = (corners / (WIDTH, HEIGHT)).tolist()
            curves.append(RotoCurve(name, index, tuple(Point(*point) for point in points)))
        return tuple(curves)


def analyse_parts(frames):
    """Computes the output of the graph `analyse-parts`."""
    downscaled = [synopsis.shrink_parts(frame) for frame in frames]
    observations = [
        synopsis.observe_parts(
            current, synopsis.part_speeds(current, previous), synopsis.partition_boundaries(current)
        )
        for previous, current in zip([None, *downscaled], downscaled, strict=False)
    ]
    return synopsis.part_graph(Clip.of(observations))


def render_synopsis(parts, graph, plan):
    """Renders a plan as the graphs `synopsis` and `render-synopsis` do."""
    problem = synopsis.stitching_problem(plan, graph)
    shifts, plate = synopsis.lm_stitcher(problem), synopsis.clean_plate(parts)
    for index, assembled in enumerate(synopsis.gather_parts(plan, parts)):
        layers = synopsis.place_parts(assembled, Time(index), graph, problem, shifts, plate)
        yield synopsis.composite_parts(assembled, layers, plate)


def count_mismatched_pixels(image, expected):
    """Counts pixels with a large error, ignoring edges displaced by less than a pixel."""
    error = cv2.absdiff(*(cv2.blur(array, (3, 3)) for array in (image, expected)))
    return int((error.max(2) > 60).sum())
