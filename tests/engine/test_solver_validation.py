"""Tests that a solver's result of the wrong shape is attributed to the solver."""

from contextlib import nullcontext
from pathlib import Path

import pytest

import nodeflow

PLUGIN = """
import numpy as np
from nodeflow import AssemblyProblem, Energy, Matte, Plan, Shifts, StitchingProblem, node

@node
def create_cut_problem() -> Energy:
    return Energy(*np.zeros((3, 2, 5), np.float32), np.zeros((2, 5), np.uint8))
@node
def solve_cut(problem: Energy, *, width: int) -> Matte:
    return np.zeros((2, width), np.uint8)

@node
def create_assembly_problem() -> AssemblyProblem:
    return AssemblyProblem(("a", "b"), np.zeros((2, 5, 3), int), None, None, (), None)
@node
def solve_assembly(problem: AssemblyProblem, *, width: int) -> Plan:
    return Plan(problem.names, np.zeros((2, width), int))

@node
def create_stitching_problem() -> StitchingProblem:
    return StitchingProblem(np.zeros((2, 5, 2)), None, (), None, None)
@node
def solve_stitching(problem: StitchingProblem, *, width: int) -> Shifts:
    return Shifts(np.zeros((2, width, 2)))
"""


@pytest.mark.parametrize("prefix", ["cut", "assembly", "stitching"])
@pytest.mark.parametrize("width", [4, 5])
def test_solution_must_have_shape_of_problem(cli, prefix, width):
    Path("solvers.py").write_text(PLUGIN)
    nodeflow.load_plugin("solvers.py")
    Path("solve.yaml").write_text(f"""
        nodeflow: 1
        nodes:
          problem: {{node: create_{prefix}_problem}}
          solve: {{node: solve_{prefix}, problem: problem, width: {width}}}
    """)
    message = rf"'solve_{prefix}' returns .* shape \(2, 4.*expected \(2, 5.*node 'solve'"
    with pytest.raises(nodeflow.NodeError, match=message) if width == 4 else nullcontext():
        assert len(list(nodeflow.iterate("solve.yaml", "solve"))) == 1
