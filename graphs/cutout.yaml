nodeflow: 1
description: Cuts out people and moving objects, and writes them in colour with alpha.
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
  object:
    optional: true
  matte:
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
    method: $method
    select: $select
    exclude: $exclude
    object: $object
    matte: $matte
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
