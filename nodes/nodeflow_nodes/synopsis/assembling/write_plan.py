"""Export of the plan as a JSON file for other tools."""

import json
from typing import Annotated

from nodeflow import Destination, FileExtension, InputError, Plan, is_path, node, staged
from nodeflow_nodes.synopsis.tubes.types import TubePlan


@node(keywords=("export", "JSON", "edit list"))
def write_plan(
    plan: Plan,
    tube_plan: TubePlan | None = None,
    *,
    path: Annotated[Destination, FileExtension(".json")],
) -> None:
    """Writes the source frame of each part in each output frame, as JSON.

    Args:
        plan: From an assembler.
        tube_plan: From `place_tubes`. It adds `"tubes": {name: {"start": S, "frames": [...]}}`.
        path: The output file. It contains `{"plan": 1, "length": M, "parts": {name: [M frames]}}`.
    """
    if path == "null":
        return
    if not is_path(path):
        raise InputError(f"'path' is invalid: expected a JSON file for the plan, got '{path}'.")
    parts = dict(zip(plan.names, plan.frames.tolist(), strict=True))
    content = {"plan": 1, "length": plan.frames.shape[1], "parts": parts}
    if tube_plan and tube_plan.tracks:
        content["tubes"] = {
            track.name: {"start": track.start, "frames": track.frames.tolist()}
            for track in tube_plan.tracks
        }
    try:
        with staged(path) as temporary_path:
            temporary_path.write_text(json.dumps(content) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
