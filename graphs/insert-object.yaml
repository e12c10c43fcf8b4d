nodeflow: 1
description: Inserts a 3-D model or an image into the scene, behind the subject or in front of it.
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
  model:
    help: A glTF or OBJ model, or an image or video to show on a card. By default, a toy rocket.
    optional: true
  depth:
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
  model:
    node: read_model
    path: $model
  snapshot:
    node: snapshot_subject
    foreground: take.image
    matte: matte.matte
    pose: matte.pose
  spot:
    node: find_placement
    snapshots: snapshot.snapshot
    panorama: matte.panorama
  track:
    node: track-scene
    image: take.image
    matte: matte.matte
    pose: matte.pose
  insert:
    node: insert
    image: take.image
    pose: matte.pose
    object: model.object
    placement: spot.placement
    matte: matte.matte
    foreground: matte.foreground
    panorama: matte.panorama
    motion_blur: matte.motion_blur
    track: track.track
    depth: $depth
  write:
    node: write
    picture: insert.image
    path: $output
outputs:
  image: insert.image
