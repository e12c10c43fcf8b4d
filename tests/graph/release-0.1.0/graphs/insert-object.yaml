nodeflow: 1
description: Stands a 3-D model or a picture in the scene, behind the subject.
parameters:
  input:
    help: The take, filmed from one spot.
  background:
    optional: true
  model:
    help: A glTF or OBJ model, or a picture or video to stand on a card. By default, a toy rocket.
    optional: true
  output:
    help: Where to write, such as a video, a pattern, window, virtual-camera or a stream.
nodes:
  take:
    node: read
    path: $input
  matte:
    node: find-subject
    image: take.image
    background: $background
  model:
    node: read_model
    path: $model
  sighting:
    node: sight_subject
    foreground: take.image
    matte: matte.matte
    pose: matte.pose
  spot:
    node: find_spot
    sightings: sighting.sighting
    panorama: matte.panorama
  insert:
    node: insert
    image: take.image
    pose: matte.pose
    thing: model.thing
    spot: spot.spot
    matte: matte.matte
    foreground: matte.foreground
    panorama: matte.panorama
    smear: matte.smear
  write:
    node: write
    picture: insert.image
    path: $output
outputs:
  image: insert.image
