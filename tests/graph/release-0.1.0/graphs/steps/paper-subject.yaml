nodeflow: 1
description: Cuts out whatever moves, by the method of Dong et al. alone.
parameters:
  background:
    optional: true
  delta:
    optional: true
inputs:
  image:
    help: The take.
nodes:
  camera:
    node: find-camera
    image: $image
    background: $background
  # The paper's sizes in pixels are for a frame of 640 x 480.
  frame:
    node: shrink
    image: $image
    pixels: 307200
  plate:
    node: warp_background
    image: frame.image
    panorama: camera.panorama
    pose: camera.pose
  segments:
    node: segment_panorama
    panorama: camera.panorama
  behind:
    node: warp_segments
    plate: plate.plate
    panorama: segments.panorama
    pose: camera.pose
  edges:
    node: attenuate_contrast
    image: frame.image
    plate: plate.plate
  scribbles:
    node: scribble_subject
    take: $image
  colours:
    node: learn_foreground
    image: frame.image
    plate: plate.plate
    scribbled: scribbles.scribbled
  coarse:
    node: paper-level
    image: frame.image
    plate: plate.plate
    gradient: edges.gradient
    background: behind.colours
    foreground: colours.mixture
    halvings: 2
    delta: $delta
  middle:
    node: paper-level
    image: frame.image
    plate: plate.plate
    gradient: edges.gradient
    background: behind.colours
    foreground: colours.mixture
    coarser: coarse.mask
    halvings: 1
    delta: $delta
  fine:
    node: paper-level
    image: frame.image
    plate: plate.plate
    gradient: edges.gradient
    background: behind.colours
    foreground: colours.mixture
    coarser: middle.mask
    delta: $delta
  feather:
    node: feather
    mask: fine.mask
    image: $image
outputs:
  matte: feather.matte
  pose: camera.pose
  panorama: camera.panorama
