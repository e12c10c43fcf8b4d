"""Decides when the preview thread abandons a request in favour of a newer one."""

import threading
import time

from nodeflow.editor.preview.messages import PreviewRequest
from nodeflow.engine.steps import Step, find_upstream_steps


class CancellationToken(threading.Event):
    """The cancel event that the preview thread passes to the engine.

    `is_set` returns True permanently after `set`. It also returns True while the running request
    is superseded and its grace period has ended, unless the new request depends on `running_step`.
    `wait` observes only `set`, which is sufficient because the engine polls `is_set`.

    Attributes:
        running_step: The run-once step that is being computed, such as a panorama, if any.
    """

    def __init__(self) -> None:
        super().__init__()
        self.running_step: Step | None = None
        self._next_request: PreviewRequest | None = None
        self._deadline = 0.0

    def begin_request(self, grace_period_seconds: float) -> None:
        """Resets the token for a request that cannot be superseded for `grace_period_seconds`."""
        self._next_request = self.running_step = None
        self._deadline = time.monotonic() + grace_period_seconds

    def end_grace_period(self) -> None:
        """Lets any new request cancel the remaining work immediately."""
        self.running_step, self._deadline = None, 0.0

    def supersede_request(self, next_request: PreviewRequest) -> None:
        """Records that `next_request` is waiting for the running request to stop."""
        self._next_request = next_request

    def is_set(self) -> bool:
        if super().is_set():
            return True
        next_request, step = self._next_request, self.running_step
        if next_request is None or (step and _is_dependency(step, next_request)):
            return False
        return time.monotonic() > self._deadline


def _is_dependency(step: Step, request: PreviewRequest) -> bool:
    """Whether the output of `request` depends on a step with the same cache key as `step`."""
    upstream_steps = find_upstream_steps([request.ref.step]) if request.ref else ()
    return any(upstream.key == step.key for upstream in upstream_steps)
