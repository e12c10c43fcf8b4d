nodeflow: 1
description: Paints out whatever moves, and its shadow.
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
  remove:
    node: remove_subject
    image: take.image
    matte: matte.matte
    plate: matte.plate
    smear: matte.smear
  write:
    node: write
    picture: remove.image
    path: $output
outputs:
  image: remove.image
