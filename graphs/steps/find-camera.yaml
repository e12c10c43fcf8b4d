nodeflow: 1
description: Tracks the camera's pose in each frame, relative to a panorama of the background.
parameters:
  background:
    help: The empty scene, as a camera pan, photos, a still or a .pano file. By default, it is estimated.
    optional: true
inputs:
  image:
    help: The input clip.
  small:
    help: A downscaled copy of the input clip, if the graph already has one.
    optional: true
  model:
    help: The person network, which keeps people out of the panorama.
    optional: true
  shots:
    help: The clip's shots. Each gets its own panorama.
    optional: true
  shot:
    help: The current frame's shot.
    optional: true
nodes:
  given:
    node: open-background
    path: $background
    build.blend.movers.empty: true
  learnt:
    node: build-panorama
    image: $image
    model: $model
  main:
    node: select_main_panorama
    frames: $image
    panorama: learnt.panorama
    shots: $shots
  background:
    node: either
    first: given.panorama
    otherwise: main.panorama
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
    shot: $shot
    shot_panorama: learnt.panorama
    lag: 4
  live:
    node: grow_live
    image: $image
    pose: track.pose
    panorama: background
    model: $model
outputs:
  pose: track.pose
  panorama: background
  scene: track.scene
