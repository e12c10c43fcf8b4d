"""A running estimate of the background's colour drift and excess variance."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate, Pose, Previous, Range, kernel, node
from nodeflow_nodes.camera.background_warp import reproject_image
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.matte.data_term.types import ZERO_DRIFT, BackgroundDrift, BackgroundLikelihood

_UPDATE_INTERVAL = 3  # Frames between updates of the drift, which changes slowly.
_CELL_SIZE = 4  # Pixels per side of a grid cell.
# The sampled column for each row of a cell. Every row and every column is sampled once.
_SAMPLE_COLUMNS = 1, 3, 0, 2
_MASK_MARGIN = 4  # Pixels around the foreground that are excluded from the update.
# The limit of a cell's update, in intensity levels for the drift and in noise variances for the
# excess variance. It limits the effect of a transient object.
_MAX_STEP = 8.0
# The limit of a squared distance, in noise variances. It bounds the effect of a single outlier.
_MAX_SQUARED_DISTANCE = 30
# The affine transform from float cells to the uint8 encoding of `BackgroundDrift.cells`.
_ENCODING_MATRIX = np.c_[
    np.diag([1.0, 1, 1, BackgroundDrift.VARIANCE_SCALE]), ZERO_DRIFT.cells[0, 0]
]
_OBSERVED = Plate.SEEN


@node(output="memory", preroll=32, keywords=("background model", "running average", "adaptive"))
class FollowScene:
    """Estimates the background's slow colour drift, and the excess variance of its moving parts.

    The update is `drift += rate (I - B - drift)`, and likewise for the excess variance. It applies
    only to cells outside the foreground, so a stationary person is never absorbed into the
    background. Occluded cells decay at half the rate, so that a pre-roll can reproduce their state.
    The cells are reprojected when the camera rotates.

    Args:
        pose: The camera pose of the current frame.
        earlier: The camera pose of an earlier frame.
        mask: The foreground mask of an earlier frame.
        likelihood: The background likelihood of an earlier frame.
        rate: The weight of the newest frame in the running average.
    """

    def __init__(self) -> None:
        self._cells = np.zeros((0, 0, 4), np.float32)
        self._encoded_cells = ZERO_DRIFT.cells
        self._pose: Pose | None = None
        self._frame_count = 0

    def __call__(
        self,
        pose: Pose,
        earlier: Previous[Pose],
        mask: Previous[Matte],
        likelihood: Previous[BackgroundLikelihood],
        *,
        rate: Annotated[float, Range(0, 1)] = 0.1,
    ) -> BackgroundDrift:
        if earlier is None or mask is None or likelihood is None or not earlier.confidence:
            return ZERO_DRIFT
        shape = (max(1, mask.shape[0] // _CELL_SIZE), max(1, mask.shape[1] // _CELL_SIZE), 4)
        if self._pose is None or self._cells.shape != shape:
            self._cells, self._pose, self._frame_count = np.zeros(shape, np.float32), earlier, 0
        if self._frame_count % _UPDATE_INTERVAL == 0:
            self._cells, self._pose = reproject_image(self._cells, self._pose, earlier), earlier
            _update_cells(
                self._cells,
                likelihood.image,
                likelihood.plate.image,
                likelihood.squared_distance,
                cv2.subtract(likelihood.plate.known, dilate_mask(mask, _MASK_MARGIN)),
                1 - (1 - float(rate)) ** _UPDATE_INTERVAL,
            )
            self._encoded_cells = cv2.convertScaleAbs(cv2.transform(self._cells, _ENCODING_MATRIX))
        self._frame_count += 1
        return BackgroundDrift(reproject_image(self._encoded_cells, self._pose, pose))


@kernel
def _update_cells(
    cells: np.ndarray,
    image: Image,
    plate: Image,
    squared_distance: Matte,
    valid: Matte,
    rate: float,
) -> None:
    """Updates `cells` (float32, rows x columns x 4) in place where `valid` is 255."""
    height, width = valid.shape
    rows, columns = cells.shape[:2]
    sums = np.empty(4)
    for row in range(rows):
        for column in range(columns):
            top, left = row * height // rows, column * width // columns
            centre_y = min(top + _CELL_SIZE // 2, height - 1)
            centre_x = min(left + _CELL_SIZE // 2, width - 1)
            if valid[centre_y, centre_x] != _OBSERVED:
                for c in range(4):
                    cells[row, column, c] *= 1 - rate / 2
                continue
            for c in range(4):
                sums[c] = 0
            for n in range(_CELL_SIZE):
                y, x = min(top + n, height - 1), min(left + _SAMPLE_COLUMNS[n], width - 1)
                for c in range(3):
                    sums[c] += float(image[y, x, c]) - plate[y, x, c]
                # Only the variance per channel above twice the noise variance counts as excess.
                sums[3] += min(squared_distance[y, x], _MAX_SQUARED_DISTANCE) / 3 - 2
            for c in range(4):
                step = sums[c] / _CELL_SIZE - cells[row, column, c]
                cells[row, column, c] += rate * max(-_MAX_STEP, min(step, _MAX_STEP))
            cells[row, column, 3] = max(cells[row, column, 3], 0)
