"""The synopsis demo clip: a robot whose arms and head perform three actions in sequence."""

from functools import lru_cache

import numpy as np

from nodeflow import Clip, Image, Timeline, node
from nodeflow_nodes.demo.footage import FrameCount, SideLength, demo_sweep
from nodeflow_nodes.demo.robot import ACCENT_COLOUR, JOINT_COLOUR, SHELL_COLOUR, create_head_shapes
from nodeflow_nodes.demo.shapes import Shape, create_capsule, create_circle, draw_shapes

_WOOD, _STEEL = (176, 118, 74), (214, 222, 230)
_RED, _GREEN, _PURPLE = (244, 84, 96), (84, 190, 110), (150, 110, 226)
_ARM_SEGMENT_LENGTH = 0.48  # The length of both the upper arm and the forearm, in metres.
_BENCH_HEIGHT = 0.3  # The height of the bench, in metres.
_PAUSE_FRACTION = 0.06  # The fraction of an action's interval that is static, at either end.
_MOTION_FRACTION = 0.88  # The fraction of an action's interval between its two pauses.


@node(keywords=("synopsis", "synthetic", "sample", "test footage"))
def demo_chores(
    *, width: SideLength = 640, height: SideLength = 360, frames: FrameCount = 270
) -> Clip[Image]:
    """Renders a static shot of a robot that stacks a block, turns its head and waters a flower.

    Args:
        width: The frame width, in pixels.
        height: The frame height, in pixels.
        frames: The frame count, at 30 frames per second. Each action lasts a third of the clip.
    """
    origin, scale = (width / 2, float(height)), min(height / 1.9, width / 3.3)

    actions = _animate_stacking, _animate_head, _animate_watering

    @lru_cache(len(actions))
    def render_static_layer(action_index: int) -> Image:
        """Renders everything that is static during one action."""
        image = demo_sweep(width=width, height=height, degrees=0).image[0].copy()
        idle_shapes = [
            shape
            for index, create_shapes in enumerate(actions)
            if index != action_index
            for shape in create_shapes(float(index < action_index))
        ]
        draw_shapes(image, _create_static_shapes() + idle_shapes, origin, scale)
        return image

    def render_frame(index: int) -> Image:
        action_index, remainder = divmod(len(actions) * index, frames)
        image = render_static_layer(action_index).copy()
        progress = np.clip((remainder / frames - _PAUSE_FRACTION) / _MOTION_FRACTION, 0, 1)
        draw_shapes(image, actions[action_index](progress), origin, scale)
        return image

    return Clip(render_frame, Timeline(frames))


def _create_static_shapes() -> list[Shape]:
    return [
        create_capsule(0.9j, 1.15j, 0.07, JOINT_COLOUR),
        Shape(0.62j, 0.31 + 0.4j, 0.18, SHELL_COLOUR),
        Shape(0.7j, 0.17 + 0.13j, 0.06, (236, 246, 250), bevel=0.5),
        *(
            create_circle(0.1 * index + 0.7j, 0.034, colour)
            for index, colour in enumerate((_RED, ACCENT_COLOUR, _GREEN), -1)
        ),
        *(create_capsule(x, x + 0.2j, 0.06, _WOOD) for x in (-1.4, 1.4)),
        Shape((_BENCH_HEIGHT - 0.06) * 1j, 1.58 + 0.06j, 0.04, _WOOD, bevel=0.6),
        _create_block(-1.25 + (_BENCH_HEIGHT + 0.1) * 1j, _PURPLE),
        _create_block(-1.25 + (_BENCH_HEIGHT + 0.3) * 1j, _GREEN),
    ]


def _create_block(centre: complex, colour: tuple[int, int, int]) -> Shape:
    return Shape(centre, 0.1 + 0.1j, 0.03, colour, bevel=0.7)


def _interpolate_keyframes(progress: float, *keyframes: complex) -> complex:
    """Interpolates evenly spaced `keyframes` with ease-in and ease-out, for `progress` 0 to 1."""
    position = progress * (len(keyframes) - 1)
    index = min(int(position), len(keyframes) - 2)
    start, end = keyframes[index : index + 2]
    return complex(start + (end - start) * np.sin(np.pi / 2 * (position - index)) ** 2)


def _create_arm_shapes(side: int, hand: complex) -> list[Shape]:
    """Solves two-link inverse kinematics for `hand`. `side` is -1 for left and 1 for right."""
    shoulder = side * 0.36 + 0.84j
    offset = hand - shoulder
    bend = np.sqrt(max(0, _ARM_SEGMENT_LENGTH**2 - abs(offset / 2) ** 2))
    elbow = shoulder + offset / 2 + side * 1j * bend * offset / abs(offset)
    segments = [
        create_capsule(shoulder, elbow, 0.045, JOINT_COLOUR),
        create_capsule(elbow, hand, 0.055, SHELL_COLOUR),
    ]
    return segments + [
        create_circle(joint, 0.075, ACCENT_COLOUR) for joint in (shoulder, elbow, hand)
    ]


def _animate_stacking(progress: float) -> list[Shape]:
    rest_position = -1.0 + 0.72j
    pickup_position = -0.88 + (_BENCH_HEIGHT + 0.25) * 1j
    release_position = -1.25 + (_BENCH_HEIGHT + 0.65) * 1j
    hand = _interpolate_keyframes(
        progress, rest_position, pickup_position, -1.08 + 1.05j, release_position, -1.18 + 1.15j
    )
    grip = pickup_position if progress < 0.25 else release_position if progress > 0.75 else hand
    return [_create_block(grip - 0.15j, _RED), *_create_arm_shapes(-1, hand)]


def _animate_head(progress: float) -> list[Shape]:
    gaze = _interpolate_keyframes(progress, 0, -1, 1, 0).real
    return create_head_shapes(1.3j + 0.03 * gaze, -0.24 * gaze, gaze, 0)


def _animate_watering(progress: float) -> list[Shape]:
    rest_position, pour_position = 0.8 + (_BENCH_HEIGHT + 0.24) * 1j, 1.1 + 1.1j
    hand = _interpolate_keyframes(
        progress, rest_position, pour_position, pour_position + 0.04, pour_position, rest_position
    )
    tilt = _interpolate_keyframes(progress, 0, 0, -0.75, 0, 0).real
    rotation, growth = np.exp(1j * tilt), _interpolate_keyframes(progress, 0, 0, 0.3, 1, 1).real
    spout, bud = hand + (0.3 - 0.02j) * rotation, 1.44 + (_BENCH_HEIGHT + 0.26 + 0.22 * growth) * 1j
    drop_phases = (9 * progress + np.arange(5 if tilt < -0.25 else 0) / 5) % 1
    petals = bud + 0.1 * growth * np.exp(2j * np.pi * np.arange(6) / 6)
    return [
        create_capsule(1.44 + _BENCH_HEIGHT * 1j + 0.1j, bud, 0.018, _GREEN),
        *(create_circle(petal, 0.02 + 0.04 * growth, _RED) for petal in petals),
        create_circle(bud, 0.05, ACCENT_COLOUR),
        *(
            create_circle(spout + 0.08 * phase - 0.3j * phase * phase, 0.018, (120, 200, 255))
            for phase in drop_phases
        ),
        Shape(1.44 + (_BENCH_HEIGHT + 0.1) * 1j, 0.12 + 0.1j, 0.04, (206, 104, 70), bevel=0.7),
        create_capsule(hand + (0.08 - 0.17j) * rotation, spout, 0.022, _STEEL),
        Shape(hand - 0.14j * rotation, 0.12 + 0.1j, 0.04, _STEEL, tilt),
        *_create_arm_shapes(1, hand),
    ]
