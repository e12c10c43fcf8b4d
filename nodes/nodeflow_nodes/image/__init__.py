"""General-purpose image nodes: compositing, geometry, colour, matte operations and text."""

from nodeflow_nodes.image.blur import blur
from nodeflow_nodes.image.chroma_key import chroma_key
from nodeflow_nodes.image.colour import blend, colour_grade, solid
from nodeflow_nodes.image.composite import composite, with_alpha
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.image.geometry import crop, resize, side_by_side, transform
from nodeflow_nodes.image.matte_conversion import (
    adjust_levels,
    despill,
    extract_channel,
    insert_channel,
)
from nodeflow_nodes.image.matte_operations import (
    combine_mattes,
    grow_matte,
    invert_matte,
    shrink_matte,
)
from nodeflow_nodes.image.text import text

__all__ = [
    "adjust_levels",
    "blend",
    "blur",
    "chroma_key",
    "colour_grade",
    "combine_mattes",
    "composite",
    "crop",
    "despill",
    "downscale",
    "extract_channel",
    "grow_matte",
    "insert_channel",
    "invert_matte",
    "resize",
    "shrink_matte",
    "side_by_side",
    "solid",
    "text",
    "transform",
    "with_alpha",
]
