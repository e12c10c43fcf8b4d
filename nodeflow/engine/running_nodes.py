"""Records each thread's current node call, so that an unresponsive node can be identified."""

from collections.abc import Iterable
from dataclasses import dataclass

from nodeflow.engine.steps import Step

STOP_TIMEOUT_SECONDS = 2.0
"""How long an interrupted run waits for its node calls. A normal frame takes a fraction of this."""


@dataclass(eq=False, slots=True)
class NodeCall:
    """One call of a node.

    Attributes:
        frame_index: None for a node that runs once.
        is_abandoned: Whether an interrupted run stopped waiting for the call. The node's instance
            is then still in use, so it must not be exited.
    """

    step: Step
    frame_index: int | None
    is_abandoned: bool = False

    def __str__(self) -> str:
        frame_suffix = "" if self.frame_index is None else f" (frame {self.frame_index})"
        return f"'{self.step.name}'{frame_suffix}"


calls_by_thread: dict[int, NodeCall] = {}
"""The innermost call of every thread that is executing a node, by thread identifier."""


def list_running_calls() -> list[NodeCall]:
    return list(calls_by_thread.copy().values())


def format_unresponsive_calls(calls: Iterable[NodeCall]) -> str:
    """Returns one sentence per node, with the earliest frame of its `calls`."""
    earliest_calls: dict[str, NodeCall] = {}
    for call in sorted(calls, key=lambda call: call.frame_index or 0):
        earliest_calls.setdefault(call.step.name, call)
    return " ".join(
        f"The node {call} did not return within {STOP_TIMEOUT_SECONDS:g} s of the interrupt."
        for call in earliest_calls.values()
    )
