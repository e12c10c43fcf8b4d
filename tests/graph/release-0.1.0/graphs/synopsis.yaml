nodeflow: 1
description: Shortens a clip by making its parts move at the same time.
parameters:
  input:
    help: A clip from a camera that stands still.
  output:
    help: Where to write the synopsis.
  parts:
    help: A folder with a folder of mattes for each part, or a roto file. Other parts are found.
    optional: true
  length:
    help: Frames, 4s or 30%. By default, the shortest length that rushes nothing.
    optional: true
  plan:
    help: A JSON file for the source frame of each part in each output frame.
    optional: true
  curves:
    help: A roto file to write, with the curves that were drawn in the editor.
    optional: true
nodes:
  take:
    node: read
    path: $input
    same_size: true
  length:
    node: synopsis_length
    video: take.image
    length: $length
  roto:
    node: read_parts
    video: take.image
    path: $parts
  save_curves:
    node: save_curves
    sketch: roto.sketch
    path: $curves
  partition:
    node: partition-frames
    image: take.image
    folders: roto.folders
    sketch: roto.sketch
  analyse:
    node: analyse-parts
    parts: partition.parts
  schedule:
    node: schedule_parts
    length: length.length
    movements: analyse.movements
  choices:
    node: assembly_problem
    schedule: schedule.schedule
    movements: analyse.movements
  assemble:
    node: lbp_assembler
    problem: choices.problem
  joints:
    node: stitching_problem
    plan: assemble.plan
    movements: analyse.movements
  stitch:
    node: lm_stitcher
    problem: joints.problem
  render:
    node: render-synopsis
    parts: partition.parts
    movements: analyse.movements
    plan: assemble.plan
    problem: joints.problem
    shifts: stitch.shifts
  write:
    node: write
    picture: render.image
    path: $output
  write_plan:
    node: write_plan
    plan: assemble.plan
    path: $plan
outputs:
  image: render.image
