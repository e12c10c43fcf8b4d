"""The rules that select the input from which an output takes its type or its value."""

from collections.abc import Iterable, Mapping

from nodeflow.sdk.ports import Port, PortType


def find_generic_input(
    output_type: PortType, inputs: Mapping[str, Port], connected_names: Iterable[str]
) -> str | None:
    """Returns the input that binds the type variable of `output_type`, or None if there is none.

    It is the first of `connected_names`, which are in file order, that has the same variable.
    """
    names = connected_names if output_type.variable else ()
    matches = (
        name
        for name in names
        if name in inputs and inputs[name].type.variable is output_type.variable
    )
    return next(matches, None)


def find_bypass_source[T](output_type: PortType, source_types: Mapping[T, PortType]) -> T | None:
    """Returns the source that an output of a bypassed node forwards, or None if there is none.

    It is the first compatible entry of `source_types`, which is in the order of the node's inputs.
    """
    matches = (key for key, port_type in source_types.items() if output_type.accepts(port_type))
    return next(matches, None)
