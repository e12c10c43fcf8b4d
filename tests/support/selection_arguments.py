"""Conformance arguments for the nodes that are in a plan only with `--select` or `--matte`."""

from nodeflow import Clip, Image, Matte, Prompt, Selection
from nodeflow.testing import sample
from nodeflow_nodes.matte import collect_masks
from nodeflow_nodes.matte.selection.objects import FrameObjects

_PROMPTS = (Prompt.from_text("1:0.25,0.3,0.5,0.9"),)
_SELECTION = Selection(_PROMPTS)
_MASKS = collect_masks(sample(Clip[Matte]))

SELECTION_ARGUMENTS = {
    "mark_objects": {"prompts": _PROMPTS, "shots": None, "selection": None},
    "apply_method": {"selection": _SELECTION, "automatic": _MASKS},
    "track_objects": {"automatic": _MASKS, "guide": _SELECTION, "shots": None},
    "follow_objects": {"tracks": _MASKS, "selection": _SELECTION, "shot": None},
    "extract_object": {"objects": FrameObjects(_MASKS.get_labels(0), 1.0), "number": 1},
    "import_matte": {"mattes": sample(Clip[Image]), "selection": None},
}
