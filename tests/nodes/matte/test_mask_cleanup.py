"""Tests the removal of small components and holes."""

import numpy as np

from nodeflow_nodes import matte
from support.synthetic_wall import BOX_MASK


def test_tidy_mask_keeps_only_nearby_components_and_supported_holes():
    mask = BOX_MASK.copy()
    data_term = np.where(mask, 5, -5).astype(np.float32)
    nearby_component, distant_component = np.s_[50:56, 104:110], np.s_[5:11, 5:11]
    supported_hole, weak_hole = np.s_[40:46, 70:76], np.s_[70:76, 70:76]
    mask[nearby_component] = mask[distant_component] = 255
    mask[supported_hole] = mask[weak_hole] = 0
    data_term[supported_hole], data_term[weak_hole] = -5, -0.2
    result = matte.tidy_mask(mask, data_term)
    regions = nearby_component, distant_component, supported_hole, weak_hole
    assert [result[region].mean() for region in regions] == [255, 0, 0, 255]
