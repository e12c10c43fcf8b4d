import re

import numpy as np
import PIL.Image
import pytest

from nodeflow import Panorama, Plate, Pose
from nodeflow_nodes.panorama import write_panorama


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_gpano_tags_locate_the_image_on_the_sphere(tmp_path, name):
    image, visibility = np.zeros((30, 90, 3), np.uint8), np.full((30, 90), Plate.SEEN, np.uint8)
    pixels_per_radian, corner = 180 / np.pi, (0, np.radians(-20))  # One pixel per degree.
    panorama = Panorama(image, visibility, pixels_per_radian, corner, Pose(np.eye(3), 1))
    write_panorama(panorama, path=str(tmp_path / name))
    with PIL.Image.open(tmp_path / name) as file:
        tags = dict(re.findall(r'GPano:(\w+)Pixels="(\d+)"', file.info["xmp"].decode()))
    assert tags == {
        "CroppedAreaImageWidth": "90",
        "CroppedAreaImageHeight": "30",
        "FullPanoWidth": "360",
        "FullPanoHeight": "180",
        "CroppedAreaLeft": "135",
        "CroppedAreaTop": "70",
    }
