nodeflow: 1
description: Crops a wide shot to a portrait or square frame that follows the subject.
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
  shape:
    optional: true
  zoom:
    optional: true
  output:
    help: The destination.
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
  aim:
    node: aim_at_subject
    matte: matte.matte
    package: nodeflow-follow
  smooth:
    node: smooth_aim
    aim: aim.aim
    package: nodeflow-follow
  crop:
    node: crop_to_aim
    image: take.image
    aim: smooth.aim
    shape: $shape
    zoom: $zoom
    package: nodeflow-follow
  write:
    node: write
    picture: crop.image
    path: $output
