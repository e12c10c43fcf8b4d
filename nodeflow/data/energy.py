"""The energy function that a segmentation solver minimizes."""

from dataclasses import dataclass

import numpy as np

from nodeflow.data.image import Matte


@dataclass(frozen=True, eq=False)
class Energy:
    """A binary Markov random field on a pixel grid.

    A solver is a node from an `Energy` to a `Matte` of 0 and 255. Its result minimizes the sum of
    `preference` over the background pixels, plus the sum of `right` and `down` over neighbours with
    different labels. All three are finite float32 arrays of height x width.

    Attributes:
        preference: The unary term: the background label's cost minus the foreground label's.
        right: The horizontal pairwise term: the non-negative cost if a pixel and its right
            neighbour have different labels.
        down: The vertical pairwise term: the same cost for the neighbour below.
        fixed: The trimap: 255 or 0 where the label is fixed, and `FREE` where it is unknown.
    """

    FREE = 128

    preference: np.ndarray
    right: np.ndarray
    down: np.ndarray
    fixed: Matte
