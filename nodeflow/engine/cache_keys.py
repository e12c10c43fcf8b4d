"""Computes cache keys. A step's key is a hash of the step and of everything upstream of it."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodeflow.engine.steps import Step, find_upstream_steps
from nodeflow.plugins.registry import Registry
from nodeflow.sdk.locations import Access, files_at, is_path, list_source_files

_DIGEST_LENGTH = 32  # The length in hexadecimal digits (128 bits). Digests are used as file names.


def assign_keys(steps: list[Step], registry: Registry) -> None:
    """Sets the `key` of every step.

    A feedback loop has no topological order, so all of its steps are hashed together.
    """
    for component in _find_strongly_connected_components(steps):
        members = set(component)
        descriptions = [
            (
                _hash_step(step, registry),
                [
                    (port, (ref.step.name, ref.output) if ref.step in members else ref.key)
                    for port, ref in (step.inputs | step.feedback).items()
                ],
            )
            for step in component
        ]
        component_digest = compute_digest(descriptions)
        for index, step in enumerate(component):
            step.key = compute_digest(component_digest, index)


def get_file_fingerprints(location: str) -> list[tuple[str, int, int, int]]:
    """Returns the name, size, mtime and ctime of every file at `location`, to detect changes."""
    with suppress(OSError):  # The node that opens the files reports the error.
        files = dict.fromkeys([*files_at(location), *list_source_files(Path(location))])
        stats = [(file.name, file.stat()) for file in files]
        return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    return []


def compute_digest(*values: object) -> str:
    """Returns a hexadecimal hash of the `repr` of `values`."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:_DIGEST_LENGTH]


def _find_strongly_connected_components(steps: list[Step]) -> Iterator[list[Step]]:
    """Yields the components in topological order (Kosaraju's algorithm)."""
    consumers: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        for source in step.get_sources():
            consumers[source].append(step)
    visited: set[Step] = set()

    def get_unvisited_sources(step: Step) -> list[Step]:
        return [source for source in step.get_sources() if source not in visited]

    for step in reversed(find_upstream_steps(steps, consumers.__getitem__)):
        if step not in visited:
            component = find_upstream_steps([step], get_unvisited_sources)
            visited.update(component)
            yield sorted(component, key=lambda member: member.name)


def _hash_step(step: Step, registry: Registry) -> str:
    """Hashes the step's code, settings and input files, but not its connections."""
    spec = step.spec
    defaults = {name: setting.default for name, setting in spec.settings.items()}
    return compute_digest(
        spec.name,
        spec.version,
        registry.get_owner(spec).fingerprint,
        defaults | step.settings | step.animated,
        step.lag,
        step.span,
        step.is_causal,
        [get_file_fingerprints(path) for path in filter(is_path, step.get_locations(Access.READ))],
    )
