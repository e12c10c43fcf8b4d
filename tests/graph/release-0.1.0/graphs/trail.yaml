nodeflow: 1
description: Leaves fading copies of the subject behind it, fixed in the scene.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: Where to write, such as a video, a pattern, window, virtual-camera or a stream.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  sighting:
    node: sight_subject
    foreground: matte.foreground
    matte: matte.matte
    pose: matte.pose
  copies:
    node: keep_copies
    sighting: sighting.sighting
  trail:
    node: draw_copies
    image: take.image
    pose: matte.pose
    copies: copies.copies
  composite:
    node: composite
    foreground: matte.foreground
    matte: matte.matte
    background: trail.image
  write:
    node: write
    picture: composite.image
    path: $output
outputs:
  image: composite.image
