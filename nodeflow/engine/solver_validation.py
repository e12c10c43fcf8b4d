"""Validates a solver's result against its problem, so that an error names the solver."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nodeflow.data.energy import Energy
from nodeflow.data.synopsis import AssemblyProblem, Plan, Shifts, StitchingProblem
from nodeflow.sdk.spec import NodeSpec


def get_solution_error(spec: NodeSpec, arguments: Sequence[Any], result: Any) -> str | None:
    """Returns the error in the shape of a solver's result, or None. Other nodes are not checked.

    A solver is a node whose arguments include a problem, and whose result is a solution to it.
    """
    for argument in arguments:
        if isinstance(argument, Energy) and _has_matte_output(spec, result):
            return _get_shape_error("a matte", result, argument.preference.shape)
        if isinstance(argument, AssemblyProblem) and isinstance(result, Plan):
            expected_shape = argument.candidates.shape[:2]
            return _get_shape_error("a Plan with 'frames'", result.frames, expected_shape)
        if isinstance(argument, StitchingProblem) and isinstance(result, Shifts):
            return _get_shape_error("Shifts with 'vectors'", result.vectors, argument.start.shape)
    return None


def _has_matte_output(spec: NodeSpec, result: Any) -> bool:
    return isinstance(result, np.ndarray) and any(
        list(port.type.names) == ["Matte"] for port in spec.outputs.values()
    )


def _get_shape_error(description: str, array: Any, expected_shape: tuple[int, ...]) -> str | None:
    if np.shape(array) == expected_shape:
        return None
    return (
        f"returns {description} of shape {np.shape(array)}; expected {expected_shape}, "
        "the shape of its problem"
    )
