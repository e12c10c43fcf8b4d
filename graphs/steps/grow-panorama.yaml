nodeflow: 1
description: Extends a panorama with the regions that the input clip shows beyond it, without moving objects.
inputs:
  image:
    help: The input clip.
  panorama:
    help: The empty scene.
nodes:
  keyframes:
    node: pick_keyframes
    frames: $image
  sift:
    node: detect_features
    image: keyframes.image
  match:
    node: match_keyframes
    features: sift.features
  refine:
    node: refine_matches
    keyframes: keyframes.image
    overlaps: match.overlaps
  anchor:
    node: anchor_cameras
    keyframes: keyframes.image
    overlaps: refine.overlaps
    panorama: $panorama
  blend:
    node: blend-keyframes
    keyframes: keyframes.image
    overlaps: refine.overlaps
    cameras: anchor.cameras
  extend:
    node: extend_panorama
    panorama: $panorama
    addition: blend.panorama
outputs:
  panorama: extend.panorama
