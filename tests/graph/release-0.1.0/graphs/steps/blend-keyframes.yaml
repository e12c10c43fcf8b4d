nodeflow: 1
description: Blends placed keyframes into a panorama, without whatever moves through them.
inputs:
  keyframes:
    help: The pictures.
  overlaps:
    help: Their features and matches.
  cameras:
    help: Their poses.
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
