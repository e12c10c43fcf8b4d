nodeflow: 1
description: Removes moving objects and their shadows.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  method:
    optional: true
  select:
    optional: true
  exclude:
    optional: true
  matte:
    optional: true
  output:
    help: The destination, such as a video file, a file pattern, window, virtual-camera or a stream URL.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
    method: $method
    select: $select
    exclude: $exclude
    matte: $matte
  layout:
    node: normalize-input
    image: take.image
    background: $background
  occlusions:
    node: mask_occlusions
    image: take.image
    matte: matte.matte
    plate: matte.plate
  first:
    node: complete_first_frame
    frames: occlusions.frame
  references:
    node: track_references
    frame: occlusions.frame
    first_frame: first.frame
    shot: layout.shot
  remove:
    node: remove_subject
    image: take.image
    matte: matte.matte
    plate: matte.plate
    motion_blur: matte.motion_blur
    references: references.references
  write:
    node: write
    picture: remove.image
    path: $output
outputs:
  image: remove.image
