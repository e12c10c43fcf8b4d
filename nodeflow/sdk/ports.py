"""Ports and their types, derived from a node's type annotations."""

from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, Literal, Self, TypeVar, Union, get_args, get_origin

from nodeflow.sdk.clip import Clip
from nodeflow.sdk.type_aliases import expand_aliases

type Mode = Literal["value", "clip", "lazy", "lazy_range", "previous"]

type Lazy[T] = Annotated[Callable[[], T], "lazy"]
"""An input that is computed only if the node calls it. It must not depend on a stateful node."""

type LazyRange[T] = Annotated[Callable[[range | None], T], "lazy_range"]
"""A run-once value that is computed on request, from a range of frames or (for None) from all."""

type Previous[T] = Annotated[T | None, "previous"]
"""An input that receives an earlier frame's value, or None at the start. It may form a cycle."""


@dataclass(frozen=True)
class Named:
    """Names the port type of an alias: `type Depth = Annotated[np.ndarray, Named("Depth")]`.

    A class needs no annotation to be a port type.
    """

    name: str


@dataclass(frozen=True)
class PortType:
    """The union of types that a port accepts or outputs. Empty `options` match any type.

    An output with a type `variable` has the type that is wired to an input with the same variable.
    """

    options: tuple[Named | type, ...] = ()
    variable: TypeVar | None = None

    @classmethod
    def from_hint(cls, hint: Any) -> Self:
        hint = expand_aliases(hint)
        if isinstance(hint, TypeVar):
            return cls(cls.from_hint(hint.__bound__ or Any).options, hint)
        if hint in (Any, object):
            return cls()
        if len(members := _get_union_members(hint)) > 1:
            return cls(
                tuple(option for member in members for option in cls.from_hint(member).options)
            )
        if get_origin(hint) is Annotated:
            names = [item for item in hint.__metadata__ if isinstance(item, Named)]
            return cls((names[-1],)) if names else cls.from_hint(hint.__origin__)
        return cls((get_origin(hint) or hint,))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            option.name if isinstance(option, Named) else option.__name__ for option in self.options
        )

    def accepts(self, output_type: PortType) -> bool:
        """Whether an output of `output_type` may be wired to an input of this type."""
        return not (self.options and output_type.options) or any(
            _is_subtype(actual, expected)
            for actual in output_type.options
            for expected in self.options
        )

    def __str__(self) -> str:
        return " or ".join(self.names) or "Any"


@dataclass(frozen=True)
class Port:
    """An input or an output. `hint` is the annotation of a single value, without its mode."""

    name: str
    type: PortType
    mode: Mode = "value"
    optional: bool = False
    hint: Any = Any

    @classmethod
    def from_hint(cls, name: str, hint: Any) -> Self:
        """Creates a port from a parameter's or a result's type annotation."""
        hint, optional = unwrap_optional(expand_aliases(hint))
        mode: Mode = "value"
        metadata = getattr(hint, "__metadata__", ())
        if get_origin(hint) is Clip:
            mode, hint = "clip", get_args(hint)[0]
        elif "lazy" in metadata:
            mode, hint = "lazy", get_args(hint.__origin__)[1]
        elif "lazy_range" in metadata:
            mode, hint = "lazy_range", get_args(hint.__origin__)[1]
        elif "previous" in metadata:
            mode, hint, optional = "previous", unwrap_optional(hint.__origin__)[0], True
        return cls(name, PortType.from_hint(hint), mode, optional, hint)

    @property
    def is_lazy(self) -> bool:
        """Whether the port's value is computed only when the node requests it."""
        return self.mode in ("lazy", "lazy_range")

    @property
    def label(self) -> str:
        """The port's type as formatted in the node reference, such as `Clip[Image], optional`."""
        wrapper = self.mode.title().replace("_", "")
        text = str(self.type) if self.mode == "value" else f"{wrapper}[{self.type}]"
        return f"{text}, optional" if self.optional else text


def _is_subtype(actual: Named | type, expected: Named | type) -> bool:
    if isinstance(actual, type) and isinstance(expected, type):
        return expected in actual.__mro__
    return actual == expected


def _get_union_members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) is Union else (hint,)


def unwrap_optional(hint: Any) -> tuple[Any, bool]:
    """Returns `(X, True)` for `X | None`, and `(hint, False)` for any other hint."""
    members = _get_union_members(hint)
    non_null_members = tuple(member for member in members if member is not NoneType)
    if not non_null_members or non_null_members == members:
        return hint, False
    return Union[non_null_members], True  # noqa: UP007 (the members are only known at run time)
