nodeflow: 1
description: Gives a plate its frame's motion blur, light and parallax.
inputs:
  image:
    help: The take.
  plate:
    help: The empty scene, as the camera would see it at rest.
  pose:
    help: The frame's camera.
  memory:
    help: Where the subject was.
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
    smear: blur.smear
outputs:
  plate: parallax.plate
  smear: blur.smear
