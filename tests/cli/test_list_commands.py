import json
from pathlib import Path

import pytest


def test_list_commands_show_installed_graphs_nodes_and_plugins(cli):
    assert "convert" in cli("graphs").out
    assert "[location]" in cli("nodes write").out
    plugin_by_node = {node["name"]: node["plugin"] for node in json.loads(cli("nodes --json").out)}
    assert plugin_by_node["graph_cut"] == "builtin"
    assert "builtin (nodeflow-video" in cli("plugins").out


def test_nodes_command_filters_by_category(cli):
    names = [node["name"] for node in json.loads(cli("nodes media --json").out)]
    assert names == ["read", "trim", "write"]


@pytest.fixture
def nodes_command(cli):
    Path("masks.py").write_text(
        "from nodeflow import node\n"
        "@node(keywords=('dilate', 'expand'))\n"
        "def pad_mask() -> None: 'Pads a mask.'\n"
        "@node\n"
        "def clear_mask() -> None: 'Clears a mask.'\n"
    )
    return lambda arguments: cli(f"--plugin masks.py nodes {arguments}").out


@pytest.mark.parametrize("arguments", ["masks", "pad_mask", "masks --markdown"])
def test_nodes_command_shows_keywords_after_description(nodes_command, arguments):
    output = " ".join(nodes_command(arguments).split())
    assert "Pads a mask. Keywords: dilate, expand." in output
    assert output.count("Keywords") == 1


def test_nodes_json_includes_keywords(nodes_command):
    records = json.loads(nodes_command("masks --json"))
    keywords = {record["name"]: record["keywords"] for record in records}
    assert keywords == {"clear_mask": [], "pad_mask": ["dilate", "expand"]}
