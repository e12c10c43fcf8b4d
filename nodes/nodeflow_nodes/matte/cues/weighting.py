"""Selects, per frame, the cues that locate the foreground."""

import numpy as np

from nodeflow import Lazy, Matte, Pose, Previous, node
from nodeflow_nodes.camera.background_warp import reproject_image
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.morphology import select_range
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size, resample_image
from nodeflow_nodes.matte.cues.priors import (
    build_change_prior,
    build_saliency_prior,
    is_rejected_by_plate,
    select_initial_foreground,
)
from nodeflow_nodes.matte.cues.state import Observation, ShotState
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood
from nodeflow_nodes.matte.look_ahead.blocks import Saliency
from nodeflow_nodes.shots.types import Shot

# Below this plate reliability, a file input uses look-ahead even if it has a background.
_MIN_PLATE_RELIABILITY = 0.4
_MIN_MASK_COVERAGE = 64  # Out of 255: a half-size pixel is foreground if a quarter of it is.


@node(output="prior", preroll=8, keywords=("cue fusion", "prior", "gating"))
class WeighCues:
    """Selects the cues for the shot, and limits the plate's weight according to its reliability.

    For a file, look-ahead saliency locates the foreground if the plate is unreliable, or if the
    camera moves and the panorama was built from that file. Otherwise a difference from the plate is
    foreground if it is adjacent to the foreground, shows a person or moves. The person network
    labels the pixels that are missing from the plate.

    Args:
        likelihood: The background likelihood, from `compare_to_plate`.
        pose: The camera pose of the current frame.
        previous_pose: The camera pose of an earlier frame.
        mask: The foreground mask of an earlier frame.
        people: The person probability, on the frames for which it was computed.
        current_people: The person probability on demand, for a sudden change when `people` is None.
        saliency: The look-ahead saliency, from `select_saliency`.
        shot: The frame's shot.
        privacy: Once a person has been detected, keep only people and the objects that they hold.
    """

    def __init__(self) -> None:
        self._state: ShotState | None = None

    def __call__(
        self,
        likelihood: BackgroundLikelihood,
        pose: Pose,
        previous_pose: Previous[Pose],
        mask: Previous[Matte],
        people: Matte | None = None,
        current_people: Lazy[Matte] | None = None,
        saliency: Lazy[Saliency] | None = None,
        shot: Shot | None = None,
        *,
        privacy: bool = False,
    ) -> ForegroundPrior:
        shot = shot or Shot()
        half_grey = downscale_image_by_factor(convert_to_greyscale(likelihood.image), 2)
        state = self._state
        if state is None or state.shot != shot or state.gate.size != get_size(half_grey):
            state = self._state = ShotState(shot, half_grey, pose)
        state.advance_frame(half_grey, pose, people)

        foreground = np.zeros_like(half_grey)
        if mask is not None and previous_pose and not (state.is_tracking_start and pose.confidence):
            # Use both masks: the foreground may be fixed in the frame or fixed in the world.
            foreground = select_range(resample_image(mask, state.gate.size), _MIN_MASK_COVERAGE)
            foreground |= select_range(reproject_image(foreground, previous_pose, pose), 128)
        observation = Observation.from_likelihood(likelihood, half_grey, foreground, shot)
        state.update_plate_reliability(observation, likelihood.noise_variance)

        is_call = state.is_close_up or (privacy and state.has_person)
        is_plate_unreliable = (
            state.plate_reliability < _MIN_PLATE_RELIABILITY and not state.has_person
        )
        needs_saliency = (shot.has_camera_motion or is_plate_unreliable) and not is_call
        result = saliency() if needs_saliency and saliency else None
        if result and not is_rejected_by_plate(state, observation, result):
            return build_saliency_prior(state, observation, result)
        if state.is_tracking_start:
            observation = select_initial_foreground(state, observation, saliency, privacy=privacy)
        return build_change_prior(state, observation, current_people, privacy=privacy)
