nodeflow: 1
description: Writes what an ONNX model takes for the subject, as grey.
parameters:
  input:
    help: The take.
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
  write:
    node: write
    picture: model.matte
    path: $output
