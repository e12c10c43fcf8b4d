nodeflow: 1
description: Turns the subject into rippling glass.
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
  cloak:
    node: cloak
    image: take.image
    matte: matte.matte
    plate: matte.plate
    motion_blur: matte.motion_blur
  write:
    node: write
    picture: cloak.image
    path: $output
outputs:
  image: cloak.image
