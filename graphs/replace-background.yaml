nodeflow: 1
description: Puts the subject in front of an image, a video or a 360-degree image.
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
  image:
    help: The new background. An image with a 2:1 aspect ratio is treated as a 360-degree panorama.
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
    privacy: true
  layout:
    node: normalize-input
    image: take.image
    background: $background
  picture:
    node: read
    path: $image
    loop: true
  backdrop:
    node: backdrop
    image: take.image
    picture: picture.image
    pose: matte.pose
    motion_blur: matte.motion_blur
    shot: layout.shot
  relight:
    node: match_colours
    foreground: matte.foreground
    matte: matte.matte
    background: backdrop.image
    amount: 0
  wrap:
    node: light_wrap
    foreground: relight.image
    matte: matte.matte
    background: backdrop.image
    amount: 0
  composite:
    node: composite
    foreground: wrap.image
    matte: matte.matte
    background: backdrop.image
  write:
    node: write
    picture: composite.image
    path: $output
outputs:
  image: composite.image
