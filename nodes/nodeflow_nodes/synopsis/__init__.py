"""Object movements synopsis (Nie et al. 2014): a shorter clip in which parts move together.

The packages are its stages, in this order:

- `partition` divides each frame into parts. A zone is a fixed region of the frame, and a cut-out
  is a matte that moves.
- `analysis` measures how fast the parts move, and how they are joined.
- `assembling` chooses a source frame for each part in each output frame.
- `stitching` shifts joined cut-outs until their boundaries coincide.
- `compositing` renders the output frames.

Objects that pass through the scene bypass those stages. `tubes` tracks them, erases them from the
frames that are partitioned, shifts them in time, and draws them over the result. `provenance` maps
the result back to the source.

In array shapes, K is the number of parts, N of source frames, M of output frames, and W of
candidate source frames for one output frame. Section, figure and equation numbers are the paper's.
"""

from nodeflow_nodes.synopsis.activity import detect_active_shots, find_activity
from nodeflow_nodes.synopsis.analysis.boundaries import partition_boundaries
from nodeflow_nodes.synopsis.analysis.importance import part_speeds
from nodeflow_nodes.synopsis.analysis.observation import observe_parts
from nodeflow_nodes.synopsis.analysis.part_graph import part_graph
from nodeflow_nodes.synopsis.assembling.assembly_problem import assembly_problem
from nodeflow_nodes.synopsis.assembling.belief_propagation import lbp_assembler
from nodeflow_nodes.synopsis.assembling.length import synopsis_length
from nodeflow_nodes.synopsis.assembling.schedule import schedule_parts
from nodeflow_nodes.synopsis.assembling.write_plan import write_plan
from nodeflow_nodes.synopsis.compositing.clean_plate import (
    clean_plate,
    collect_plates,
    select_plate,
)
from nodeflow_nodes.synopsis.compositing.composite import composite_parts
from nodeflow_nodes.synopsis.compositing.gather import gather_parts
from nodeflow_nodes.synopsis.compositing.layers import place_parts
from nodeflow_nodes.synopsis.downscale import shrink_parts
from nodeflow_nodes.synopsis.partition.articulated_body import cut_figure, find_figure
from nodeflow_nodes.synopsis.partition.cropping import crop_parts
from nodeflow_nodes.synopsis.partition.matting import matte_curves
from nodeflow_nodes.synopsis.partition.part_io import load_mattes, read_parts, save_curves
from nodeflow_nodes.synopsis.partition.rotoscoping import follow_curves
from nodeflow_nodes.synopsis.partition.stabilization import (
    measure_shake,
    steady_frame,
    steady_parts,
)
from nodeflow_nodes.synopsis.partition.zones import add_zones, find_zones
from nodeflow_nodes.synopsis.provenance.page import WritePage
from nodeflow_nodes.synopsis.provenance.regions import locate_parts
from nodeflow_nodes.synopsis.provenance.timestamps import draw_timestamps
from nodeflow_nodes.synopsis.stitching.boundary_matching import stitching_problem
from nodeflow_nodes.synopsis.stitching.levenberg_marquardt import lm_stitcher
from nodeflow_nodes.synopsis.tubes.background import clean_frames, erase_tubes, select_plan
from nodeflow_nodes.synopsis.tubes.compositing import composite_tubes
from nodeflow_nodes.synopsis.tubes.detection import find_tubes
from nodeflow_nodes.synopsis.tubes.timing import place_tubes, time_tubes
from nodeflow_nodes.synopsis.views import VIEWS

__all__ = [
    "VIEWS",
    "WritePage",
    "add_zones",
    "assembly_problem",
    "clean_frames",
    "clean_plate",
    "collect_plates",
    "composite_parts",
    "composite_tubes",
    "crop_parts",
    "cut_figure",
    "detect_active_shots",
    "draw_timestamps",
    "erase_tubes",
    "find_activity",
    "find_figure",
    "find_tubes",
    "find_zones",
    "follow_curves",
    "gather_parts",
    "lbp_assembler",
    "lm_stitcher",
    "load_mattes",
    "locate_parts",
    "matte_curves",
    "measure_shake",
    "observe_parts",
    "part_graph",
    "part_speeds",
    "partition_boundaries",
    "place_parts",
    "place_tubes",
    "read_parts",
    "save_curves",
    "schedule_parts",
    "select_plan",
    "select_plate",
    "shrink_parts",
    "steady_frame",
    "steady_parts",
    "stitching_problem",
    "synopsis_length",
    "time_tubes",
    "write_plan",
]
