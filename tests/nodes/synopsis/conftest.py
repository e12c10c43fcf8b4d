import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.media import save


@pytest.fixture
def run_synopsis(tmp_path_factory):
    def render_synopsis(frames, **parameters):
        directory = tmp_path_factory.mktemp("input")
        save(directory / "%03d.png", Clip.of(list(frames)))
        return np.array(list(nodeflow.iterate("synopsis", input=directory, **parameters)))

    return render_synopsis
