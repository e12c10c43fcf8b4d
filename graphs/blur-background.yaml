nodeflow: 1
description: Puts the background out of focus, and keeps the subject sharp.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  method:
    optional: true
  select:
    optional: true
  exclude:
    optional: true
  matte:
    optional: true
  output:
    help: The destination, such as a video file, a file pattern, window, virtual-camera or a stream URL.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
    method: $method
    select: $select
    exclude: $exclude
    matte: $matte
    privacy: true
  layout:
    node: normalize-input
    image: take.image
    background: $background
  blur:
    node: blur_scene
    image: take.image
    matte: matte.matte
    pose: matte.pose
    panorama: matte.scene
    plate_reliability: matte.plate_reliability
    shot: layout.shot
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
