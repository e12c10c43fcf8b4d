nodeflow: 1
description: Finds where the camera looks in each frame, within a panorama of the empty scene.
parameters:
  background:
    help: The empty scene, as a sweep, photos, one still or a .pano file. Without it, it is learnt.
    optional: true
inputs:
  image:
    help: The take.
  small:
    help: A shrunk copy of the take, if the graph has one already.
    optional: true
nodes:
  given:
    node: open-background
    path: $background
    build.blend.movers.empty: true
  learnt:
    node: build-panorama
    image: $image
  background:
    node: either
    first: given.panorama
    otherwise: learnt.panorama
  wider:
    node: grow-panorama
    image: $image
    panorama: given.panorama
  frame:
    node: either
    first: $small
    otherwise: $image
  pyramid:
    node: grey_pyramid
    image: frame
  sift:
    node: detect_features
    image: $image
  tree:
    node: index_landmarks
    panorama: background
  match:
    node: match_features
    features: sift.features
    tree: tree.tree
  solve:
    node: solve_rotation
    matches: match.matches
    panorama: background
  track:
    node: track_camera
    pyramid: pyramid.pyramid
    panorama: background
    found: solve.pose
    features: sift.features
    wider: wider.panorama
    grown: live.panorama
    lag: 4
  live:
    node: grow_live
    image: $image
    pose: track.pose
    panorama: background
outputs:
  pose: track.pose
  panorama: background
  scene: track.scene
