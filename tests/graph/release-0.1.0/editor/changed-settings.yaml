nodeflow: 1
description: Puts the subject in front of a picture, a video or a 360-degree picture.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  image:
    help: The new background. A picture twice as wide as high turns with the camera.
  output:
    help: Where to write, such as a video, a pattern, window, virtual-camera or a stream.
nodes:
  take:
    node: read
    path: $input
    patience: 5
  matte:
    node: find-subject
    image: take.image
    background: $background
    small.pixels: 50000
    guard.largest: 90
    cut.energy.smoothness: 5
    cut.weigh.steadiness:
      keyframes:
        0: 1
        8: 0.5
    cut.solve.node: trws_cut
    cut.solve.package: nodeflow-trws
  picture:
    node: read
    path: $image
    loop: true
  group:
    node: group
    image: take.image
    image2: picture.image
    pose: matte.pose
    smear: matte.smear
  relight:
    node: match_colours
    foreground: matte.foreground
    matte: matte.matte
    background: group.image
    amount: 0
  wrap:
    node: light_wrap
    foreground: relight.image
    matte: matte.matte
    background: group.image
    amount: 0
  composite:
    node: composite
    foreground: wrap.image
    matte: matte.matte
    background: group.image
  write:
    node: write
    picture: shrink.image
    path: $output
  shrink:
    node: shrink
    image: composite.image
outputs:
  image: composite.image
graphs:
  group:
    inputs:
      image: {}
      image2: {}
      pose:
        optional: true
      smear:
        optional: true
    nodes:
      backdrop:
        node: backdrop
        image: $image
        picture: $image2
        pose: $pose
        smear: $smear
    outputs:
      image: backdrop.image
    layout:
      nodes:
        backdrop: [360, 168]
        $inputs: [180, 168]
        $outputs: [540, 168]
layout:
  nodes:
    take: [0, 238]
    matte: [180, 0]
    picture: [180, 278]
    relight: [540, 102]
    wrap: [720, 102]
    composite: [900, 102]
    write: [1080, 54]
    $outputs: [1080, 213]
    shrink: [1500, 300]
    group: [360, 168]
  notes:
    1:
      text: matte.smear
      box: [0, -200, 240, 80]
