"""Tests the specification that the `node` decorator derives."""

from typing import Annotated

import pytest

from nodeflow import Clip, Image, Lazy, Matte, Picture, Previous, Range, node
from nodeflow.sdk.spec import get_node_spec


def test_node_derives_spec_from_signature_and_docstring():
    @node
    def blend_inputs(
        image: Picture,
        clip: Clip[Image],
        lazy_matte: Lazy[Matte] | None,
        previous_matte: Previous[Matte],
        *,
        weight: Annotated[float, Range(0, 1)] = 0.5,
    ) -> Matte:
        """Blends the inputs.

        The blend is linear.

        Args:
            weight: The blend weight.
        """

    spec = get_node_spec(blend_inputs)
    assert [port.label for port in spec.inputs.values()] == [
        "Image or Matte",
        "Clip[Image]",
        "Lazy[Matte], optional",
        "Previous[Matte], optional",
    ]
    assert spec.summary == "Blends the inputs."
    assert spec.description == "Blends the inputs.\n\nThe blend is linear."
    assert (spec.settings["weight"].label, spec.help["weight"]) == ("0 to 1", "The blend weight.")
    assert list(spec.outputs) == ["matte"]


def test_node_rejects_unannotated_parameter():
    with pytest.raises(TypeError, match="annotation on 'image'"):
        node(lambda image: image)
