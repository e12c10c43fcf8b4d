"""Converts `--select`, `--exclude` and `--method` to the guide of the object tracker."""

from dataclasses import replace

import numpy as np

from nodeflow import Clip, Image, InputError, ObjectMasks, Point, Prompt, Prompts, Selection, node
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.matte.selection.tracker import MAX_OBJECT_COUNT
from nodeflow_nodes.people.model import MethodName
from nodeflow_nodes.shots.types import Shots


@node(keywords=("select", "exclude", "click", "box", "prompt", "interactive segmentation"))
def mark_objects(
    frames: Clip[Image],
    shots: Shots | None = None,
    selection: Selection | None = None,
    *,
    prompts: Prompts,
    exclude: bool = False,
) -> Selection:
    """Adds points and boxes to a selection, in coordinates that exclude any black bars.

    Args:
        frames: The input clip, to which the prompts refer.
        shots: The clip's shots, with their bars.
        selection: The selection to extend.
        prompts: A point FRAME:X,Y or a box FRAME:X0,Y0,X1,Y1 for each object, from 0 to 1.
        exclude: Whether the objects are left out instead of kept.
    """
    name, length = "exclude" if exclude else "select", frames.timeline.length
    selection = selection or Selection()
    all_prompts = list(getattr(selection, name))
    if (count := len(all_prompts) + len(prompts)) > MAX_OBJECT_COUNT:
        raise InputError(f"'{name}' accepts at most {MAX_OBJECT_COUNT} prompts, but has {count}.")
    for prompt in prompts:
        if length is not None and prompt.frame >= length:
            raise InputError(
                f"'{name}' cannot be {prompt}: the frame must be from 0 to {length - 1}, "
                f"because the input has {length} frames."
            )
        margins = shots.get_shot(prompt.frame).layout.margins if shots else (0, 0)
        if any(margins):
            all_prompts.append(_crop_prompt(prompt, np.divide(margins, get_size(frames[0]))))
        else:
            all_prompts.append(prompt)
    return replace(selection, **{name: tuple(all_prompts)})


@node(switch=True, output="guide", keywords=("plugin", "sam", "segmentation method"))
def apply_method(
    selection: Selection | None = None,
    frames: Clip[Image] | None = None,
    automatic: ObjectMasks | None = None,
    *,
    method: MethodName = "auto",
) -> Selection | None:
    """Outputs the selection. For a `method` from a plugin, the plugin's node replaces this one.

    Args:
        selection: The user's prompts, if there are any.
        frames: For a plugin's node: the clip at full size, without its bars.
        automatic: For a plugin's node: the masks that the built-in cues compute.
        method: The value of `--method`.
    """
    return selection


def _crop_prompt(prompt: Prompt, margins: np.ndarray) -> Prompt:
    """Converts a prompt to the area within `margins`, which are fractions of the frame."""
    corners = (np.array([prompt.top_left, prompt.bottom_right]) - margins) / (1 - 2 * margins)
    if (corners[1] < 0).any() or (corners[0] > 1).any():
        raise InputError(f"The prompt {prompt} must be on the image, but it is on a black bar.")
    top_left, bottom_right = corners.clip(0, 1).tolist()
    return Prompt(prompt.frame, Point(*top_left), Point(*bottom_right))
