nodeflow: 1
description: Finds the subject of a file by its motion, using the frames before and after each one.
inputs:
  image:
    help: A downscaled copy of the input clip.
  shot:
    help: The current frame's shot.
  model:
    help: The person network.
    optional: true
nodes:
  # These five nodes run once for each block of frames that the last node requests.
  frames:
    node: load_block
    frames: $image
  flow:
    node: compute_flow
    frames: frames.image
  motion:
    node: estimate_motion_saliency
    flow: flow.flow
  people:
    node: segment_moving_people
    frames: frames.image
    flow: flow.flow
    motion: motion.motion
    model: $model
  fusion:
    node: fuse_cues
    flow: flow.flow
    motion: motion.motion
    people: people.people
  select:
    node: select_saliency
    image: $image
    block: fusion.block
    shot: $shot
outputs:
  saliency: select.saliency
