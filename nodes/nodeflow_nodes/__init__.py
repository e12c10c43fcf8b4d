"""The plugin with the built-in nodes. Every subpackage exports its nodes as ordinary callables."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from nodeflow import Example, Migration, ModelFile, Output, View, hookimpl
from nodeflow_nodes.migrations import MIGRATIONS


@hookimpl
def nodeflow_nodes() -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        yield import_module(module.name)


@hookimpl
def nodeflow_graphs() -> list[Path]:
    package_directory = Path(__file__).parent
    graph_directory = package_directory / "graphs"
    if not graph_directory.is_dir():  # In a source checkout, the graphs are in the repository root.
        graph_directory = package_directory.parents[1] / "graphs"
    return sorted(graph_directory.rglob("*.yaml"))


@hookimpl
def nodeflow_migrations() -> list[Migration]:
    return MIGRATIONS


@hookimpl
def nodeflow_views() -> list[View]:
    return [view for module in nodeflow_nodes() for view in getattr(module, "VIEWS", ())]


@hookimpl
def nodeflow_examples() -> list[Example]:
    return [example for module in nodeflow_nodes() for example in getattr(module, "EXAMPLES", ())]


@hookimpl
def nodeflow_outputs() -> list[Output]:
    return [output for module in nodeflow_nodes() for output in getattr(module, "OUTPUTS", ())]


@hookimpl
def nodeflow_models() -> list[ModelFile]:
    return [model for module in nodeflow_nodes() for model in getattr(module, "MODELS", ())]


@hookimpl
def nodeflow_cameras() -> list[tuple[str, str]]:
    from nodeflow_nodes.media import list_cameras

    return [(f"camera:{camera.number}", camera.name) for camera in list_cameras()]


@hookimpl
def nodeflow_microphones() -> list[tuple[str, str]]:
    from nodeflow_nodes.media import list_microphones

    return [(f"microphone:{device.number}", device.name) for device in list_microphones()]
