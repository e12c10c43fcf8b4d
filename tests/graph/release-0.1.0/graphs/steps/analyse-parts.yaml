nodeflow: 1
description: Measures how fast each part moves, and where the parts meet.
inputs:
  parts:
    help: The frames and their parts.
nodes:
  small:
    node: shrink_parts
    parts: $parts
  speeds:
    node: part_speeds
    parts: small.parts
    earlier: small.parts
  boundaries:
    node: partition_boundaries
    parts: small.parts
  observe:
    node: observe_parts
    parts: small.parts
    speeds: speeds.speeds
    boundaries: boundaries.boundaries
  graph:
    node: part_graph
    observations: observe.observation
outputs:
  movements: graph.movements
