nodeflow: 1
description: Joins frames into a panorama, without whatever moves through them.
inputs:
  image:
    help: A sweep, photos, one still or a take.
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
  focal:
    node: estimate_focal
    overlaps: refine.overlaps
  rest:
    node: detect_rest
    keyframes: keyframes.image
  bundle:
    node: adjust_bundle
    overlaps: refine.overlaps
    focal: focal.focal
    at_rest: rest.at_rest
  level:
    node: level_horizon
    cameras: bundle.cameras
  blend:
    node: blend-keyframes
    keyframes: keyframes.image
    overlaps: refine.overlaps
    cameras: level.cameras
outputs:
  panorama: blend.panorama
