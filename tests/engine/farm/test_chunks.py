import numpy as np

import nodeflow
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.media import read, save
from support import minimal_inputs


def test_chunked_matte_matches_single_pass_on_every_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("input.mp4", demo_take(**minimal_inputs.SIZE, frames=130).image)
    save("background.mp4", demo_sweep(**minimal_inputs.SIZE, frames=16).image)
    files = {"input": "input.mp4", "background": "background.mp4"}
    expected = np.array(list(nodeflow.iterate("matte", **files))) > 127
    nodeflow.run("matte", **files, output="chunks.mkv", chunk=100)
    actual = np.array(list(read(path="chunks.mkv")))[..., 0] > 127
    iou = (expected & actual).sum((1, 2)) / (expected | actual).sum((1, 2))
    assert iou.min() >= 0.98
