nodeflow: 1
description: Cuts out whatever moves, and writes it in colour with alpha.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: A format that holds alpha, such as .mov, .webm or out/%05d.png.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  cutout:
    node: with_alpha
    image: matte.foreground
    matte: matte.matte
  write:
    node: write
    picture: cutout.image
    path: $output
    alpha: keep
outputs:
  image: cutout.image
