"""Node settings: their declared types, and the parsing of values according to those types."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, get_args, get_origin

# pydantic imports this module lazily, which fails once PySide6 has installed its import hook.
import pydantic.fields  # noqa: F401
from annotated_types import Ge, GroupedMetadata, Le
from pydantic import ConfigDict, PydanticSchemaGenerationError, TypeAdapter, ValidationError

from nodeflow.errors import InputError
from nodeflow.sdk.locations import Access
from nodeflow.sdk.ports import PortType, unwrap_optional
from nodeflow.sdk.type_aliases import expand_aliases

REQUIRED: Any = Parameter.empty
_NULL_LITERALS = ("", "~", "null", "none")
VALIDATION_CONFIG = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, extra="forbid")


@dataclass(frozen=True)
class Range(GroupedMetadata):
    """The inclusive bounds of a numeric setting: `Annotated[float, Range(0, 1)]`."""

    low: float
    high: float

    def __iter__(self) -> Iterator[object]:
        yield from (Ge(self.low), Le(self.high))


@dataclass(frozen=True)
class Choices:
    """The values of a text setting, if they are known only at run time, as with plugins' names."""

    list_values: Callable[[], Iterable[str]]


@dataclass(frozen=True)
class Repeatable:
    """Marks a tuple setting whose command-line option is repeated for each item."""


@dataclass(frozen=True)
class Setting:
    """A keyword-only parameter of a node, or a parameter of a graph."""

    name: str
    hint: Any
    default: Any = REQUIRED

    def __post_init__(self) -> None:
        object.__setattr__(self, "hint", expand_aliases(self.hint))

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @property
    def base(self) -> Any:
        """The hint without `| None` and without its annotations."""
        hint, _ = unwrap_optional(self.hint)
        return hint.__origin__ if get_origin(hint) is Annotated else hint

    @property
    def choices(self) -> tuple[Any, ...]:
        if dynamic_choices := self.get_annotation(Choices):
            return tuple(dynamic_choices.list_values())
        return get_args(self.base) if get_origin(self.base) is Literal else ()

    @property
    def access(self) -> Access | None:
        """The access mode if the value is a location, or else None. A plain `Path` is `READ`."""
        return self.get_annotation(Access) or (Access.READ if self.base is Path else None)

    @property
    def label(self) -> str:
        """A short description of the valid values, such as `0 to 1`."""
        if self.choices:
            return " | ".join(map(str, self.choices))
        if bounds := self.get_annotation(Range):
            return f"{bounds.low:g} to {bounds.high:g}"
        return "location" if self.access else str(PortType.from_hint(unwrap_optional(self.hint)[0]))

    def get_annotation[T](self, annotation_type: type[T]) -> T | None:
        """Returns the first `Annotated` metadata of `annotation_type`, such as `Range`, or None."""
        metadata = getattr(unwrap_optional(self.hint)[0], "__metadata__", ())
        return next((item for item in metadata if isinstance(item, annotation_type)), None)

    def parse_value(self, raw_value: Any) -> Any:
        """Converts text, lists and mappings of text, or a Python value to the declared type."""
        if isinstance(raw_value, Path):
            raw_value = str(raw_value)
        if isinstance(raw_value, str):
            if raw_value in (choices_by_text := {str(choice): choice for choice in self.choices}):
                return choices_by_text[raw_value]
            _, is_optional = unwrap_optional(self.hint)
            is_null_destination = self.access is Access.WRITE and raw_value == "null"
            if is_optional and raw_value.lower() in _NULL_LITERALS and not is_null_destination:
                return None
        if raw_value is not None and self.get_annotation(Choices) is not None:
            raise InputError(self._format_choice_error(raw_value))
        try:
            return self._adapter.validate_python(raw_value)
        except ValidationError as error:
            raise InputError(self._format_error(raw_value, error)) from None

    def serialize_value(self, value: Any) -> Any:
        """Serializes `value` to numbers, strings, lists and mappings."""
        return self._adapter.dump_python(value, mode="json", warnings=False)

    @property
    def is_serializable(self) -> bool:
        """Whether a value of the declared type can be represented as text."""
        try:
            return bool(self._adapter)
        except PydanticSchemaGenerationError:
            return False

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        # pydantic rejects a `config` for a dataclass, but accepts one for a `NewType` of it.
        new_type: Any = NewType
        return TypeAdapter(new_type(self.name, self.hint), config=VALIDATION_CONFIG)

    def _format_choice_error(self, raw_value: Any) -> str:
        choices = ", ".join(map(str, self.choices))
        return f"'{self.name}' cannot be {raw_value!r:.60}. Choose from: {choices}."

    def _format_error(self, raw_value: Any, error: ValidationError) -> str:
        prefix = f"'{self.name}' cannot be {raw_value!r:.60}"
        first_error = error.errors()[0]
        if self.choices:
            return self._format_choice_error(raw_value)
        if field_names := getattr(self.base, "_fields", None):
            return f"{prefix}: write it as [{', '.join(field_names)}]."
        if (bounds := self.get_annotation(Range)) and first_error["type"].endswith("than_equal"):
            return f"{prefix}: it must be from {bounds.low:g} to {bounds.high:g}."
        key_path = "".join(f"{key}: " for key in first_error["loc"])
        reason = first_error["msg"].removeprefix("Value error, ")
        reason = reason.replace("Input should", "it should").partition(", unable to")[0]
        return f"{prefix}: {key_path}{reason}."
