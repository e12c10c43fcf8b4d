nodeflow: 1
description: Cuts out whatever moves, and writes its alpha as grey.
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
    node: find-subject
    image: take.image
    background: $background
  write:
    node: write
    picture: matte.matte
    path: $output
outputs:
  matte: matte.matte
