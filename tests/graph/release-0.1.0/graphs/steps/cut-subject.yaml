nodeflow: 1
description: Labels each pixel as subject or background, by a graph cut.
inputs:
  image:
    help: The take.
  plate:
    help: The frame's background.
  pose:
    help: The frame's camera.
  memory:
    help: Where the subject was, and its colours.
  prior:
    help: Another opinion on where the subject is.
    optional: true
nodes:
  scene:
    node: follow_scene
    lag: 2
    pose: $pose
    earlier: $pose
    mask: tidy.mask
    evidence: compare.evidence
  compare:
    node: compare_to_plate
    image: $image
    plate: $plate
    subject: $memory
    scene: scene.memory
  weigh:
    node: weigh_evidence
    evidence: compare.evidence
    memory: $memory
    prior: $prior
  energy:
    node: edge_energy
    preference: weigh.preference
    evidence: compare.evidence
  solve:
    node: graph_cut
    energy: energy.energy
  tidy:
    node: tidy_mask
    mask: solve.matte
    preference: weigh.preference
outputs:
  mask: tidy.mask
  evidence: compare.evidence
