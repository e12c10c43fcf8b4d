nodeflow: 1
parameters:
  input: {}
  output: {}
nodes:
  take:
    node: read
    path: $input
  subject:
    node: find-subject
    image: take.image
  room:
    node: blur_scene
    image: take.image
    matte: subject.matte
  title:
    node: text
    image: room.image
    text: Hello
  composite:
    node: composite
    foreground: subject.foreground
    matte: subject.matte
    background: title.image
  write:
    node: write
    picture: composite.image
    path: $output
