"""Transactional replacement of a numbered file sequence."""

import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise, takewhile
from pathlib import Path

from nodeflow import NUMBER, Timeline, files_at, warn
from nodeflow_nodes.media.writing.formats import StartNumber


def list_source_numbers(timeline: Timeline) -> Sequence[int]:
    """Returns the frame numbers in a clip's file names, or an empty sequence without any."""
    # The frame number is the last group of digits, as in shot_v2.1001.exr.
    matches = [re.search(r"(\d+)\D*$", Path(file).stem) for file in timeline.files]
    numbers = [int(match[1]) for match in matches if match]
    is_increasing = all(lower < upper for lower, upper in pairwise(numbers))
    return numbers if len(numbers) == len(matches) and is_increasing else ()


def create_numbering(
    timeline: Timeline, start_index: int, start_number: StartNumber
) -> Callable[[int], int]:
    """Returns a function from a position in the output to its frame number.

    `start_index` is the index in `timeline` of the output's first frame.
    """
    if start_number != "source":
        return lambda position: start_number + position
    if numbers := list_source_numbers(timeline):
        return lambda position: numbers[start_index + position]
    first_number = start_index + (timeline.origin.first_index if timeline.origin else 0)
    return lambda position: first_number + position


@contextmanager
def stage_sequence(
    pattern: Path, get_number: Callable[[int], int], *, keep_on_error: bool = False
) -> Iterator[Callable[[], Path]]:
    """Yields a function that returns a temporary path for the next frame.

    On success, the temporary files replace the whole existing sequence at `pattern`. On an error,
    they are deleted unless `keep_on_error` is set. `get_number` maps a position to a frame number.
    """
    pattern.parent.mkdir(parents=True, exist_ok=True)
    for stale_directory in pattern.parent.glob("frames-*.partial"):
        warn(f"{stale_directory} is from an unfinished run. Delete it if you do not need it.")
    # On Windows, files in a `mkdtemp` directory inherit its owner-only access control list.
    staging_directory = pattern.parent / f"frames-{uuid.uuid4().hex[:8]}.partial"
    staging_directory.mkdir()
    frame_count = 0

    def get_temporary_path(number: int) -> Path:
        return staging_directory / f"{number:06}.partial{pattern.suffix}"

    def allocate_path() -> Path:
        nonlocal frame_count
        frame_count += 1
        return get_temporary_path(frame_count - 1)

    try:
        yield allocate_path
    except BaseException:
        if keep_on_error and any(staging_directory.iterdir()):
            warn(f"The incomplete recording was kept in {staging_directory}.")
        else:
            shutil.rmtree(staging_directory, ignore_errors=True)
        raise
    numbered_files = files_at(pattern)
    existing_files = [file for file in numbered_files if _is_sequence_member(pattern, file)]
    if len(existing_files) < len(numbered_files):
        warn(
            f"{pattern.parent} also contains images whose frame number padding differs from that "
            f"of {pattern.name}."
        )
    # Existing files are moved away first, so that the two sequences never mix. The first frame is
    # renamed last, so that an incomplete sequence cannot be mistaken for a complete one.
    renames = [(file, staging_directory / f"older-{file.name}") for file in existing_files]
    renames += [
        (get_temporary_path(position), format_frame_path(pattern, get_number(position)))
        for position in reversed(range(frame_count))
    ]
    try:
        _rename_files(renames)
    except OSError as error:
        message = f"{error.strerror}. The new frames were kept in {staging_directory}"
        raise OSError(error.errno, message) from None
    shutil.rmtree(staging_directory)


def _rename_files(renames: list[tuple[Path, Path]]) -> None:
    """Applies all (source, target) `renames`, and rolls them back on an error or Ctrl-C."""
    with ExitStack() as rollback:
        for source, target in renames:
            rollback.callback(_undo_rename, source, target)
            source.replace(target)
        rollback.pop_all()


def _undo_rename(source: Path, target: Path) -> None:
    if not source.exists():
        target.replace(source)


def format_frame_path(pattern: Path, number: int) -> Path:
    """Substitutes `number` for the `%d`, `%05d` or `####` field in the file name of `pattern`."""

    def format_number(field: re.Match[str]) -> str:
        width = len(field[0]) if field[0].startswith("#") else int(field[0][1:-1] or 0)
        return str(number).zfill(width)

    return pattern.with_name(NUMBER.sub(format_number, pattern.name))


def _is_sequence_member(pattern: Path, file: Path) -> bool:
    """Returns whether `pattern` expands to exactly `file` for some frame number."""
    prefix_length = len(NUMBER.split(pattern.name)[0])
    digits = "".join(takewhile(str.isdecimal, file.name[prefix_length:]))
    numbers = (int(digits[:length]) for length in range(1, len(digits) + 1))
    return any(format_frame_path(pattern, number) == file for number in numbers)
