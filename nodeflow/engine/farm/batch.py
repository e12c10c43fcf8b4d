"""Expands a job whose output contains `{stem}` or `{name}` into one job per input file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodeflow.engine.farm.job import INPUT_PARAMETER, Job
from nodeflow.errors import InputError, translate_os_errors
from nodeflow.graph.flatten import flatten_graph
from nodeflow.graph.library import Library
from nodeflow.sdk.locations import NUMBER, Access, files_at, is_path, redacted, resolve_location

_PLACEHOLDER_PATTERN = re.compile(r"\{(stem|name)\}")
_PARTIAL_FILE_PATTERN = re.compile(r".*\.partial\.\w+")


def expand_batch(job: Job, library: Library) -> dict[Path, Job] | None:
    """Returns one job per input file, or None if `job` is not a batch."""
    input_value = job.parameters.get(INPUT_PARAMETER)
    parameters = {name: value for name, value in job.parameters.items() if name != INPUT_PARAMETER}
    locations = [] if input_value is None else list(map(str, _convert_to_list(input_value)))
    if not _has_output_template(replace(job, parameters=parameters), library):
        if isinstance(input_value, list | tuple):
            raise InputError(
                f"--input has {len(locations)} values, so it is a batch, which requires an output "
                "template: --output 'out/{stem}.mp4'. For one image sequence, pass its directory "
                "or a quoted pattern."
            )
        return None
    if not locations:
        raise InputError("{stem} expands to the name of a batch input, so --input is required.")
    return {
        file: replace(
            job,
            parameters=_substitute_placeholders(parameters, file) | {INPUT_PARAMETER: str(file)},
            overrides=_substitute_placeholders(job.overrides, file),
        )
        for location in locations
        for file in _list_inputs(location, job.base_directory, expand_directory=len(locations) == 1)
    }


def _has_output_template(job: Job, library: Library) -> bool:
    """Returns whether an output of `job` has a placeholder. If not, placeholders are literal."""
    if not any(map(_has_placeholder, (*job.parameters.values(), *job.overrides.values()))):
        return False
    graph = flatten_graph(
        library.open(job.graph), library, job.parameters, job.overrides, job.base_directory
    )
    return any(
        node.spec.settings[name].access is Access.WRITE and _has_placeholder(value)
        for node in graph.nodes.values()
        for name, value in node.settings.items()
    )


def _convert_to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _has_placeholder(value: Any) -> bool:
    return any(
        isinstance(item, str | Path) and _PLACEHOLDER_PATTERN.search(str(item))
        for item in _convert_to_list(value)
    )


def _list_inputs(location: str, base_directory: Path, *, expand_directory: bool) -> list[Path]:
    """Expands a glob pattern or a directory. An unexpanded directory is one image sequence."""
    if not is_path(location):
        raise InputError(f"The --input of a batch must be files, got {redacted(location)}.")
    try:
        path = Path(resolve_location(location, base_directory))
    except InputError:
        if location.isprintable():
            raise
        # Defer the error to this file's job, so that the other jobs of the batch still run.
        return [base_directory / location]
    is_pattern = not path.exists() and bool(re.search(r"[*?\[]", location))
    if not (is_pattern or (expand_directory and path.is_dir())):
        return [path]
    with translate_os_errors():
        files = [file for file in files_at(path) if not _PARTIAL_FILE_PATTERN.fullmatch(file.name)]
    if not files:
        raise InputError(f"There are no files at {path}.")
    return files


def _substitute_placeholders(values: Mapping[str, Any], file: Path) -> dict[str, Any]:
    # A numbered sequence, such as `shot/%05d.png`, is named after its directory.
    source = file.parent if NUMBER.search(file.name) and not file.exists() else file
    replacements = {"name": source.name, "stem": source.name if source.is_dir() else source.stem}

    def substitute_value(value: Any) -> Any:
        if type(value) in (list, tuple):
            return list(map(substitute_value, value))
        if isinstance(value, str | Path):
            return _PLACEHOLDER_PATTERN.sub(lambda match: replacements[match[1]], str(value))
        return value

    return {name: substitute_value(value) for name, value in values.items()}
