"""Marker files that record which job wrote an output, so that `--resume` can skip that job."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from nodeflow.engine.cache_keys import compute_digest, get_file_fingerprints
from nodeflow.engine.farm.job import Job
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.render import Report
from nodeflow.sdk.locations import Access

_MAX_MARKER_AGE_SECONDS = 90 * 24 * 3600


class CompletionMarker(msgspec.Struct, frozen=True):
    """The content of a marker file: the reliability of the output.

    Attributes:
        is_reliable: The value of `Report.is_reliable`, which determines the exit code.
        unreliable_ranges: The flagged frames, as (start, stop) pairs by cause.
    """

    is_reliable: bool = True
    unreliable_ranges: dict[str, list[tuple[int, int]]] = msgspec.field(default_factory=dict)

    def create_report(self) -> Report:
        """Returns the report of a skipped job, which has no frames but the same reliability."""
        report = Report(unreliable_output_count=int(not self.is_reliable))
        for cause, ranges in self.unreliable_ranges.items():
            for start, stop in ranges:
                report.unreliable_frames.add_range(cause, range(start, stop))
        return report


def load_report(job: Job, plan: ExecutionPlan) -> Report | None:
    """Returns a report if an identical job wrote the plan's outputs, and they are unmodified."""
    with suppress(OSError, msgspec.MsgspecError):
        if path := _get_marker_path(job, plan):
            # The markers of older releases are empty files.
            content = path.read_bytes() or b"{}"
            return msgspec.json.decode(content, type=CompletionMarker).create_report()
    return None


def write_marker(job: Job, plan: ExecutionPlan, report: Report) -> None:
    unreliable_ranges = {
        cause: [(frames.start, frames.stop) for frames in ranges]
        for cause, ranges in report.unreliable_frames.ranges.items()
    }
    content = msgspec.json.encode(CompletionMarker(report.is_reliable, unreliable_ranges))
    with suppress(OSError):  # Without a marker, `--resume` treats the output as an unrelated file.
        if path := _get_marker_path(job, plan):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Write atomically, because an empty marker would denote a reliable output.
            temporary_path = path.with_name(uuid.uuid4().hex)
            temporary_path.write_bytes(content)
            temporary_path.replace(path)


def delete_expired_markers() -> None:
    with suppress(OSError):
        for path in _get_marker_directory().iterdir():
            if path.stat().st_mtime < time.time() - _MAX_MARKER_AGE_SECONDS:
                path.unlink()


def _get_marker_path(job: Job, plan: ExecutionPlan) -> Path | None:
    """Returns a path named by the hash of the job and its outputs, or None if no output exists."""
    fingerprints = [get_file_fingerprints(str(path)) for path in plan.get_paths(Access.WRITE)]
    if not any(fingerprints):
        return None
    keys = [sink.key for sink in plan.sinks]
    return _get_marker_directory() / compute_digest(keys, job.start, job.stop, fingerprints)


def _get_marker_directory() -> Path:
    return platformdirs.user_cache_path("nodeflow") / "receipts"
