nodeflow: 1
description: Leaves fading copies of the subject behind it, fixed in the scene.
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
  snapshot:
    node: snapshot_subject
    foreground: matte.foreground
    matte: matte.matte
    pose: matte.pose
  copies:
    node: keep_copies
    snapshot: snapshot.snapshot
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
