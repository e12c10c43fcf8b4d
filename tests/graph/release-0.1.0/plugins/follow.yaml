nodeflow: 1
description: Cuts a wide shot to a portrait or a square that follows the subject.
parameters:
  input:
    help: The take.
  background:
    optional: true
  shape:
    optional: true
  zoom:
    optional: true
  output:
    help: Where to write.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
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
