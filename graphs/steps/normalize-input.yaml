nodeflow: 1
description: Finds a clip's shots, and removes their bars and overlays for the analysis.
parameters:
  background:
    optional: true
inputs:
  image:
    help: The input clip.
nodes:
  shots:
    node: detect_shots
    frames: $image
    background: $background
  shot:
    node: select_shot
    image: $image
    shots: shots.shots
  crop:
    node: crop_to_active_area
    image: $image
    shot: shot.shot
outputs:
  image: crop.image
  shot: shot.shot
  shots: shots.shots
