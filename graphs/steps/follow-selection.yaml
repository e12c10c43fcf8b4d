nodeflow: 1
description: Tracks the objects that the user selects or excludes, or that a plugin's method finds.
parameters:
  select:
    help: Keep only the object at FRAME:X,Y or in the box FRAME:X0,Y0,X1,Y1, with coordinates from 0 to 1.
    optional: true
  exclude:
    help: Leave out the object at FRAME:X,Y or in the box FRAME:X0,Y0,X1,Y1.
    optional: true
  method:
    optional: true
inputs:
  image:
    help: The input clip.
  active:
    help: The input clip without its bars.
  small:
    help: A downscaled copy of the clip without its bars.
  mask:
    help: The mask of the automatic cues, at the downscaled size.
  shots:
    help: The clip's shots.
  shot:
    help: The current frame's shot.
nodes:
  selected:
    node: mark_objects
    frames: $image
    shots: $shots
    prompts: $select
  excluded:
    node: mark_objects
    frames: $image
    shots: $shots
    selection: selected.selection
    prompts: $exclude
    exclude: true
  selection:
    node: either
    first: excluded.selection
    otherwise: selected.selection
  automatic:
    node: collect_masks
    masks: $mask
  # Without prompts and without a plugin's method, the remaining nodes are not part of the plan.
  method:
    node: apply_method
    selection: selection
    frames: $active
    automatic: automatic.masks
    method: $method
  track:
    node: track_objects
    frames: $small
    automatic: automatic.masks
    guide: method
    shots: $shots
  follow:
    node: follow_objects
    image: $small
    mask: $mask
    tracks: track.masks
    selection: selection
    shot: $shot
    method: $method
outputs:
  objects: follow.objects
  selection: selection
