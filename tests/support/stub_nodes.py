"""Stub nodes on integers, which test the framework without image processing."""

import os
import signal
import sys
import textwrap
import time
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np

import nodeflow
from nodeflow import Clip, Destination, Lazy, Previous, Range, Source, Time, Timeline, node
from nodeflow.engine.plan import make_plan
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads
from nodeflow.plugins.registry import Plugin, Registry
from nodeflow_nodes.flow import either


@nodeflow.hookimpl
def nodeflow_nodes():
    return [either]


@node(name="count")
def count_frames(*, length: int = 20, rate: int = 30) -> Clip[int]:
    """Returns a clip whose frames are their indices."""
    return Clip(int, Timeline(length, Fraction(rate)))


@node(name="camera")
def simulate_camera(*, length: int = 40) -> Clip[int]:
    def capture_frames():
        for index in range(length):
            time.sleep(0.002)
            yield Fraction(index, 500), lambda index=index: index

    return Clip.live(capture_frames)


@node(name="lines")
def read_numbers(*, path: Source, claimed: int | None = None) -> Clip[int]:
    """Reads one number per frame. The declared length, `claimed`, may exceed the actual one."""
    try:
        numbers = Clip.of(list(map(int, Path(path).read_text().split())))
    except OSError, ValueError:
        raise nodeflow.InputError(
            f"{Path(path).name} is not a readable file of integers."
        ) from None
    return Clip(numbers.__getitem__, Timeline(claimed or len(numbers)))


@node(name="label")
def format_label(a: int, *, words: str = "", flag: bool = False, scale: float = 1) -> str:
    return f"{a} {words} {flag} {scale}"


@node(name="number")
def get_constant(*, value: int) -> int:
    return value


@node(name="add")
def add_numbers(a: int, b: int | None, *, plus: Annotated[int, Range(-1000, 1000)] = 0) -> int:
    """Returns `a + b + plus`.

    Args:
        plus: A constant offset.
    """
    return a + (b or 0) + plus


@node(name="dawdle")
def delay_frames(a: int, *, seconds: float = 0.002) -> int:
    """Delays every third value, so that frames complete out of order."""
    time.sleep(seconds * (a % 3 == 0))
    return a


@node(name="fail")
def raise_at_value(a: int, *, at: int, cause: Literal["node", "user"] = "node") -> int:
    if a == at:
        raise (ValueError if cause == "node" else nodeflow.InputError)("simulated failure")
    return a


@node(name="die_once")
def kill_process_once(a: int, *, at: int) -> int:
    """Kills the process at the value `at` if `crash-trigger` exists, after deleting that file."""
    if a == at and Path("crash-trigger").exists():
        Path("crash-trigger").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return a


@node(name="spell")
def convert_to_string(a: int) -> str:
    return str(a)


class Division(NamedTuple):
    quotient: int
    remainder: int


@node(name="divide")
def divide_number(a: int, *, by: int = 3) -> Division:
    return Division(*divmod(a, by))


@node(preroll=3)
class RunningSum:
    def __init__(self):
        self.sum = 0

    def __call__(self, a: int) -> int:
        self.sum += a
        return self.sum


@node
def add_previous(a: int, earlier: Previous[int]) -> int:
    return a + (earlier or 0)


@node(name="rarely")
def select_lazy_input(a: int, other: Lazy[int], *, every: int = 5) -> int:
    return other() if a % every == 0 else a


@node(name="reverse")
def reverse_clip(clip: Clip[int]) -> Clip[int]:
    return clip.select(range(len(clip) - 1, -1, -1))


@dataclass(frozen=True)
class Total:
    values: np.ndarray


@node(name="total")
def sum_clip(clip: Clip[int], *, file: Path | None = None) -> Total:
    nodeflow.warn("summing the clip")
    return Total(np.array([sum(clip) + (int(file.read_text()) if file else 0)]))


@node(name="unwrap")
def unwrap_total(total: Total) -> int:
    return int(total.values[0])


@node(name="log")
class LogSink:
    """Writes one line per frame, and records the exception type of every `__exit__` call."""

    exit_exception_types: ClassVar[list] = []

    def __enter__(self):
        self.lines = []

    def __call__(self, a: int, time: Time, *, path: Destination) -> None:
        self.path = Path(path)
        self.lines.append(f"{time.index} {a}\n")

    def __exit__(self, exception_type, *_):
        self.exit_exception_types.append(exception_type)
        if exception_type is None and self.lines:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text("".join(self.lines))

    @staticmethod
    def join(chunks, timeline, *, path):
        Path(path).write_text("".join(Path(chunk).read_text() for chunk in chunks.values()))


def make_registry():
    registry = Registry()
    registry.add_plugin(Plugin("stubs", "nodeflow-toys", "1"), lambda: sys.modules[__name__])
    return registry


def make_graph(nodes, extra_yaml="", path=None):
    """Parses a graph whose `nodes` start at line 3, followed by the top-level `extra_yaml`."""
    block = textwrap.indent(textwrap.dedent(nodes).strip(), "  ")
    return loads(f"nodeflow: 1\nnodes:\n{block}\n{textwrap.dedent(extra_yaml)}", path)


def make_stub_plan(nodes, extra_yaml="", path=None, overrides=None, **parameters):
    return make_plan(
        make_graph(nodes, extra_yaml, path), Library(make_registry()), parameters, overrides
    )
