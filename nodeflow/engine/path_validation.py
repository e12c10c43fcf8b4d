"""Validates and lists a plan's input and output locations before the run starts."""

import os
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from nodeflow.engine.node_invocation import call_sink_method
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.sink_protocols import SupportsCheck
from nodeflow.engine.steps import find_upstream_steps
from nodeflow.errors import InputError, translate_os_errors
from nodeflow.sdk.locations import (
    NUMBER,
    Access,
    check_path_access,
    files_at,
    is_image_file,
    is_path,
    list_source_files,
    redacted,
)

NULL_DESTINATION = "null"
"""The destination that makes a sink discard its input."""


class OutputExistsError(InputError):
    """The output file `path` exists, and overwriting is not enabled."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)  # Pickling, for a cluster, calls the constructor with `args`.
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} exists. Pass --overwrite to replace it."


def check_destinations(plan: ExecutionPlan, *, overwrite: bool) -> None:
    """Raises `InputError` for the first output that is unwritable or unsafe to write."""
    sources, targets = plan.get_paths(Access.READ), plan.get_paths(Access.WRITE)
    with translate_os_errors():
        for real_path, writer_count in Counter(map(os.path.realpath, targets)).items():
            if writer_count > 1:
                raise InputError(f"Two nodes write to {real_path}. Use distinct output paths.")
        input_ids = {_get_file_id(file) for source in sources for file in list_source_files(source)}
        for target in targets:
            _check_output_path(target)
            existing_files = _list_existing_files(target)
            if any(_get_file_id(file) in input_ids for file in existing_files):
                raise InputError(f"{target} is also an input. Use a different output path.")
            for source in sources:
                if _is_matched_by_source(target, source):
                    raise InputError(
                        f"{target} would become part of the input {source}. "
                        "Use a different output directory."
                    )
            if existing_files and not overwrite:
                raise OutputExistsError(existing_files[0])
    for sink in plan.sinks:
        if isinstance(sink.spec.target, SupportsCheck):
            call_sink_method(sink, sink.spec.target.check, **sink.settings)


@translate_os_errors()
def check_existing_outputs(targets: list[Path]) -> None:
    """Raises `OutputExistsError` if a file exists at any of `targets`."""
    for target in targets:
        if existing_files := _list_existing_files(target):
            raise OutputExistsError(existing_files[0])


@translate_os_errors()
def check_sources(plan: ExecutionPlan) -> None:
    """Raises `InputError` for a missing input file, before any expensive node runs."""
    for step in find_upstream_steps(plan.sinks):
        for name, value in step.settings.items():
            is_file = step.spec.settings[name].access is Access.READ and is_path(str(value))
            if is_file and value and not Path(value).exists() and not files_at(value):
                raise InputError(f"There is no file at {value} ('{name}' of node '{step.name}').")


def describe_locations(plan: ExecutionPlan) -> list[str]:
    """Returns one line per file, device or URL that the plan reads or writes."""
    lines = (
        f"{verb} {redacted(location)}"
        for access, verb in ((Access.READ, "Reads"), (Access.WRITE, "Writes"))
        for location in plan.get_locations(access)
        if location != NULL_DESTINATION
    )
    return list(dict.fromkeys(lines))


def _list_existing_files(target: Path) -> list[Path]:
    return files_at(target) if NUMBER.search(target.name) or target.exists() else []


def _check_output_path(target: Path) -> None:
    if "{stem}" in str(target) or "{name}" in str(target):
        raise InputError(f"{target} is a batch output template, so pass it as --output.")
    if target.is_dir():
        raise InputError(
            f"{target} is a directory. For an image sequence, use {target / '%05d.png'}; "
            f"for a batch, use {target / '{stem}.mp4'}."
        )
    ancestor = next(parent for parent in target.absolute().parents if parent.exists())
    for name in target.absolute().relative_to(ancestor).parts:
        check_path_access(ancestor / name)
    if not ancestor.is_dir():
        raise InputError(f"{target} cannot be written, because {ancestor} is not a directory.")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(f"{target} cannot be written, because {ancestor} is read-only.")


def _is_matched_by_source(target: Path, source: Path) -> bool:
    """Returns whether a later run would read `target` as an image of the sequence `source`."""
    target_directory, target_name = target.parent.resolve(), NUMBER.sub("0", target.name)
    if source.is_dir():
        directories = {source, *(file.parent for file in list_source_files(source))}
        return is_image_file(target) and target_directory in set(map(Path.resolve, directories))
    if source.exists() or target_directory != source.parent.resolve():
        return False
    if NUMBER.search(source.name):
        return NUMBER.sub("0", source.name) == target_name
    return fnmatch(target_name, source.name)


def _get_file_id(file: Path) -> tuple[int, int]:
    """Returns the device and inode numbers, which are equal for all links to a file."""
    stat = file.stat()
    return stat.st_dev, stat.st_ino
