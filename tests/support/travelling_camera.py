"""A camera that travels through a scene of known geometry: a wall, a floor and a nearer board."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from nodeflow import Clip, Pose, Time, Timeline
from nodeflow_nodes.tracking import SelectTrack, prepare_tracking_frame, track_features

TEXTURE_SIDE = 1024
# The corner and the two edges of each plane, from back to front. The y axis points down.
PLANES = {
    "wall": np.array([[-9, -16.5, 9], [18, 0, 0], [0, 18, 0]]),
    "floor": np.array([[-5, 1.5, 9], [12, 0, 0], [0, 0, -8]]),
    "board": np.array([[1.2, -1.0, 6.4], [2.4, 0, -0.9], [0, 2.5, 0]]),
}


@cache
def create_texture(seed):
    rng = np.random.default_rng(seed)
    octaves = (rng.normal(0, 26, (side, side, 3)) for side in (12, 48, 160))
    size = TEXTURE_SIDE, TEXTURE_SIDE
    texture = 120 + sum(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC) for noise in octaves)
    return texture.clip(0, 230).astype(np.uint8)


@dataclass(frozen=True)
class TravellingCamera:
    """A shaking camera that moves by `travel` and pans by `pan` radians as a subject passes."""

    size: tuple[int, int] = (320, 180)
    frame_count: int = 24
    travel: tuple[float, float, float] = (1.0, 0, 0.8)
    pan: float = -0.05
    seed: int = 0

    def get_pose(self, index):
        time = index / (self.frame_count - 1)
        angles = 0.01 * np.sin(9 * time), self.pan * time, 0.02 * np.sin(5 * time)
        return Pose(cv2.Rodrigues(np.array(angles))[0], 0.85 * self.size[0] / np.hypot(*self.size))

    def get_homography(self, plane, index):
        """Maps the coordinates of `plane`, from 0 to 1, to pixels."""
        (width, height), time = self.size, index / (self.frame_count - 1)
        rotation = self.get_pose(index).rotation
        camera = np.diag([0.85 * width, 0.85 * width, 1])
        camera[:2, 2] = (width - 1) / 2, (height - 1) / 2
        corner, x_edge, y_edge = PLANES[plane]
        origin = corner - np.multiply(self.travel, time)
        return camera @ rotation.T @ np.column_stack([x_edge, y_edge, origin])

    def map_points(self, plane, points, reference, index):
        """Maps `points` from frame `reference` to their true pixel positions on frame `index`."""
        source, target = (self.get_homography(plane, i) for i in (reference, index))
        return cv2.perspectiveTransform(np.array([points], float), target @ np.linalg.inv(source))[
            0
        ]

    def render_frame(self, index):
        """Returns the image and the subject's matte."""
        width, height = self.size
        size = 2 * width, 2 * height
        image = np.zeros((*size[::-1], 3), np.uint8)
        upscale = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
        for number, plane in enumerate(PLANES):
            matrix = upscale @ self.get_homography(plane, index) / [TEXTURE_SIDE, TEXTURE_SIDE, 1]
            texture = create_texture(4 * self.seed + number)
            cv2.warpPerspective(texture, matrix, size, image, borderMode=cv2.BORDER_TRANSPARENT)
        image = cv2.resize(image, self.size, interpolation=cv2.INTER_AREA)
        left = round(width * (0.05 + 0.6 * index / self.frame_count))
        box = np.s_[height // 6 : height, left : left + width // 6]
        matte = np.zeros((height, width), np.uint8)
        matte[box] = 255
        image[box] = create_texture(4 * self.seed + 3)[: len(matte[box]), : width // 6]
        noise = np.random.default_rng([self.seed, index]).normal(0, 2, image.shape)
        return (image + noise).clip(0, 255).astype(np.uint8), matte


@cache
def track_rendered_frames(camera, has_matte=True):
    """Returns the images, mattes and tracks of all frames. The poses ignore the travel."""
    images, mattes = zip(*map(camera.render_frame, range(camera.frame_count)), strict=True)
    poses = [camera.get_pose(index) for index in range(camera.frame_count)]
    frames = [
        prepare_tracking_frame(image, matte if has_matte else None, pose)
        for image, matte, pose in zip(images, mattes, poses, strict=True)
    ]
    features, timeline = track_features(Clip.of(frames)), Timeline(camera.frame_count)
    tracks = [
        SelectTrack()(images[index], lambda _: features, pose, None, Time(index, timeline=timeline))
        for index, pose in enumerate(poses)
    ]
    return images, mattes, tracks
