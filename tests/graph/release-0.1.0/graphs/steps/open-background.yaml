nodeflow: 1
description: The panorama of an empty scene, from its pictures or from a .pano file.
parameters:
  path:
    help: A sweep, photos, one still, a take or a .pano file.
    optional: true
nodes:
  pictures:
    node: read
    path: $path
  build:
    node: build-panorama
    image: pictures.image
  open:
    node: open_panorama
    built: build.panorama
    path: $path
outputs:
  panorama: open.panorama
