"""Sample files for the built-in graphs, rendered from the demo footage."""

from nodeflow import Example, Sample
from nodeflow_nodes.demo.footage import demo_sweep, demo_take
from nodeflow_nodes.demo.lake import sunset_lake
from nodeflow_nodes.demo.synopsis_clip import demo_chores
from nodeflow_nodes.media import save

_INPUT_CLIP = Sample(
    "take.mp4", lambda path: save(path, demo_take(width=960, height=540, frames=150).image)
)
_BACKGROUND_PAN = Sample(
    "sweep.mp4", lambda path: save(path, demo_sweep(width=960, height=540).image)
)
_SYNOPSIS_CLIP = Sample("chores.mp4", lambda path: save(path, demo_chores(width=960, height=540)))
_LAKE_IMAGE = Sample("lake.jpg", lambda path: save(path, sunset_lake()))
_FOOTAGE = {"input": _INPUT_CLIP, "background": _BACKGROUND_PAN}
# The foreground is a robot, so the person segmentation model does not need to be downloaded.
_OFFLINE_PARAMETERS = {"method": "change"}
_DEMO_GRAPHS = "blur-background", "insert-object", "stylize", "camouflage"

EXAMPLES = [
    Example(None, _FOOTAGE),
    Example("panorama", {"input": _BACKGROUND_PAN}),
    Example("replace-background", {**_FOOTAGE, "image": _LAKE_IMAGE}, True, _OFFLINE_PARAMETERS),
    *(Example(graph, _FOOTAGE, True, _OFFLINE_PARAMETERS) for graph in _DEMO_GRAPHS),
    Example("synopsis", {"input": _SYNOPSIS_CLIP}, demo=True),
]
