nodeflow: 1
description: Divides each frame into supplied parts, passing objects, the limbs of a moving body, and fixed zones.
parameters:
  track_objects:
    help: When passing objects become tubes. They are erased from the parts, for composite_tubes to draw.
    default: never
inputs:
  image:
    help: The clip.
  folders:
    help: Mattes from another tool.
  roto_keyframes:
    help: Roto curves.
  shots:
    help: The clip's cuts, bars and overlays.
    optional: true
  activity:
    help: The frames in which anything changes.
    optional: true
nodes:
  load:
    node: load_mattes
    image: $image
    folders: $folders
  follow:
    node: follow_curves
    video: $image
    roto_keyframes: $roto_keyframes
  matte:
    node: matte_curves
    parts: load.parts
    tracks: follow.tracks
  shot:
    node: select_shot
    image: $image
    shots: $shots
  crop:
    node: crop_to_active_area
    image: $image
    shot: shot.shot
  crop_parts:
    node: crop_parts
    parts: matte.parts
    image: crop.image
    shot: shot.shot
  shake:
    node: measure_shake
    video: crop.image
    shots: $shots
  steady:
    node: steady_frame
    image: crop.image
    shake: shake.shake
  with_objects:
    node: steady_parts
    parts: crop_parts.parts
    image: steady.image
    shake: shake.shake
  tubes:
    node: find_tubes
    parts: with_objects.parts
    shots: $shots
    activity: $activity
    mode: $track_objects
  plates:
    node: clean_frames
    video: steady.image
    tubes: tubes.tubes
  erase:
    node: erase_tubes
    image: steady.image
    tubes: tubes.tubes
    plates: plates.plates
  supplied:
    node: steady_parts
    parts: crop_parts.parts
    image: erase.image
    shake: shake.shake
  figure:
    node: find_figure
    parts: supplied.parts
    shots: $shots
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
    shots: $shots
    tubes: tubes.tubes
    figure: figure.figure
  complete:
    node: add_zones
    image: erase.image
    parts: limbs.parts
    zones: zones.zones
outputs:
  parts: complete.parts
  tubes: tubes.tubes
  frames: steady.image
  plates: plates.plates
