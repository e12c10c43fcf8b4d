nodeflow: 1
description: Tracks the scene, so that pins, inserted objects and roto shapes can follow it.
inputs:
  image:
    help: The input clip.
  matte:
    help: The subject, which is not tracked. Without it, moving objects are tracked too.
    optional: true
  pose:
    help: The camera pose, which is followed where it explains the motion, and on a live source.
    optional: true
nodes:
  shots:
    node: detect_shots
    frames: $image
  shot:
    node: select_shot
    image: $image
    shots: shots.shots
  frame:
    node: prepare_tracking_frame
    image: $image
    matte: $matte
    pose: $pose
  # This node runs once for each shot that the last node requests.
  features:
    node: track_features
    frames: frame.frame
  select:
    node: select_track
    image: $image
    features: features.features
    pose: $pose
    shot: shot.shot
outputs:
  track: select.track
