nodeflow: 1
description: Cuts out whatever moves in front of a panning camera.
parameters:
  background:
    optional: true
inputs:
  image:
    help: The take.
  prior:
    help: Another opinion on where the subject is, such as a neural network's.
    optional: true
nodes:
  # The subject is found in a small copy. Only its edge is solved at full size.
  small:
    node: shrink
    image: $image
  camera:
    node: find-camera
    image: $image
    small: small.image
    background: $background
  warp:
    node: warp_background
    image: small.image
    panorama: camera.scene
    pose: camera.pose
  scribbles:
    node: scribble_subject
    take: $image
  # A lag of 2 lets two frames be cut at once.
  memory:
    node: remember_subject
    lag: 2
    plate: warp.plate
    mask: cut.mask
    evidence: cut.evidence
    scribbled: scribbles.scribbled
  plate:
    node: fit-plate
    image: small.image
    plate: warp.plate
    pose: camera.pose
    memory: memory.memory
  cut:
    node: cut-subject
    image: small.image
    plate: plate.plate
    pose: camera.pose
    memory: memory.memory
    prior: $prior
  guard:
    node: guard_mask
    mask: cut.mask
    plate: plate.plate
    pose: camera.pose
  edge:
    node: sample_edge
    image: small.image
    plate: plate.plate
    mask: guard.mask
    smear: plate.smear
  alpha:
    node: solve_alpha
    image: $image
    edge: edge.edge
  unmix:
    node: unmix
    image: $image
    matte: alpha.matte
    fringe: alpha.fringe
  behind:
    node: warp_background
    image: $image
    panorama: camera.scene
    pose: camera.pose
outputs:
  matte: alpha.matte
  foreground: unmix.foreground
  confidence: guard.confidence
  pose: camera.pose
  panorama: camera.panorama
  scene: camera.scene
  plate: behind.plate
  smear: plate.smear
