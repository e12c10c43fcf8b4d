nodeflow: 1
description: Guides a camera pan over the empty scene, and saves the result as a background.
parameters:
  input:
    help: The camera.
    default: camera:0
  output:
    help: A .pano file to use as --background.
nodes:
  camera:
    node: read
    path: $input
  guide:
    node: guide_sweep
    frames: camera.image
  scene:
    node: build-panorama
    image: guide.image
    blend.movers.empty: true
  write:
    node: write_panorama
    panorama: scene.panorama
    path: $output
