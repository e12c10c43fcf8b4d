nodeflow: 1
description: Puts the background out of focus, and keeps the subject sharp.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: Where to write, such as a video, a pattern, window, virtual-camera or a stream.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  blur:
    node: blur_scene
    image: take.image
    matte: matte.matte
    pose: matte.pose
    panorama: matte.scene
  composite:
    node: composite
    foreground: matte.foreground
    matte: matte.matte
    background: blur.image
  write:
    node: write
    picture: composite.image
    path: $output
outputs:
  image: composite.image
