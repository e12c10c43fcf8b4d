nodeflow: 1
description: Draws the frames of a synopsis from its plan and its shifts.
inputs:
  parts:
    help: The source's frames and their parts.
  movements:
    help: How the parts are related.
  plan:
    help: The source frame of each part in each output frame.
  problem:
    help: The boundaries that should meet.
  shifts:
    help: How far to move each part.
nodes:
  gather:
    node: gather_parts
    plan: $plan
    parts: $parts
  plate:
    node: clean_plate
    parts: $parts
  place:
    node: place_parts
    assembled: gather.assembled
    movements: $movements
    problem: $problem
    shifts: $shifts
    plate: plate.plate
  composite:
    node: composite_parts
    assembled: gather.assembled
    layers: place.layers
    plate: plate.plate
outputs:
  image: composite.image
