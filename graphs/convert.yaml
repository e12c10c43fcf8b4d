nodeflow: 1
description: Reads a clip and writes it in another format, with its audio.
parameters:
  input:
    help: A video, an image, a directory or pattern of images, a camera or a stream.
  output:
    help: The destination. Its extension selects the format.
nodes:
  take:
    node: read
    path: $input
  write:
    node: write
    picture: take.image
    path: $output
