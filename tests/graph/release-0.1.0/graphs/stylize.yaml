nodeflow: 1
description: Redraws subject, background or both as a cartoon, in pencil or in paint.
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
