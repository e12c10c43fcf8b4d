"""Expands `type` statement aliases, which the introspection functions of `typing` do not."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin


def expand_aliases(hint: Any, enclosing: tuple[TypeAliasType, ...] = ()) -> Any:
    """Returns `hint` with every alias replaced by its value.

    `enclosing` lists the aliases that are being expanded. A recursive reference to one of them is
    not expanded again.
    """
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if isinstance(origin, TypeAliasType) and origin not in enclosing:
        value = origin.__value__
        if arguments:
            bindings = dict(zip(origin.__type_params__, arguments, strict=False))
            variables = value.__parameters__
            value = value[tuple(bindings.get(variable, variable) for variable in variables)]
        return expand_aliases(value, (*enclosing, origin))
    if origin is Literal or not arguments:
        return hint
    if origin is Annotated:
        return Annotated[expand_aliases(arguments[0], enclosing), *arguments[1:]]
    if origin is Callable:
        return origin[arguments[0], expand_aliases(arguments[1], enclosing)]
    return origin[tuple(expand_aliases(argument, enclosing) for argument in arguments)]
