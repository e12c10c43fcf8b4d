nodeflow: 1
description: Makes one wide picture, with the subject at each stage of its way.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  output:
    help: A picture.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  sighting:
    node: sight_subject
    foreground: matte.foreground
    matte: matte.matte
    pose: matte.pose
  strobe:
    node: strobe_panorama
    sightings: sighting.sighting
    panorama: matte.panorama
  write:
    node: write
    picture: strobe.image
    path: $output
outputs:
  image: strobe.image
