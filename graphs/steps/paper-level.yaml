nodeflow: 1
description: Solves one level of the paper's pyramid, in a band around the coarser level's contour.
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
    data_term: subtract.data_term
    image: level.image
    background: $background
    foreground: $foreground
    trimap: band.trimap
  fill:
    node: fill_holes
    data_term: check.data_term
    gradient: level.gradient
  energy:
    node: attenuated_energy
    data_term: fill.data_term
    image: level.image
    gradient: level.gradient
    trimap: band.trimap
  cut:
    node: graph_cut
    energy: energy.energy
outputs:
  mask: cut.matte
