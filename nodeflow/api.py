"""The Python API for running graphs."""

import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nodeflow.engine.farm.dispatch import run_job
from nodeflow.engine.farm.job import Job
from nodeflow.engine.plan import ExecutionPlan, make_plan
from nodeflow.engine.render import Report
from nodeflow.engine.session import Session
from nodeflow.engine.steps import FrameSpan, OutputRef
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.sdk.context import Listener


def run(
    graph: str | Path,
    /,
    *,
    frames: range | slice | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    live: bool = False,
    resume: bool = False,
    chunk: int | None = None,
    cluster: str | None = None,
    cancel: threading.Event | None = None,
    **parameters: Any,
) -> Report:
    """Runs a graph as `nodeflow run` does. Warnings are logged to the `nodeflow` logger.

    Args:
        graph: A file path, or the name of an installed graph.
        frames: The frames to write, such as `range(30, 60)` or `slice(30, None)`.
        set: Setting overrides, by `node.setting`.
        threads: The number of threads. The default is one per core.
        overwrite: Whether an existing output may be overwritten.
        live: Whether to process a file in real time, dropping late frames.
        resume: Whether to skip the files and chunks that an earlier run completed, and to keep
            completed chunks if this run is killed.
        chunk: The number of frames per chunk. The chunks are rendered separately and then joined.
        cluster: The address of a Dask scheduler, or `local:N` for N local processes.
        cancel: An event that another thread can set to make the run raise `Cancelled`. A live run
            instead returns normally, as it does on Ctrl-C.
        parameters: The graph's parameters, such as `input` and `output`. An output may be a list.
            If it contains `{stem}`, `input` is a batch: a directory, a glob pattern or a list.

    Raises:
        InputError: The graph, a value or a file is invalid.
        NodeError: A node raised an exception.
        BatchError: Some files of a batch failed. The other files are complete.
    """
    start, stop = _parse_frame_span(frames)
    job = Job(
        str(graph),
        parameters,
        set or {},
        start=start,
        stop=stop,
        threads=_validate_count("threads", threads),
        overwrite=overwrite,
        live=live,
        resume=resume,
        chunk=_validate_count("chunk", chunk),
    )
    return run_job(job, Library(), Listener(), cancel, cluster)


def iterate(
    graph: str | Path,
    wire: str | None = None,
    /,
    *,
    frames: range | slice | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    live: bool = False,
    **parameters: Any,
) -> Iterator[Any]:
    """Yields the frames of one output of a graph, without running its sinks.

    `wire` is `node.output`, or the name of a graph output. The default is the first graph output,
    or else the input of the first sink. A single value is yielded as one frame. The other
    arguments are the same as for `run`.
    """
    library, threads = Library(), _validate_count("threads", threads)
    document, span = library.open(graph), _parse_frame_span(frames)
    plan = make_plan(document, library, parameters, set, causal=live)
    plan.check_validity(writing=False)
    ref = _get_output_ref(plan, wire)
    job = Job(str(graph), parameters, {}, *span)
    if not ref.timeline and (spans := job.find_reader_spans(plan)):
        plan = make_plan(document, library, parameters, set, causal=live, spans=spans)
        ref = _get_output_ref(plan, wire)

    def generate_values() -> Iterator[Any]:
        with Session(threads=threads) as session:
            if ref.timeline:
                yield from (
                    frame.values[0] for frame in session.stream_frames([ref], *span, live=live)
                )
            else:
                yield session.get_value(ref)
            flagged = session.unreliable_frames.select_range(range(span[0], span[1] or sys.maxsize))
            for message in flagged.format_messages():
                session.listener.report_warning(message)

    return generate_values()


def _get_output_ref(plan: ExecutionPlan, wire: str | None) -> OutputRef:
    return plan.get_ref(wire) if wire else plan.get_result_ref()


def _validate_count(name: str, value: int | None) -> int | None:
    if value is not None and value < 1:
        raise InputError(f"'{name}' must be at least 1, got {value}.")
    return value


def _parse_frame_span(frames: range | slice | None) -> FrameSpan:
    if frames is None:
        return 0, None
    if not isinstance(frames, range | slice):
        raise InputError(
            f"'frames' must be a range or a slice, such as range(30, 60), got {frames!r}."
        )
    start, stop = frames.start or 0, frames.stop
    if frames.step not in (None, 1) or start < 0 or (stop is not None and stop <= start):
        raise InputError(f"'frames' must have 0 <= start < stop and a step of 1, got {frames}.")
    return start, stop
