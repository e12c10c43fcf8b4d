nodeflow: 1
description: Blends registered keyframes into a panorama, without moving objects.
inputs:
  keyframes:
    help: The keyframes.
  overlaps:
    help: The keyframes' features and matches.
  cameras:
    help: The keyframes' camera poses.
  people:
    help: The keyframes' person probabilities.
    optional: true
nodes:
  exposure:
    node: compensate_exposure
    keyframes: $keyframes
    cameras: $cameras
  movers:
    node: reject_movers
    keyframes: $keyframes
    cameras: $cameras
    exposure: exposure.exposure
    people: $people
  tracks:
    node: link_tracks
    overlaps: $overlaps
    cameras: $cameras
    trust: movers.trust
  mosaic:
    node: blend_mosaic
    keyframes: $keyframes
    cameras: $cameras
    exposure: exposure.exposure
    trust: movers.trust
    landmarks: tracks.landmarks
outputs:
  panorama: mosaic.panorama
