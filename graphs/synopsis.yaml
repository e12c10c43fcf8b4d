nodeflow: 1
description: Shortens a clip by making its parts move at the same time.
parameters:
  input:
    help: A clip from a fixed camera, or a directory or a pattern of its consecutive video files.
  output:
    help: The destination of the synopsis.
  parts:
    help: A roto file, or a directory with a matte sequence for each part. Other parts are detected.
    optional: true
  length:
    help: A frame count, seconds (4s) or a percentage (30%). By default, the shortest at a natural speed.
    optional: true
  plan:
    help: A JSON file for the source frame of each part in each output frame.
    optional: true
  curves:
    help: A roto file to write, with the curves that were drawn in the editor.
    optional: true
  timestamps:
    help: Label each object with its time in the source.
    default: false
  page:
    help: An HTML file to write, on which a click on an object plays that moment of the source.
    optional: true
nodes:
  take:
    node: read
    path: $input
    same_size: true
    join_videos: true
  activity:
    node: find_activity
    video: take.image
  shots:
    node: detect_active_shots
    frames: take.image
    activity: activity.activity
  exposed:
    node: hold_exposed_frames
    video: take.image
    shots: shots.shots
  length:
    node: synopsis_length
    video: exposed.image
    length: $length
  roto:
    node: read_parts
    video: exposed.image
    path: $parts
  save_curves:
    node: save_curves
    roto_keyframes: roto.roto_keyframes
    path: $curves
  partition:
    node: partition-frames
    image: exposed.image
    folders: roto.folders
    roto_keyframes: roto.roto_keyframes
    shots: shots.shots
    activity: activity.activity
    track_objects: auto
  analyse:
    node: analyse-parts
    parts: partition.parts
    shots: shots.shots
  schedule:
    node: schedule-movements
    length: length.length
    movements: analyse.movements
    tubes: partition.tubes
  assembly_problem:
    node: assembly_problem
    schedule: schedule.schedule
    movements: analyse.movements
  assemble:
    node: lbp_assembler
    problem: assembly_problem.problem
  stitching_problem:
    node: stitching_problem
    plan: select_plan.plan
    movements: analyse.movements
  stitch:
    node: lm_stitcher
    problem: stitching_problem.problem
  select_plan:
    node: select_plan
    length: length.length
    plan: assemble.plan
    tubes: partition.tubes
    timing: schedule.timing
  place_tubes:
    node: place_tubes
    plan: select_plan.plan
    tubes: partition.tubes
    timing: schedule.timing
  render:
    node: render-synopsis
    parts: partition.parts
    movements: analyse.movements
    plan: select_plan.plan
    problem: stitching_problem.problem
    shifts: stitch.shifts
    video: exposed.image
    shots: shots.shots
  composite_tubes:
    node: composite_tubes
    synopsis: render.image
    plan: select_plan.plan
    tube_plan: place_tubes.tube_plan
    tubes: partition.tubes
    frames: partition.frames
    plates: partition.plates
    video: exposed.image
  locate:
    node: locate_parts
    synopsis: render.image
    assembled: render.assembled
    layers: render.layers
    plan: select_plan.plan
    tube_plan: place_tubes.tube_plan
    tubes: partition.tubes
    video: exposed.image
  timestamps:
    node: draw_timestamps
    image: composite_tubes.image
    regions: locate.regions
    enabled: $timestamps
  write:
    node: write
    picture: timestamps.image
    path: $output
  write_plan:
    node: write_plan
    plan: select_plan.plan
    tube_plan: place_tubes.tube_plan
    path: $plan
  write_page:
    node: write_page
    regions: locate.regions
    path: $page
    source: $input
    synopsis: $output
outputs:
  image: timestamps.image
