"""The `node` decorator, which derives a node's specification from its signature and docstring."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any, get_type_hints, overload

import docstring_parser

from nodeflow.sdk.clip import Time
from nodeflow.sdk.ports import Port
from nodeflow.sdk.settings import Setting

RESERVED_KEYS = ("node", "bypass", "lag", "package", "version")
"""Keys of a node in a graph file that are not its ports or settings."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Signature:
    """The public interface of a node, or of a graph that is used as a node.

    `help` maps port and setting names to their help text. `keywords` are additional search terms.
    """

    name: str
    description: str
    inputs: Mapping[str, Port]
    settings: Mapping[str, Setting]
    outputs: Mapping[str, Port]
    help: Mapping[str, str] = field(default_factory=dict)
    keywords: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return " ".join(self.description.partition("\n\n")[0].split())


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeSpec(Signature):
    """A node's signature, with the information that the engine needs to call it.

    `arguments` lists the positional parameters in order, with None for a `Time` parameter.
    `result` is the return annotation, and `unpacks` is true if that is a tuple of outputs.
    """

    target: Callable[..., Any]
    arguments: tuple[str | None, ...]
    result: Any
    unpacks: bool
    category: str
    preroll: int
    version: int
    switch: bool
    precise: tuple[str, ...] | None
    point_mappings: Mapping[str | None, Callable[..., Any]] = field(default_factory=dict)

    @property
    def has_state(self) -> bool:
        return isinstance(self.target, type)

    @property
    def is_sink(self) -> bool:
        """Whether the node has no outputs, and runs only for its side effects."""
        return not self.outputs

    def create_callable(self, stack: ExitStack) -> Callable[..., Any]:
        """Returns the callable. Instantiates a class, and enters a context manager on `stack`."""
        instance: Callable[..., Any] = self.target() if self.has_state else self.target
        if isinstance(instance, AbstractContextManager):
            stack.enter_context(instance)
        return instance


@overload
def node[F: Callable[..., Any]](target: F, /) -> F: ...
@overload
def node[F: Callable[..., Any]](
    *,
    name: str = ...,
    output: str = ...,
    category: str = ...,
    keywords: Sequence[str] = ...,
    preroll: int = ...,
    version: int = ...,
    switch: bool = ...,
    precise: Sequence[str] | None = ...,
    point_mappings: Mapping[str | None, Callable[..., Any]] | None = ...,
) -> Callable[[F], F]: ...
def node(
    target: Any = None,
    /,
    *,
    name: str = "",
    output: str = "",
    category: str = "",
    keywords: Sequence[str] = (),
    preroll: int = 0,
    version: int = 1,
    switch: bool = False,
    precise: Sequence[str] | None = None,
    point_mappings: Mapping[str | None, Callable[..., Any]] | None = None,
) -> Any:
    """Declares an annotated function, or a class with `__call__`, as a node. It remains callable.

    Positional parameters are ports, and keyword-only parameters are settings. A `NamedTuple` return
    type declares several outputs, and None declares a sink. The docstring's `Args:` section is the
    help text of the ports and settings.

    A class is a stateful node. It is instantiated without arguments and receives frames in order.
    If it is a context manager, it is entered before the first frame, and exited after the last
    frame or on an error. A sink may define a static `check(**settings)`, which validates its
    settings before any node runs.

    Args:
        name: The node's name in graphs. The default is the target's name in snake case.
        output: The name of a single output. The default is its type's name in snake case.
        category: The node's group in the palette. The default is the name of its package.
        keywords: Additional terms for the editor's node search, such as "dilate".
        preroll: The number of earlier frames that rebuild the state when a run starts mid-clip.
        version: Increment it when a change requires a migration of existing graphs.
        switch: Whether the node only forwards its first available input, so that the planner can
            eliminate it.
        precise: The image ports that also accept float32 pixels, for which the node returns
            float32. Its other ports contribute no precision. By default, the node computes in 8
            bits, and the pixels that it does not change keep the precision of its inputs.
        point_mappings: For a node that moves an input image, a function by port name, with which
            the editor positions the handles of `Point` settings upstream of that port. The key
            None is for the node's own settings. A function receives all the node's arguments by
            keyword, and returns a 3 x 3 homography to the output's normalized coordinates, or None.
    """

    def attach_spec[F: Callable[..., Any]](target: F) -> F:
        function = target.__call__ if isinstance(target, type) else target
        hints = get_type_hints(function, include_extras=True)
        parameters = list(inspect.signature(function).parameters.values())
        parameters = parameters[isinstance(target, type) :]
        _validate_signature(target.__name__, parameters, hints)
        if isinstance(target, type):
            _validate_constructor(target)
        positional = [parameter.name for parameter in parameters if not _is_keyword_only(parameter)]
        _validate_precise_ports(target, precise or (), positional)
        docstring = docstring_parser.parse(
            inspect.getdoc(target) or "", docstring_parser.Style.GOOGLE
        )
        target.__nodeflow__ = NodeSpec(  # type: ignore[attr-defined]
            name=name or _to_snake_case(target.__name__),
            description=(docstring.description or "").strip(),
            help={
                entry.arg_name: " ".join((entry.description or "").split())
                for entry in docstring.params
            },
            inputs={
                key: Port.from_hint(key, hints[key]) for key in positional if hints[key] is not Time
            },
            settings={
                parameter.name: Setting(parameter.name, hints[parameter.name], parameter.default)
                for parameter in filter(_is_keyword_only, parameters)
            },
            outputs=_build_output_ports(hints["return"], output),
            target=target,
            arguments=tuple(None if hints[key] is Time else key for key in positional),
            result=hints["return"],
            unpacks=_is_named_tuple(hints["return"]),
            category=category or _get_default_category(target.__module__),
            keywords=(keywords,) if isinstance(keywords, str) else tuple(keywords),
            preroll=preroll,
            version=version,
            switch=switch,
            precise=None if precise is None else tuple(precise),
            point_mappings=point_mappings or {},
        )
        return target

    return attach_spec if target is None else attach_spec(target)


def get_node_spec(target: object) -> NodeSpec | None:
    """Returns the specification that `node` attached to `target`, or None if it is not a node."""
    spec = getattr(target, "__nodeflow__", None)
    return spec if isinstance(spec, NodeSpec) and spec.target is target else None


def _validate_signature(
    name: str, parameters: list[inspect.Parameter], hints: Mapping[str, Any]
) -> None:
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(
                f"Node {name} cannot have the variadic parameter {parameter}. Name every parameter."
            )
        if parameter.name not in hints:
            raise TypeError(f"Node {name} needs a type annotation on '{parameter.name}'.")
        if parameter.name in RESERVED_KEYS:
            raise TypeError(
                f"Node {name} cannot have a parameter '{parameter.name}', because that key is "
                "reserved in graph files."
            )
        if _has_ignored_default(parameter, hints[parameter.name]):
            raise TypeError(
                f"Node {name} has a default value for the port '{parameter.name}'. Put * before it "
                "to make it a setting, or annotate it with '| None = None' to make it optional."
            )
    if "return" not in hints:
        raise TypeError(f"Node {name} needs a return annotation.")


def _validate_constructor(cls: Any) -> None:
    """Rejects constructor parameters, except for a dataclass's fields with initial values."""
    for parameter in list(inspect.signature(cls.__init__).parameters.values())[1:]:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not (is_variadic or (is_dataclass(cls) and parameter.default is not parameter.empty)):
            raise TypeError(
                f"Node {cls.__name__} has the parameter '{parameter.name}' on __init__, which is "
                "called without arguments. To make it a setting, move it after * in __call__."
            )


def _validate_precise_ports(target: Any, precise: Sequence[str], ports: Sequence[str]) -> None:
    if not set(precise) <= set(ports):
        raise TypeError(
            f"Node {target.__name__} has precise={precise!r}; expected a tuple of its port names."
        )
    if precise and isinstance(target, type):
        raise TypeError(
            f"Node {target.__name__} cannot declare 'precise' ports, because a stateful node "
            "cannot be called twice for one frame."
        )


def _is_keyword_only(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.KEYWORD_ONLY


def _has_ignored_default(parameter: inspect.Parameter, hint: Any) -> bool:
    """Whether a port has a default value that the engine would ignore."""
    if _is_keyword_only(parameter) or parameter.default is parameter.empty:
        return False
    return hint is not Time and not (
        parameter.default is None and Port.from_hint("", hint).optional
    )


def _get_default_category(module: str) -> str:
    """Returns the module's package name (up to 2 components) or a single-file plugin's name."""
    package, _, name = module.rpartition(".")
    file = Path(getattr(sys.modules.get(module), "__file__", None) or name)
    plugin_name = name if package == "" and file.stem == "__init__" else file.stem
    return (package.split(".")[:2][-1] or plugin_name).removeprefix("nodeflow_")


def _build_output_ports(hint: Any, name: str) -> dict[str, Port]:
    if hint is NoneType:
        return {}
    if _is_named_tuple(hint):
        fields = get_type_hints(hint, include_extras=True)
        return {key: Port.from_hint(key, fields[key]) for key in hint._fields}
    name = name or _to_snake_case(next(iter(Port.from_hint("", hint).type.names), "value"))
    return {name: Port.from_hint(name, hint)}


def _is_named_tuple(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields")


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
