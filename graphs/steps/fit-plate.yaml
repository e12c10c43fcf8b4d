nodeflow: 1
description: Matches a plate to its frame's motion blur, illumination and parallax.
inputs:
  image:
    help: The input clip.
  plate:
    help: The background of the frame, without motion blur.
  pose:
    help: The frame's camera.
  memory:
    help: The subject's previous mask.
    optional: true
nodes:
  blur:
    node: blur_plate
    image: $image
    plate: $plate
    pose: $pose
  light:
    node: relight_plate
    image: $image
    plate: blur.plate
  parallax:
    node: align_plate
    image: $image
    plate: light.plate
    memory: $memory
    motion_blur: blur.motion_blur
outputs:
  plate: parallax.plate
  motion_blur: blur.motion_blur
