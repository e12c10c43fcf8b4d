nodeflow: 1
description: Stitches frames into a panorama, without moving objects.
inputs:
  image:
    help: A camera pan, photos or one still image.
  model:
    help: The person network, which keeps people out of the panorama.
    optional: true
nodes:
  keyframes:
    node: pick_keyframes
    frames: $image
    model: $model
  active:
    node: crop_keyframes
    keyframes: keyframes.image
  people:
    node: segment_people
    image: active.image
    model: $model
  sift:
    node: detect_features
    image: active.image
    people: people.people
  match:
    node: match_keyframes
    features: sift.features
  refine:
    node: refine_matches
    keyframes: active.image
    overlaps: match.overlaps
  focal:
    node: estimate_focal
    overlaps: refine.overlaps
  rest:
    node: detect_rest
    keyframes: active.image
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
    keyframes: active.image
    overlaps: refine.overlaps
    cameras: level.cameras
    people: people.people
outputs:
  panorama: blend.panorama
