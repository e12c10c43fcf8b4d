nodeflow: 1
description: Labels each pixel as subject or background, by a graph cut.
parameters:
  privacy:
    optional: true
  sensitivity:
    optional: true
  shadows:
    optional: true
inputs:
  image:
    help: The input clip.
  plate:
    help: The frame's background.
  pose:
    help: The frame's camera.
  memory:
    help: The subject's previous mask and its colour model.
  prior:
    help: A prior probability of the subject.
    optional: true
  people:
    help: The person probability.
    optional: true
  current_people:
    help: The person probability of the current frame, computed on demand.
    optional: true
  saliency:
    help: The motion saliency of the frame, estimated from the frames around it.
    optional: true
  shot:
    help: The frame's shot.
    optional: true
nodes:
  scene:
    node: follow_scene
    lag: 2
    pose: $pose
    earlier: $pose
    mask: tidy.mask
    likelihood: compare.likelihood
  compare:
    node: compare_to_plate
    image: $image
    plate: $plate
    subject: $memory
    scene: scene.memory
    shadows: $shadows
  cues:
    node: weigh_cues
    lag: 2
    likelihood: compare.likelihood
    pose: $pose
    previous_pose: $pose
    mask: tidy.mask
    people: $people
    current_people: $current_people
    saliency: $saliency
    shot: $shot
    privacy: $privacy
  weigh:
    node: compute_data_term
    likelihood: compare.likelihood
    memory: $memory
    prior: $prior
    cues: cues.prior
    sensitivity: $sensitivity
  energy:
    node: edge_energy
    data_term: weigh.data_term
    likelihood: compare.likelihood
  solve:
    node: graph_cut
    energy: energy.energy
  tidy:
    node: tidy_mask
    mask: solve.matte
    data_term: weigh.data_term
    cues: cues.prior
outputs:
  mask: tidy.mask
  likelihood: compare.likelihood
  cues: cues.prior
