nodeflow: 1
description: Decides how fast zones, cut-outs and tubes play, and how long the synopsis is.
parameters:
  pace:
    help: The speed factor if there is no length. At 1, no movement looks too fast.
    default: 1.0
  in_step:
    help: Synchronize parts while they touch or cross.
    default: true
  together:
    help: Ranges of source frames, such as [[450, 815]], in which all parts are synchronized.
    default: []
  keep_turns:
    help: Preserve the order of activity.
    default: false
  drop_repeats:
    help: Drop movements that a zone or a cut-out has made before.
    default: false
inputs:
  length:
    help: The number of output frames.
    optional: true
  movements:
    help: The part graph.
  tubes:
    help: The objects that pass through the scene.
    optional: true
nodes:
  tubes:
    node: time_tubes
    tubes: $tubes
    pace: $pace
    together: $together
    keep_turns: $keep_turns
  parts:
    node: schedule_parts
    length: $length
    movements: $movements
    timing: tubes.timing
    pace: $pace
    in_step: $in_step
    together: $together
    keep_turns: $keep_turns
    drop_repeats: $drop_repeats
outputs:
  schedule: parts.schedule
  timing: tubes.timing
