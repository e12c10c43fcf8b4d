nodeflow: 1
description: Turns the subject into rippling glass.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: Where to write, such as a video, a pattern, window, virtual-camera or a stream.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: my-find-subject
    image: take.image
    background: $background
  cloak:
    node: cloak
    image: take.image
    matte: matte.matte
    plate: matte.plate
    smear: matte.smear
  write:
    node: write
    picture: cloak.image
    path: $output
outputs:
  image: cloak.image
graphs:
  my-find-subject:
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
        parallax.tolerance: 0.3
      cut:
        node: my-cut-subject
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
  my-cut-subject:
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
        mask: cleanup.mask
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
      cleanup:
        node: tidy_mask
        mask: solve.matte
        preference: weigh.preference
    outputs:
      mask: cleanup.mask
      evidence: compare.evidence
    layout:
      nodes:
        scene: [180, 0]
        compare: [360, 46]
        weigh: [540, 153]
        energy: [720, 104]
        solve: [900, 113]
        $outputs: [1260, 107]
        $inputs: [0, 82]
        cleanup: [1080, 157]
