nodeflow: 1
parameters:
  haze: {default: 0.03}
nodes:
  take: {node: read, path: take.mp4}
  haze: {node: glow, image: take, radius: $haze, mix.mode: add}
  write: {node: write, picture: haze, path: haze.mp4}
graphs:
  glow:
    inputs:
      image: {help: The frame.}
    parameters:
      radius: {default: 0.01}
    nodes:
      soft: {node: blur, picture: $image, radius: $radius}
      mix: {node: blend, image: $image, layer: soft, mode: screen}
    outputs:
      image: mix
