"""Renders a clip as ranges of frames, which stay on disk until they are joined.

The chunks of `out.mp4` are stored in `out.mp4.chunks/KEY/START-STOP/`. KEY is a hash of the graph,
its settings and its inputs, so a job never reuses the chunks of a different job. A chunk is written
to a temporary directory, which is renamed when the chunk is complete. It includes a checksum of
every file, because a power failure or a full disk can damage files after they were closed.
"""

import hashlib
import json
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nodeflow.engine.cache import DiskCache
from nodeflow.engine.cache_keys import compute_digest
from nodeflow.engine.farm.job import Job
from nodeflow.engine.node_invocation import call_sink_method
from nodeflow.engine.path_validation import NULL_DESTINATION
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.reliability import UnreliableFrames
from nodeflow.engine.session import Session
from nodeflow.engine.sink_protocols import SupportsChunkName, SupportsJoin
from nodeflow.engine.steps import Step
from nodeflow.errors import InputError
from nodeflow.sdk.clip import Timeline
from nodeflow.sdk.locations import NUMBER, Access, is_path

DEFAULT_CHUNK_LENGTH = 600
"""Frames. A longer chunk has less pre-roll overhead, but loses more work if the run is killed."""

_UNRELIABLE_FRAMES_FILE = "unreliable.json"
_FRAME_COUNT_FILE = "frames"
_CHECKSUMS_FILE = "checksums.json"
_VALUES_DIRECTORY = "values"
_UNLIMITED_BYTES = 2**62  # Values that are shared with workers must never be evicted.


def get_chunking_error(plan: ExecutionPlan) -> str | None:
    """Returns the reason why `plan` cannot be rendered in chunks, or None if it can."""
    if len({sink.timeline for sink in plan.sinks}) > 1 or not plan.sinks[0].timeline:
        return "the graph does not write the frames of exactly one clip"
    for sink in plan.sinks:
        if not isinstance(sink.spec.target, SupportsJoin):
            return f"the node '{sink.name}' cannot join chunks"
        for location in sink.get_locations(Access.WRITE):
            if not is_path(location) and location != NULL_DESTINATION:
                return f"the node '{sink.name}' does not write to a file"
    return None


@dataclass(frozen=True)
class ChunkStore:
    """The directory of one job's chunks. Several processes may add chunks concurrently."""

    directory: Path

    @classmethod
    def from_job(cls, job: Job, plan: ExecutionPlan) -> Self:
        target = next(iter(plan.get_paths(Access.WRITE)), job.base_directory / NULL_DESTINATION)
        key = compute_digest([sink.key for sink in plan.sinks])
        return cls(target.with_name(NUMBER.sub("N", target.name) + ".chunks") / key)

    @property
    def value_cache(self) -> DiskCache:
        """The cache through which workers receive the run-once values."""
        return DiskCache(self.directory / _VALUES_DIRECTORY, max_bytes=_UNLIMITED_BYTES)

    def create_directories(self) -> None:
        """Creates the store. `DiskCache` would create a directory that only its owner can read."""
        (self.directory / _VALUES_DIRECTORY).mkdir(parents=True, exist_ok=True)

    def get_written_frames(self, frames: range) -> range | None:
        """Returns the frames that the chunk `frames` contains, or None if it is incomplete.

        The result is shorter than `frames` if the clip ended within the chunk.
        """
        with suppress(OSError, ValueError):
            return frames[: int((self._get_chunk_path(frames) / _FRAME_COUNT_FILE).read_text())]
        return None

    def load_unreliable_frames(self, chunks: list[range]) -> UnreliableFrames:
        """Loads the flagged frames of all complete `chunks`, including those of earlier runs."""
        flagged = UnreliableFrames()
        for frames in filter(self.get_written_frames, chunks):
            path = self._get_chunk_path(frames) / _UNRELIABLE_FRAMES_FILE
            flagged.update_from_json(path.read_text())
        return flagged

    def render_chunk(
        self,
        session: Session,
        plan: ExecutionPlan,
        frames: range,
        cancel: threading.Event | None,
        on_frame: Callable[[], None],
    ) -> None:
        """Writes the chunk `frames` after a pre-roll. Calls `on_frame` after every frame."""
        # On Windows, files in a `mkdtemp` directory inherit its owner-only access control list.
        temporary_path = self.directory / f"partial-{uuid.uuid4().hex}"
        temporary_path.mkdir()
        try:
            shutil.copymode(self.directory, temporary_path)  # Workers may run as other users.
            sinks, frame_count = list(_redirect_sinks(plan.sinks, temporary_path)), 0
            stream = session.stream_frames(
                (), frames.start, frames.stop, sinks=sinks, cancel=cancel
            )
            with closing(stream):
                for _ in stream:
                    frame_count += 1
                    on_frame()
            flagged = session.unreliable_frames.select_range(frames)
            (temporary_path / _UNRELIABLE_FRAMES_FILE).write_text(flagged.serialize_json())
            (temporary_path / _FRAME_COUNT_FILE).write_text(str(frame_count))
            checksums = _compute_checksums(temporary_path)
            (temporary_path / _CHECKSUMS_FILE).write_text(json.dumps(checksums))
            # A worker that the scheduler considers dead may have completed the same chunk.
            if self.get_written_frames(frames) is None:
                shutil.rmtree(self._get_chunk_path(frames), ignore_errors=True)
                temporary_path.rename(self._get_chunk_path(frames))
        finally:
            shutil.rmtree(temporary_path, ignore_errors=True)

    def join_chunks(self, plan: ExecutionPlan, chunks: list[range], timeline: Timeline) -> None:
        """Concatenates `chunks` into the output of every sink, up to the end of the clip."""
        chunk_sinks: dict[range, list[Step]] = {}
        for frames in chunks:
            chunk_path = self._get_chunk_path(frames)
            if written_frames := self.get_written_frames(frames):
                chunk_sinks[written_frames] = list(_redirect_sinks(plan.sinks, chunk_path))
            if written_frames is None:
                raise FileNotFoundError(f"The chunk {chunk_path} is missing.")
            if written_frames != frames:
                break
        if not chunk_sinks:
            raise InputError(f"The start frame {chunks[0].start} is past the end of the clip.")
        for index, sink in enumerate(plan.sinks):
            files = {
                frames: _get_destination(sinks[index]) for frames, sinks in chunk_sinks.items()
            }
            if _get_destination(sink) != NULL_DESTINATION:
                assert isinstance(sink.spec.target, SupportsJoin)  # `get_chunking_error` checks it.
                call_sink_method(sink, sink.spec.target.join, files, timeline, **sink.settings)

    def delete_corrupt_chunks(self, chunks: list[range]) -> int:
        """Deletes those of `chunks` whose files changed after rendering. Returns their count."""
        paths = filter(Path.exists, map(self._get_chunk_path, chunks))
        corrupt_paths = [path for path in paths if not _has_valid_checksums(path)]
        for path in corrupt_paths:
            shutil.rmtree(path)
        return len(corrupt_paths)

    def delete_chunks(self) -> None:
        """Deletes this job's chunks, and the parent directory if it is then empty."""
        shutil.rmtree(self.directory, ignore_errors=True)
        with suppress(OSError):
            self.directory.parent.rmdir()

    def delete_chunks_of_all_jobs(self) -> None:
        """Deletes the chunks of every job with the same output path, but no other files."""
        for directory in self.directory.parent.glob("[0-9a-f]" * len(self.directory.name)):
            ChunkStore(directory).delete_chunks()

    def _get_chunk_path(self, frames: range) -> Path:
        return self.directory / f"{frames.start:08}-{frames.stop:08}"


def _compute_checksums(chunk_path: Path) -> dict[str, str]:
    """Returns the SHA-256 of every file under `chunk_path`, by relative path."""
    files = filter(Path.is_file, chunk_path.rglob("*"))
    return {file.relative_to(chunk_path).as_posix(): _compute_checksum(file) for file in files}


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_valid_checksums(chunk_path: Path) -> bool:
    with suppress(OSError, ValueError):
        checksums = json.loads((chunk_path / _CHECKSUMS_FILE).read_text())
        return all(
            _compute_checksum(chunk_path / name) == checksum for name, checksum in checksums.items()
        )
    return False


def _get_destination(sink: Step) -> str:
    return next(sink.get_locations(Access.WRITE), NULL_DESTINATION)


def _redirect_sinks(sinks: list[Step], chunk_path: Path) -> Iterator[Step]:
    """Yields copies of `sinks` that write to separate subdirectories of `chunk_path`.

    A file keeps the name of the final output, unless the sink defines `chunk_name`.
    """
    for index, sink in enumerate(sinks):
        settings, directory = dict(sink.settings), chunk_path / str(index)
        target = sink.spec.target
        for name, setting in sink.spec.settings.items():
            value = settings.get(name, setting.default)
            if setting.access is Access.WRITE and value is not None and is_path(str(value)):
                directory.mkdir(exist_ok=True)
                file_name = Path(value).name
                if isinstance(target, SupportsChunkName):
                    file_name = call_sink_method(sink, target.chunk_name, file_name)
                settings[name] = type(value)(directory / file_name)
        yield replace(sink, settings=settings)
