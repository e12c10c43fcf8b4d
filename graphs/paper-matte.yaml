nodeflow: 1
description: Computes the matte using only the method of Dong et al., for study and comparison.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  output:
    help: The destination, such as out/%05d.png.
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
