"""Grouping and ungrouping change the structure of a graph, but not the steps that it runs."""

import random
from collections import Counter

import pytest

from nodeflow.editor.document import subgraph_edits
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.planner import plan_document
from nodeflow.plugins.registry import get_installed_registry


def count_plan_steps(workspace):
    paths = {name: f"/{name}.mp4" for name in ("input", "output")}
    plan = plan_document(workspace.document, paths)
    assert not plan.diagnostics
    # The cache keys of a feedback loop include node names, so compare node types and settings.
    return Counter(
        (step.spec.name, repr(sorted(step.settings.items()))) for step in plan.steps.values()
    )


@pytest.mark.parametrize("graph_name", ["blur-background", "insert-object", "synopsis"])
def test_group_and_ungroup_preserve_plan_steps(graph_name):
    workspace = Workspace(get_installed_registry())
    workspace.error_posted.connect(pytest.fail)
    workspace.open(graph_name)
    expected_steps, rng = count_plan_steps(workspace), random.Random(0)
    for _ in range(3):
        subgraph_nodes = [name for name, node in workspace.scope.nodes.items() if node.is_graph]
        workspace.edit_structure("Ungroup", subgraph_edits.ungroup_node, rng.choice(subgraph_nodes))
        assert count_plan_steps(workspace) == expected_steps
        selection = rng.sample(list(workspace.scope.graph.nodes), 3)
        workspace.edit_structure("Group", subgraph_edits.group_nodes, selection)
        assert count_plan_steps(workspace) == expected_steps


def test_subgraph_output_type_is_inferred_from_its_source():
    workspace = Workspace(get_installed_registry())
    workspace.open("matte")
    outputs = workspace.scope.nodes["matte"].outputs
    assert [str(outputs[key].type) for key in ("foreground", "panorama")] == ["Image", "Panorama"]


def test_group_inputs_follow_source_output_order():
    workspace = Workspace(get_installed_registry())
    workspace.open("replace-background")
    selection = ["relight", "wrap", "composite"]
    name = workspace.edit_structure("Group", subgraph_edits.group_nodes, selection)
    assert list(workspace.scope.nodes[name].inputs) == ["matte", "foreground", "image"]
