nodeflow: 1
description: Puts the subject in front of a picture, a video or a 360-degree picture.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  image:
    help: The new background. A picture twice as wide as high turns with the camera.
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
  picture:
    node: read
    path: $image
    loop: true
  backdrop:
    node: backdrop
    image: take.image
    picture: picture.image
    pose: matte.pose
    smear: matte.smear
  relight:
    node: match_colours
    foreground: matte.foreground
    matte: matte.matte
    background: backdrop.image
    amount: 0
  wrap:
    node: light_wrap
    foreground: relight.image
    matte: matte.matte
    background: backdrop.image
    amount: 0
  composite:
    node: composite
    foreground: wrap.image
    matte: matte.matte
    background: backdrop.image
  write:
    node: write
    picture: composite.image
    path: $output
outputs:
  image: composite.image
