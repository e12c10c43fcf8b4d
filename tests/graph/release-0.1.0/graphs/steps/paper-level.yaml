nodeflow: 1
description: One level of the paper's pyramid, solved near the edge that the coarser level found.
parameters:
  halvings:
    default: 0
  delta:
    optional: true
inputs:
  image: {}
  plate: {}
  gradient: {}
  background: {}
  foreground: {}
  coarser:
    optional: true
nodes:
  level:
    node: pyramid_level
    image: $image
    plate: $plate
    gradient: $gradient
    halvings: $halvings
  band:
    node: narrow_band
    image: level.image
    coarser: $coarser
  subtract:
    node: subtract_background
    image: level.image
    plate: level.plate
    trimap: band.trimap
    delta: $delta
  check:
    node: check_colours
    preference: subtract.preference
    image: level.image
    background: $background
    foreground: $foreground
    trimap: band.trimap
  fill:
    node: fill_holes
    preference: check.preference
    gradient: level.gradient
  energy:
    node: attenuated_energy
    preference: fill.preference
    image: level.image
    gradient: level.gradient
    trimap: band.trimap
  cut:
    node: graph_cut
    energy: energy.energy
outputs:
  mask: cut.matte
