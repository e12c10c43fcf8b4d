nodeflow: 1
description: Cuts out people and moving objects, with no green screen.
parameters:
  background:
    help: The empty scene, as a camera pan, photos, a still or a .pano file. By default, it is estimated.
    optional: true
  method:
    optional: true
  privacy:
    help: For effects that hide the background. In a call, keep only people, and less when uncertain.
    optional: true
  select:
    optional: true
  exclude:
    optional: true
  object:
    help: Output only the selected object with this number, counted from 1.
    optional: true
  matte:
    help: A video, an image sequence or a still to use as the matte, instead of computing one.
    optional: true
  strokes:
    optional: true
  sensitivity:
    optional: true
  shadows:
    help: How readily a darkened part of the background counts as a shadow instead of as subject.
    optional: true
  fill_holes:
    optional: true
  choke:
    optional: true
  softness:
    optional: true
  quality:
    optional: true
inputs:
  image:
    help: The input clip.
  prior:
    help: A prior probability of the subject, such as the output of a neural network.
    optional: true
  garbage:
    help: A matte that is white where the result must be background.
    optional: true
  hold_out:
    help: A matte that is white where the result must be subject.
    optional: true
nodes:
  input:
    node: normalize-input
    image: $image
    background: $background
  model:
    node: load_person_model
    method: $method
  # The subject is segmented in a downscaled copy. Only its edge is solved at full size.
  small:
    node: downscale_for_matte
    image: input.image
    quality: $quality
  camera:
    node: find-camera
    image: input.image
    small: small.image
    model: model.model
    shots: input.shots
    shot: input.shot
    background: $background
  warp:
    node: warp_background
    image: small.image
    panorama: camera.scene
    pose: camera.pose
  scribbles:
    node: scribble_subject
    take: $image
    strokes: $strokes
  saliency:
    node: look-ahead
    image: small.image
    shot: input.shot
    model: model.model
  current_people:
    node: segment_people
    image: small.image
    model: model.model
  # A lag of 2 lets two frames be segmented concurrently.
  people:
    node: track_people
    lag: 2
    image: small.image
    model: model.model
    prior: cut.cues
    mask: cut.mask
    shot: input.shot
  memory:
    node: remember_subject
    lag: 2
    plate: warp.plate
    mask: cut.mask
    likelihood: cut.likelihood
    scribbled: scribbles.scribbled
    prior: cut.cues
  plate:
    node: fit-plate
    image: small.image
    plate: warp.plate
    pose: camera.pose
    memory: memory.memory
  update:
    node: update_plate
    lag: 2
    image: small.image
    plate: plate.plate
    pose: camera.pose
    previous_pose: camera.pose
    mask: cut.mask
    likelihood: cut.likelihood
    prior: cut.cues
  cut:
    node: cut-subject
    image: small.image
    plate: update.plate
    pose: camera.pose
    memory: memory.memory
    prior: $prior
    people: people.people
    current_people: current_people.people
    saliency: saliency.saliency
    shot: input.shot
    privacy: $privacy
    sensitivity: $sensitivity
    shadows: $shadows
  objects:
    node: follow-selection
    image: $image
    active: input.image
    small: small.image
    mask: cut.mask
    shots: input.shots
    shot: input.shot
    select: $select
    exclude: $exclude
    method: $method
  matte_file:
    node: read
    path: $matte
  external:
    node: import_matte
    image: $image
    mattes: matte_file.image
    selection: objects.selection
  guard:
    node: validate_mask
    mask: cut.mask
    plate: update.plate
    pose: camera.pose
    prior: cut.cues
    shot: input.shot
    objects: objects.objects
    external: external.matte
    privacy: $privacy
  edge:
    node: sample_edge
    image: small.image
    plate: update.plate
    mask: guard.mask
    motion_blur: plate.motion_blur
  alpha:
    node: solve_alpha
    image: input.image
    edge: edge.edge
  unmix:
    node: estimate_foreground
    image: input.image
    matte: alpha.matte
    fringe: alpha.fringe
  behind:
    node: warp_background
    image: input.image
    panorama: camera.scene
    pose: camera.pose
  shutter:
    node: measure_motion_blur
    image: input.image
    pose: camera.pose
  restore:
    node: restore-frame
    image: $image
    shot: input.shot
    matte: alpha.matte
    foreground: unmix.foreground
    pose: camera.pose
    motion_blur: shutter.motion_blur
    plate: behind.plate
  single_object:
    node: extract_object
    matte: restore.matte
    objects: objects.objects
    number: $object
  computed_matte:
    node: either
    first: single_object.matte
    otherwise: restore.matte
  chosen_matte:
    node: either
    first: external.matte
    otherwise: computed_matte
  chosen_foreground:
    node: either
    first: external.foreground
    otherwise: restore.foreground
  adjust:
    node: adjust_matte
    matte: chosen_matte
    garbage: $garbage
    hold_out: $hold_out
    fill_holes: $fill_holes
    choke: $choke
    softness: $softness
outputs:
  matte: adjust.matte
  foreground: chosen_foreground
  confidence: guard.confidence
  pose: restore.pose
  panorama: camera.panorama
  scene: camera.scene
  plate: restore.plate
  motion_blur: restore.motion_blur
  plate_reliability: guard.plate_reliability
  objects: objects.objects
