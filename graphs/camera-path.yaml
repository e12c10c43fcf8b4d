nodeflow: 1
description: Writes the camera's motion, as a table or for 3-D tools.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  output:
    help: A .csv, .chan, .gltf or .glb file.
nodes:
  take:
    node: read
    path: $input
  camera:
    node: find-camera
    image: take.image
    background: $background
  write:
    node: write_camera_path
    pose: camera.pose
    image: take.image
    path: $output
outputs:
  image: take.image
  pose: camera.pose
