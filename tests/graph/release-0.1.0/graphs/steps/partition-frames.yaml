nodeflow: 1
description: Divides each frame into supplied parts, a drifting figure's limbs, and zones.
inputs:
  image:
    help: The clip.
  folders:
    help: Mattes from another tool.
  sketch:
    help: Roto curves.
nodes:
  load:
    node: load_mattes
    image: $image
    folders: $folders
  follow:
    node: follow_curves
    video: $image
    sketch: $sketch
  matte:
    node: matte_curves
    parts: load.parts
    tracks: follow.tracks
  shake:
    node: measure_shake
    video: $image
  steady:
    node: steady_frame
    image: $image
    shake: shake.shake
  supplied:
    node: steady_parts
    parts: matte.parts
    image: steady.image
    shake: shake.shake
  figure:
    node: find_figure
    parts: supplied.parts
  limbs:
    node: cut_figure
    parts: supplied.parts
    figure: figure.figure
  small:
    node: shrink_parts
    parts: limbs.parts
  zones:
    node: find_zones
    parts: small.parts
  complete:
    node: add_zones
    image: steady.image
    parts: limbs.parts
    zones: zones.zones
outputs:
  parts: complete.parts
