nodeflow: 1
description: Redraws subject, background or both as a cartoon, in pencil or in paint.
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
  look:
    node: restyle
    image: take.image
    matte: matte.matte
    pose: matte.pose
  write:
    node: write
    picture: look.image
    path: $output
outputs:
  image: look.image
