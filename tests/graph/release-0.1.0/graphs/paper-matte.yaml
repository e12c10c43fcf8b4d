nodeflow: 1
description: The matte by the method of Dong et al. alone, for study and comparison.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: Where to write, such as out/%05d.png.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: paper-subject
    image: take.image
    background: $background
  write:
    node: write
    picture: matte.matte
    path: $output
outputs:
  matte: matte.matte
