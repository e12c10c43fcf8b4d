from pathlib import Path

import pytest


def test_check_lists_all_diagnostics_with_line_numbers(sum_command, cli):
    graph = Path("sums.yaml")
    graph.write_text(graph.read_text().replace("at: -1", "at: x").replace("a: sum", "a: sun"))
    result = cli("check sums.yaml")
    assert result.code == 2
    assert [line.split()[0] for line in result.err.splitlines()] == [
        "sums.yaml:11:",
        "sums.yaml:13:",
    ]


@pytest.mark.parametrize("command_line", ["run", "check", "show"])
def test_unknown_graph_error_suggests_similar_name(cli, command_line):
    result = cli(f"{command_line} convret")
    assert (result.code, result.err.endswith("Did you mean 'convert'?\n")) == (2, True)
