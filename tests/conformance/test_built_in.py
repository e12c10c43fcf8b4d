"""Runs the conformance suite on every built-in node and graph.

A node receives its arguments from a built-in graph that uses it, or else the samples of
`nodeflow.testing`.
"""

import pytest

from nodeflow import Access, Clip, Image, RotoCurve
from nodeflow.cli import main
from nodeflow.engine.plan import make_plan
from nodeflow.engine.steps import find_upstream_steps
from nodeflow.graph.library import Library
from nodeflow.plugins.importing import PACKAGE
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.testing import arguments_in, check_graph, check_node, sample
from nodeflow_nodes.media import save
from support import minimal_inputs
from support.selection_arguments import SELECTION_ARGUMENTS

PLUGINS = [plugin for plugin in get_installed_registry().plugins if plugin.package == PACKAGE]
NODES = {name: spec.target for plugin in PLUGINS for name, spec in plugin.nodes.items()}
GRAPHS = {name: path for plugin in PLUGINS for name, path in plugin.graphs.items()}
SUFFIXES = {"panorama": ".pano", "capture": ".pano", "camera-path": ".csv", "strobe": ".png"}

# Fixed sizes for nodes whose defaults or range limits would produce large images.
SMALL_CLIP = {"width": 96, "height": 64, "frames": 4}
SIZE_OVERRIDES = {
    "demo_take": SMALL_CLIP,
    "demo_sweep": SMALL_CLIP,
    "demo_chores": SMALL_CLIP,
    "sunset_lake": {"width": 256},
    "resize": {"width": 64, "height": 48},
}


def create_graph_parameters(graph_name, settings, directory):
    """Returns the parameter values for the graph's input files, output files and length."""
    candidates = {
        "input": directory / ("chores.mp4" if graph_name == "synopsis" else "take.mp4"),
        "background": directory / "sweep.mp4",
        "image": directory / "beach.jpg",
        "length": "50%",
    }
    suffix = SUFFIXES.get(graph_name, ".mkv")
    return {name: value for name, value in candidates.items() if name in settings} | {
        name: directory / f"{graph_name}-{name}{suffix}"
        for name, setting in settings.items()
        if setting.access is Access.WRITE
    }


def create_argument_overrides(node_name, directory):
    if node_name == "read":
        save(directory / "input.mp4", sample(Clip[Image]))
        return {"path": str(directory / "input.mp4")}
    if node_name == "roto":  # No built-in graph uses it, and `Track` has no sample.
        return {"track": None, "curves": (RotoCurve("a", 0, ((0.2, 0.2), (0.8, 0.3), (0.5, 0.9))),)}
    if node_name in SELECTION_ARGUMENTS:
        return SELECTION_ARGUMENTS[node_name]
    return SIZE_OVERRIDES.get(node_name, {})


@pytest.fixture(scope="module")
def arguments_by_node(tmp_path_factory):
    """The arguments of every node in the first built-in graph that uses it."""
    directory = tmp_path_factory.mktemp("inputs")
    minimal_inputs.write_input_files(directory)
    arguments, library = {}, Library()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("platformdirs.user_cache_path", lambda name: directory / name)
        for name in GRAPHS:
            graph = library.open(name)
            if graph.inputs:  # A subgraph cannot run standalone.
                continue
            with_background = create_graph_parameters(
                name, library.infer_signature((graph,)).settings, directory
            )
            without_background = {
                key: value for key, value in with_background.items() if key != "background"
            }
            for parameters in with_background, without_background:
                plan = make_plan(graph, library, parameters)
                node_names = {step.spec.name for step in find_upstream_steps(plan.sinks)}
                if node_names - arguments.keys():
                    arguments = arguments_in(name, **parameters) | arguments
    return arguments


def test_built_in_plugins_load_without_errors():
    assert NODES
    assert [error for plugin in PLUGINS for error in plugin.errors] == []


@pytest.mark.parametrize("name", sorted(NODES))
def test_node_passes_conformance_checks(name, arguments_by_node, tmp_path):
    overrides = create_argument_overrides(name, tmp_path)
    check_node(NODES[name], **arguments_by_node.get(name, {}) | overrides)


@pytest.mark.parametrize("name", sorted(GRAPHS))
def test_graph_is_valid_and_stored_in_canonical_form(name, capsys):
    check_graph(name)
    with pytest.raises(SystemExit):
        main(["show", name])
    assert capsys.readouterr().out == GRAPHS[name].read_text(encoding="utf-8")
