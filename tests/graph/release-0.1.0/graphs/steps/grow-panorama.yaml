nodeflow: 1
description: Adds to a panorama what a take shows past its edge, without whatever moves.
inputs:
  image:
    help: The take.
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
