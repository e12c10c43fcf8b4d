nodeflow: 1
description: Renders the frames of a synopsis from its frame assignment and its part offsets.
inputs:
  parts:
    help: The source's frames and their parts.
  movements:
    help: The part graph, with the parts' speeds, joints and contacts.
  plan:
    help: The source frame of each part in each output frame.
  problem:
    help: The boundaries that should meet.
  shifts:
    help: The offset of each part in each output frame.
  video:
    help: The source with its bars and overlays.
    optional: true
  shots:
    help: The clip's cuts, bars and overlays.
    optional: true
nodes:
  gather:
    node: gather_parts
    plan: $plan
    parts: $parts
    video: $video
    shots: $shots
  plate:
    node: clean_plate
    parts: $parts
  plates:
    node: collect_plates
    parts: $parts
    plate: plate.plate
    shots: $shots
  shot_plate:
    node: select_plate
    assembled: gather.assembled
    plates: plates.plates
  place:
    node: place_parts
    assembled: gather.assembled
    movements: $movements
    problem: $problem
    shifts: $shifts
    plate: shot_plate.plate
  composite:
    node: composite_parts
    assembled: gather.assembled
    layers: place.layers
    plate: shot_plate.plate
outputs:
  image: composite.image
  assembled: gather.assembled
  layers: place.layers
