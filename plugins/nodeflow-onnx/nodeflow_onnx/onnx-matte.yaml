nodeflow: 1
description: Writes an ONNX model's segmentation as a greyscale clip.
parameters:
  input:
    help: The input clip.
  model:
    help: An ONNX segmentation model.
  levels:
    optional: true
  scores:
    optional: true
  label:
    optional: true
  output:
    help: The destination.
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
  write:
    node: write
    picture: model.matte
    path: $output
