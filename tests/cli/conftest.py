import pytest

from support import stub_nodes

SUM_GRAPH = """\
nodeflow: 1
description: Adds an offset to the numbers in a file.
parameters:
  input:
    help: A file of numbers.
  output:
  plus:
    default: 0
nodes:
  source: {node: lines, path: $input}
  failure: {node: fail, a: source, at: -1}
  sum: {node: add, a: failure, plus: $plus}
  log: {node: log, a: sum, path: $output}
"""


@pytest.fixture
def sum_command(cli, tmp_path):
    """A function that runs the stub graph `sums.yaml`. `input.txt` contains the numbers 0 to 9."""
    (tmp_path / "sums.yaml").write_text(SUM_GRAPH)
    (tmp_path / "input.txt").write_text(" ".join(map(str, range(10))))
    assert cli(f"--plugin '{stub_nodes.__file__}' check sums.yaml").code == 0
    return lambda options: cli(f"run sums.yaml {options}")
