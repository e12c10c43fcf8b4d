"""Dense optical flow between the frames of a block, and propagation of values along it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Clip, Field, Image, Matte, node, parallel_map
from nodeflow_nodes.imaging.channels import convert_to_greyscale, convert_to_rgb
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size, resample_image

MIN_FLOW_SIDE = 48  # Pixels. The image pyramid of DIS optical flow needs at least this size.
_OCCLUSION_ERROR = 14.0  # Intensity levels. A larger warping error means an occlusion.
_REFINEMENT_ITERATION_COUNT = 3  # Variational refinement iterations per pyramid level.
_CHANNEL_MEAN = np.full((1, 3), 1 / 3)


@dataclass(frozen=True, eq=False)
class Correspondence:
    """The dense correspondence from a frame to a neighbouring frame.

    Attributes:
        flow: float32, height x width x 2: the displacement in pixels.
        error: The mean absolute colour difference after warping, per pixel.
        visibility: From 1 where the pixel is visible in both frames, to 0 where it is occluded.
    """

    flow: np.ndarray
    error: Field
    visibility: Field


@dataclass(frozen=True, eq=False)
class FrameFlow:
    """A half-size frame and its flow. One direction is None at either end of a block."""

    image: Image
    forward: Correspondence | None
    backward: Correspondence | None


@node(output="flow", keywords=("motion vectors", "motion estimation"))
def compute_flow(frames: Clip[Image]) -> Clip[FrameFlow]:
    """Computes DIS optical flow from every frame to both of its neighbours, at half size.

    Args:
        frames: The frames of one block, from `load_block`.
    """
    half_size = get_size(downscale_image_by_factor(frames[0], 2))
    greys = [convert_to_greyscale(frame) for frame in frames]
    half_frames = [convert_to_rgb(resample_image(frame, half_size)) for frame in frames]

    def match_frames(source: int, target: int) -> Correspondence | None:
        if not 0 <= target < len(greys):
            return None
        flow = estimate_flow(greys[source], greys[target], half_size)
        error = measure_warp_error(half_frames[source], half_frames[target], flow)
        visibility = np.exp(-0.5 * (cv2.blur(error, (3, 3)) / _OCCLUSION_ERROR) ** 2)
        return Correspondence(flow, error, visibility)

    def compute_frame_flow(index: int) -> FrameFlow:
        forward, backward = match_frames(index, index + 1), match_frames(index, index - 1)
        return FrameFlow(half_frames[index], forward, backward)

    return Clip.of(parallel_map(compute_frame_flow, range(len(greys))), frames.timeline.rate)


def estimate_flow(source: Matte, target: Matte, size: Size) -> np.ndarray:
    """Returns the DIS optical flow between two grey images, in pixels of an image of `size`."""
    width, height = (max(side, MIN_FLOW_SIDE) for side in get_size(source))
    source, target = (resample_image(grey, (width, height)) for grey in (source, target))
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    solver.setVariationalRefinementIterations(_REFINEMENT_ITERATION_COUNT)
    flow = resample_image(solver.calc(source, target, np.zeros(0)), size)
    flow *= np.divide(size, (width, height), dtype=np.float32)
    return flow


def warp_image(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Samples `image` at every pixel position plus its `flow` vector."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)


def measure_warp_error(source: Image, target: Image, flow: np.ndarray) -> Field:
    """Returns the mean absolute difference between `source` and `target` along `flow`."""
    difference = cv2.absdiff(source, warp_image(target, flow))
    return cv2.transform(difference.astype(np.float32), _CHANNEL_MEAN)


def propagate_values(
    values: Sequence[Field | None], flows: Sequence[FrameFlow], decay: float
) -> list[Field]:
    """Averages `values` along the flow trajectories, forward and backward in time.

    A sample at a distance of k frames has a weight of `decay^k`, times the product of the
    visibilities along its trajectory. A frame whose value is None is filled from its neighbours.
    """
    zeros = np.zeros(flows[0].image.shape[:2], np.float32)
    samples = [cv2.merge([zeros] * 2 if value is None else [value, zeros + 1]) for value in values]

    def accumulate_samples(
        order: range, links: list[Correspondence | None]
    ) -> dict[int, np.ndarray]:
        sums: dict[int, np.ndarray] = {}
        for index in order:
            sums[index] = samples[index]
            if link := links[index]:
                weight = cv2.merge([decay * link.visibility] * 2)
                sums[index] = sums[index] + weight * warp_image(sums[index - order.step], link.flow)
        return sums

    indices = range(len(samples))
    past = accumulate_samples(indices, [frame.backward for frame in flows])
    future = accumulate_samples(indices[::-1], [frame.forward for frame in flows])
    totals = (past[index] + future[index] - samples[index] for index in indices)
    return [total[..., 0] / (total[..., 1] + np.float32(1e-6)) for total in totals]
