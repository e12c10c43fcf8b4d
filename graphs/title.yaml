nodeflow: 1
description: Pins a title to the scene, behind the subject.
parameters:
  input:
    help: The input clip.
  background:
    optional: true
  method:
    optional: true
  select:
    optional: true
  exclude:
    optional: true
  matte:
    optional: true
  text:
    default: Title
  size:
    optional: true
  colour:
    optional: true
  font:
    optional: true
  position:
    help: The title's centre on the reference frame, as fractions of its width and height.
    default: [0.5, 0.35]
  frame:
    optional: true
  depth:
    optional: true
  output:
    help: The destination, such as a video file, a file pattern, window, virtual-camera or a stream URL.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
    method: $method
    select: $select
    exclude: $exclude
    matte: $matte
  track:
    node: track-scene
    image: take.image
    matte: matte.matte
    pose: matte.pose
  title:
    node: text
    image: take.image
    text: $text
    position: [0.5, 0.5]
    size: $size
    colour: $colour
    font: $font
    canvas: extended
  pin:
    node: pin
    image: take.image
    layer: title.image
    track: track.track
    matte: matte.matte
    foreground: matte.foreground
    motion_blur: matte.motion_blur
    position: $position
    fit: native
    frame: $frame
    depth: $depth
  write:
    node: write
    picture: pin.image
    path: $output
outputs:
  image: pin.image
