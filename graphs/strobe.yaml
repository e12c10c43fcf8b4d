nodeflow: 1
description: Makes one panoramic image that shows the subject at intervals along its path.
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
    help: An image file.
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
  strobe:
    node: strobe_panorama
    snapshots: snapshot.snapshot
    panorama: matte.panorama
  write:
    node: write
    picture: strobe.image
    path: $output
outputs:
  image: strobe.image
