nodeflow: 1
description: Stitches a camera pan or photos into a panorama, without moving objects.
parameters:
  input:
    help: A video of a camera pan, a directory of photos or a .pano file.
  output:
    help: An image file, or a .pano file to use as --background.
nodes:
  scene:
    node: open-background
    path: $input
  write:
    node: write_panorama
    panorama: scene.panorama
    path: $output
