# A graph as format 1 stores it. Never edit this file: every later release must open it.
nodeflow: 1
description: Uses every part of the format.
parameters:
  length:
    help: How many frames.
    default: 4
  extra:
    optional: true
  output: {}
nodes:
  n:
    node: count
    length: $length
  extra:
    node: number
    value: $extra
  pick:
    node: either
    first: extra
    otherwise: n.int
  ramp:
    node: add
    a: pick
    plus:
      keyframes:
        0: 0
        2: 100
      ease: linear
  twice:
    node: twice
    a: ramp.int
    second.plus: 1000  # Reaches inside.
  skipped:
    node: add
    a: twice.sum
    plus: 7
    bypass: true
  loop:
    node: add_previous
    a: skipped
    earlier: loop
    lag: 2
    package: nodeflow-toys
    version: 1
  log:
    node: log
    a: loop
    path: $output
outputs:
  result: loop.int
graphs:
  twice:
    parameters:
      plus:
        default: 1
    inputs:
      a:
        help: A number.
    nodes:
      first:
        node: add
        a: $a
        plus: $plus
      second:
        node: add
        a: first
    outputs:
      sum: second
layout:
  positions:
    n: [0, -20.5]
