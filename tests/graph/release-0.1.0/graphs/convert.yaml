nodeflow: 1
description: Reads a clip and writes it in another format, with its sound.
parameters:
  input:
    help: A video, a picture, a folder or pattern of pictures, a camera or a stream.
  output:
    help: Where to write. The extension picks the format.
nodes:
  take:
    node: read
    path: $input
  write:
    node: write
    picture: take.image
    path: $output
