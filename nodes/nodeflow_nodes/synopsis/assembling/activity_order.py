"""The order in which the parts are active (figure 15)."""

import numpy as np

_MIN_ACTIVE_IMPORTANCE = 0.3  # Speed relative to the part's typical speed.
_SMOOTHING_WINDOW = 9  # Frames. A shorter movement does not start an activity interval.


def find_activity_changes(importance: np.ndarray) -> np.ndarray:
    """Returns N flags for the frames at which the most active part changes, from K x N values."""
    window = np.ones(min(_SMOOTHING_WINDOW, importance.shape[1]))
    smoothed = np.array([np.convolve(row, window / len(window), "same") for row in importance])
    changes = np.zeros(importance.shape[1], bool)
    active_part, last_active_frame = None, 0
    for frame in np.flatnonzero(smoothed.max(0) > _MIN_ACTIVE_IMPORTANCE).tolist():
        fastest_part = smoothed[:, frame].argmax()
        if active_part is None:
            active_part = fastest_part
        elif smoothed[fastest_part, frame] > 2 * smoothed[active_part, frame]:
            changes[(last_active_frame + frame + 1) // 2] = True
            active_part = fastest_part
        last_active_frame = frame
    return changes
