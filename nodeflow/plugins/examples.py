"""Collects the plugins' examples, and generates their sample files in the user's cache."""

from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from nodeflow.plugins.registry import Plugin, Registry
from nodeflow.sdk.examples import Example, Sample


def collect_demos(registry: Registry) -> dict[str, Mapping[str, str]]:
    """Maps the graphs that `nodeflow demo` runs to their parameters, excluding sample files."""
    return {
        example.graph: example.demo_parameters
        for _, example in _collect_examples(registry)
        if example.demo and example.graph in registry.graphs
    }


def get_sample_files(registry: Registry, graph: str, parameters: Collection[str]) -> dict[str, str]:
    """Maps those `parameters` of `graph` that have a sample file to the file's path.

    A graph without an example uses the default example, whose `graph` is None. The first call
    generates the files, which can take seconds.
    """
    examples = _collect_examples(registry)
    for graph_name in graph, None:
        for plugin, example in examples:
            if example.graph == graph_name:
                return {
                    key: str(_ensure_sample_file(plugin, sample))
                    for key, sample in example.samples.items()
                    if key in parameters
                }
    return {}


def _collect_examples(registry: Registry) -> list[tuple[Plugin, Example]]:
    return [
        (plugin, example)
        for plugin in registry.plugins
        for example in registry.try_call_hook(plugin, "nodeflow_examples")
    ]


def _ensure_sample_file(plugin: Plugin, sample: Sample) -> Path:
    """Returns the cached path of `sample`, and generates the file if it does not exist."""
    samples_directory = platformdirs.user_cache_path("nodeflow") / "samples"
    directory = samples_directory / f"{plugin.name}-{plugin.version}"
    path = directory / sample.name
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory) as temporary_directory:
            sample.write(temporary_path := Path(temporary_directory, sample.name))
            if not path.exists():  # A concurrent process may have created the file.
                temporary_path.replace(path)
    return path
