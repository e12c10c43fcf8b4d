"""The demo's foreground: an animated robot that consists of shaded, rounded shapes."""

from itertools import pairwise

import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.demo.shapes import Shape, create_capsule, create_circle, draw_shapes

SHELL_COLOUR, JOINT_COLOUR, ACCENT_COLOUR = (24, 164, 204), (40, 58, 112), (255, 198, 40)
_VISOR_COLOUR, _FACE_COLOUR = (14, 22, 52), (150, 255, 244)


def draw_robot(
    image: Image,
    origin: tuple[float, float],
    scale: float,
    gait_phase: float,
    velocity: float,
    seconds: float,
) -> Matte:
    """Draws the robot on `image` in place, and returns its matte.

    Args:
        image: The RGB frame.
        origin: The pixel coordinates of the ground point between the robot's feet.
        scale: Pixels per metre.
        gait_phase: The phase of the walk cycle, in radians.
        velocity: From -1 (left) to 1 (right). Near 0, the robot stands and waves.
        seconds: The time, for the animations that do not depend on the gait.
    """
    return draw_shapes(image, _create_robot_shapes(gait_phase, velocity, seconds), origin, scale)


def _compute_limb_offset(length: float, angle: float) -> complex:
    """Returns the vector x + ih of a limb that is `angle` radians from pointing down."""
    return complex(length * np.sin(angle), -length * np.cos(angle))


def _create_robot_shapes(gait_phase: float, velocity: float, seconds: float) -> list[Shape]:
    """Returns the robot's shapes in back-to-front order."""
    hips = 1j * (0.56 + 0.018 * abs(velocity) * np.cos(2 * gait_phase))
    legs, arms = [], []
    for side in -1, 1:
        swing, lift = side * np.sin(gait_phase), max(0, side * np.cos(gait_phase) * velocity)
        hip = hips + side * 0.11
        ankle = side * 0.11 + 0.2 * swing * abs(velocity) + (0.11 + 0.1 * lift) * 1j
        knee = (hip + ankle) / 2 + velocity * (0.03 + 0.07 * lift)
        foot = ankle + 0.05 * velocity - 0.05j
        legs += [
            create_capsule(hip, knee, 0.055, JOINT_COLOUR),
            create_capsule(knee, ankle, 0.068, SHELL_COLOUR),
            Shape(foot, 0.125 + 0.062j, 0.06, ACCENT_COLOUR, -0.3 * lift * velocity),
        ]
        wave_weight = np.clip(1.5 - 2 * abs(velocity), 0, 1) * (side > 0)
        wave_weight = wave_weight * wave_weight * (3 - 2 * wave_weight)
        upper_arm_angle = side * 0.32 - 0.35 * swing * abs(velocity) + 1.4 * wave_weight
        forearm_angle = (
            upper_arm_angle + 0.35 * velocity + wave_weight * (0.9 + 0.45 * np.sin(9 * seconds))
        )
        shoulder = hips + side * 0.29 + 0.38j
        elbow = shoulder + _compute_limb_offset(0.21, upper_arm_angle)
        hand = elbow + _compute_limb_offset(0.21, forearm_angle)
        arms += [
            create_capsule(shoulder, elbow, 0.046, JOINT_COLOUR),
            create_capsule(elbow, hand, 0.058, SHELL_COLOUR),
            create_circle(hand, 0.08, ACCENT_COLOUR),
            create_circle(shoulder, 0.078, ACCENT_COLOUR),
        ]
    chest = hips + 0.25j + 0.05 * velocity
    body = [
        create_capsule(hips + 0.4j, hips + 0.6j, 0.07, JOINT_COLOUR),
        Shape(hips + 0.22j, 0.265 + 0.27j, 0.17, SHELL_COLOUR),
        Shape(chest, 0.145 + 0.12j, 0.06, (236, 246, 250), bevel=0.5),
    ]
    for bar in range(4):
        half_height = 0.045 + 0.03 * np.sin(5 * seconds + 1.7 * bar)
        centre = chest + 0.058 * (bar - 1.5) + (half_height - 0.075) * 1j
        body.append(Shape(centre, complex(0.019, half_height), 0.014, (244, 84, 96), bevel=0))
    tilt = 0.05 * np.sin(gait_phase) * velocity + 0.1 * (1 - abs(velocity)) * np.sin(2.5 * seconds)
    return legs + body + create_head_shapes(hips + 0.77j, tilt, velocity, seconds) + arms


def create_head_shapes(centre: complex, tilt: float, gaze: float, seconds: float) -> list[Shape]:
    """Returns the head's shapes. `tilt` is in radians, and `gaze` is from -1 (left) to 1."""

    def transform_offset(offset: complex) -> complex:
        return complex(centre + offset * np.exp(1j * tilt))

    gaze_offset = 0.055 * gaze
    antenna_tip = transform_offset(0.41j - 0.05 * gaze + 0.02 * np.sin(7 * seconds))
    eyes = [transform_offset(1.3 * gaze_offset + x + 0.03j) for x in (-0.11, 0.11)]
    eye_half_size = 0.04 + (0.014j if seconds % 2.6 > 2.45 else 0.062j)  # The eyes blink.
    eye_radius = min(0.04, eye_half_size.imag)
    smile = [
        transform_offset(1.3 * gaze_offset - 0.015j + _compute_limb_offset(0.085, angle))
        for angle in np.linspace(-0.7, 0.7, 5)
    ]
    return [
        create_capsule(transform_offset(0.2j), antenna_tip, 0.016, JOINT_COLOUR),
        create_circle(antenna_tip, 0.05, (244, 84, 96)),
        Shape(transform_offset(-0.3 * gaze_offset), 0.385 + 0.09j, 0.05, ACCENT_COLOUR, tilt),
        Shape(centre, 0.33 + 0.245j, 0.18, SHELL_COLOUR, tilt),
        Shape(transform_offset(gaze_offset), 0.245 + 0.165j, 0.12, _VISOR_COLOUR, tilt, bevel=0.3),
        *(Shape(eye, eye_half_size, eye_radius, _FACE_COLOUR, tilt, bevel=0) for eye in eyes),
        *(create_capsule(start, end, 0.011, _FACE_COLOUR) for start, end in pairwise(smile)),
    ]
