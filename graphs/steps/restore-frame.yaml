nodeflow: 1
description: Returns the results for a shot's active area to the full frame, with its bars.
inputs:
  image:
    help: The input clip.
  shot:
    help: The current frame's shot.
  matte:
    help: The matte of the active area.
  foreground:
    help: The foreground of the active area.
  pose:
    help: The camera pose of the active area.
  motion_blur:
    help: The motion blur of the active area.
  plate:
    help: The plate of the active area.
nodes:
  matte:
    node: restore_matte
    matte: $matte
    shot: $shot
  foreground:
    node: restore_foreground
    image: $image
    foreground: $foreground
    shot: $shot
  camera:
    node: restore_camera
    image: $image
    pose: $pose
    motion_blur: $motion_blur
    shot: $shot
  plate:
    node: restore_plate
    plate: $plate
    shot: $shot
outputs:
  matte: matte.matte
  foreground: foreground.foreground
  pose: camera.pose
  motion_blur: camera.motion_blur
  plate: plate.plate
