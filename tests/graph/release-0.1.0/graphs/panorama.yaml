nodeflow: 1
description: Joins a sweep, photos or a take into a panorama, without whatever moves.
parameters:
  input:
    help: A sweep, a folder of photos, a take or a .pano file.
  output:
    help: A picture, or a .pano file to use as --background.
nodes:
  scene:
    node: open-background
    path: $input
  write:
    node: write_panorama
    panorama: scene.panorama
    path: $output
