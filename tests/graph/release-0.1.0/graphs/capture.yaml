nodeflow: 1
description: Guides you through a sweep of the empty scene, and saves it as a background.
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
