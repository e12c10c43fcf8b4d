"""Runs the person network only on the frames that need it."""

import numpy as np

from nodeflow import Image, Matte, Previous, Time, node
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.people.model import PersonModel
from nodeflow_nodes.people.segmentation import compute_crop_box, is_close_up
from nodeflow_nodes.shots.types import Shot

_FULL_FRAME_INTERVAL = 15  # Frames between full-frame runs, which detect a person who enters.
_START_FRAME_COUNT = 2  # The initial frames of a shot, whose feedback is from the previous shot.


@node(output="people", keywords=("person segmentation", "selfie", "neural network"))
def track_people(
    image: Image,
    model: PersonModel | None,
    prior: Previous[ForegroundPrior],
    mask: Previous[Matte],
    time: Time,
    shot: Shot | None = None,
) -> Matte | None:
    """Computes the person probability on the frames for which the plate alone is insufficient.

    The network is slower than the rest of the matte, so it runs only on request and on every 15th
    frame. On the other frames the output is None. A distant person is segmented in a crop. Odd
    frames are mirrored, so that errors average out.

    Args:
        image: The downscaled frame.
        model: The network, from `load_person_model`.
        prior: The prior of an earlier frame, which specifies whether the network is needed.
        mask: The foreground mask of an earlier frame.
        shot: The frame's shot.
    """
    if model is None:
        return None
    is_start = shot is not None and time.index - shot.start < _START_FRAME_COUNT
    mirror = time.index % 2 == 1
    if prior is None or mask is None or is_start or time.index % _FULL_FRAME_INTERVAL == 0:
        return model.segment_image(image, mirror=mirror)
    if not prior.requests_people:
        return None
    is_distant = prior.people is not None and not is_close_up(prior.people)
    box = compute_crop_box(mask, np.shape(image)) if is_distant else None
    return model.segment_image(image, box, mirror=mirror)
