nodeflow: 1
description: Builds the background's panorama from its images, or reads it from a .pano file.
parameters:
  path:
    help: A video of a camera pan, photos, one still image or a .pano file.
    optional: true
nodes:
  pictures:
    node: read
    path: $path
  build:
    node: build-panorama
    image: pictures.image
    bundle.require_overlap: true
  open:
    node: open_panorama
    built: build.panorama
    path: $path
outputs:
  panorama: open.panorama
