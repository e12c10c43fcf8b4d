nodeflow: 1
description: Stabilizes a clip by rendering it through a smoothed virtual camera.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  output:
    help: The destination, such as a video file, a file pattern, window, virtual-camera or a stream URL.
nodes:
  take:
    node: read
    path: $input
  camera:
    node: find-camera
    image: take.image
    background: $background
  poses:
    node: collect_poses
    poses: camera.pose
  path:
    node: steady_pose
    pose: camera.pose
    path: poses.path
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
