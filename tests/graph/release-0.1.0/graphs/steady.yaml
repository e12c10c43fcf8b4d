nodeflow: 1
description: Films the take again through a virtual camera that does not shake.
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
  camera:
    node: find-camera
    image: take.image
    background: $background
  path:
    node: steady_pose
    pose: camera.pose
  reframe:
    node: reframe
    image: take.image
    pose: camera.pose
    view: path.pose
    panorama: camera.scene
  write:
    node: write
    picture: reframe.image
    path: $output
outputs:
  image: reframe.image
