nodeflow: 1
description: Blurs the room.
parameters:
  input:
    help: The take.
  background:
    optional: true
  radius:
    default: 0.02
  output:
    help: Where to write.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  room:
    node: blur
    picture: take.image
    radius: $radius
  over:
    node: composite
    foreground: matte.foreground
    matte: matte.matte
    background: room
  write:
    node: write
    picture: over.image
    path: $output
