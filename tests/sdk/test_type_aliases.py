"""Tests that an alias from a `type` statement is equivalent to its value."""

from typing import Annotated, Literal

import pytest

from nodeflow import Clip, Image, InputError, Lazy, Matte, Previous, Range, node
from nodeflow.sdk.spec import get_node_spec

type Ratio = Annotated[float, Range(0, 1)]
type Amount = Ratio
type Side = Literal["left", "right"]
type Nullable[T] = T | None
type Swapped[A, B] = tuple[B, A]
type Tree = int | list[Tree]
type Footage = Clip[Image]


@node
def aliased_node(
    clip: Footage,
    lazy_matte: Lazy[Matte],
    previous_image: Previous[Image],
    mask: Nullable[Matte],
    *,
    amount: Nullable[Amount] = None,
    side: Side = "left",
    pair: Swapped[int, str] = ("a", 1),
    tree: Tree = 0,
) -> Image: ...


def test_port_types_expand_aliases():
    assert [port.label for port in get_node_spec(aliased_node).inputs.values()] == [
        "Clip[Image]",
        "Lazy[Matte]",
        "Previous[Image], optional",
        "Matte, optional",
    ]


def test_setting_types_expand_aliases():
    settings = get_node_spec(aliased_node).settings
    assert settings["amount"].get_annotation(Range) == Range(0, 1)
    assert settings["amount"].parse_value("none") is None
    assert settings["side"].choices == ("left", "right")
    assert settings["pair"].parse_value(["1", "2"]) == ("1", 2)
    assert settings["tree"].parse_value(["1", ["2"]]) == [1, [2]]
    with pytest.raises(InputError, match="from 0 to 1"):
        settings["amount"].parse_value("2")
