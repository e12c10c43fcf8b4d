nodeflow: 1
description: The matte, with an ONNX model's opinion as a prior in the data cost.
parameters:
  input:
    help: The take.
  background:
    optional: true
  model:
    help: An ONNX segmentation model.
  levels:
    optional: true
  scores:
    optional: true
  label:
    optional: true
  output:
    help: Where to write.
nodes:
  take:
    node: read
    path: $input
  model:
    node: onnx_segment
    image: take.image
    model: $model
    levels: $levels
    scores: $scores
    label: $label
    package: nodeflow-onnx
  matte:
    node: find-subject
    image: take.image
    background: $background
    prior: model.matte
  write:
    node: write
    picture: matte.matte
    path: $output
