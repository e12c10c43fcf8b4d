nodeflow: 1
description: Cuts out people and moving objects, and writes their matte as a greyscale clip.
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
    help: The destination, such as out/%05d.png.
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
  write:
    node: write
    picture: matte.matte
    path: $output
outputs:
  matte: matte.matte
