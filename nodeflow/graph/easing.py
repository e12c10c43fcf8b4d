"""The timing curves between two keyframes, which map elapsed time to progress, both from 0 to 1."""

from typing import Any, Literal, NamedTuple

from nodeflow.errors import InputError
from nodeflow.sdk.settings import Setting

_BISECTION_STEPS = 40  # Resolves 2**-40 of an interval, which is far less than a frame.


class Bezier(NamedTuple):
    """The handles of a cubic Bézier curve from (0, 0) to (1, 1), as in CSS's `cubic-bezier`."""

    x1: float
    y1: float
    x2: float
    y2: float


type EaseName = Literal["linear", "smooth", "hold"]
type Ease = EaseName | Bezier

_NAME_SETTING, _BEZIER_SETTING = Setting("ease", EaseName), Setting("ease", Bezier)
_EQUIVALENT_HANDLES = {
    "linear": Bezier(1 / 3, 1 / 3, 2 / 3, 2 / 3),
    "smooth": Bezier(1 / 3, 0, 2 / 3, 1),
}


def parse_ease(raw: Any) -> Ease:
    """Parses a name, or a list of four numbers. Raises `InputError` if it is invalid."""
    ease: Ease = (_NAME_SETTING if isinstance(raw, str) else _BEZIER_SETTING).parse_value(raw)
    if isinstance(ease, Bezier) and not (0 <= ease.x1 <= 1 and 0 <= ease.x2 <= 1):
        raise InputError(f"'ease' cannot be {list(ease)}: x1 and x2 must be from 0 to 1.")
    return ease


def get_handles(ease: Ease) -> Bezier | None:
    """Returns the handles that produce the same curve as `ease`, or None for `hold`."""
    return ease if isinstance(ease, Bezier) else _EQUIVALENT_HANDLES.get(ease)


def compute_progress(ease: Ease, time: float) -> float:
    """Evaluates `ease`. A handle with y outside [0, 1] can produce a result outside [0, 1]."""
    if not time or ease == "hold":
        return 0
    if ease == "linear":
        return time
    if ease == "smooth":
        return time * time * (3 - 2 * time)  # The smoothstep polynomial.
    low, high = 0.0, 1.0
    for _ in range(_BISECTION_STEPS):  # x is monotonic, because x1 and x2 are from 0 to 1.
        middle = (low + high) / 2
        if _evaluate_cubic(ease.x1, ease.x2, middle) < time:
            low = middle
        else:
            high = middle
    return _evaluate_cubic(ease.y1, ease.y2, high)


def _evaluate_cubic(first: float, second: float, t: float) -> float:
    return 3 * (1 - t) * t * ((1 - t) * first + t * second) + t**3
