"""Propagates precise pixels from a node's input images to its output images."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from nodeflow.data.colour_format import ColourFormat
from nodeflow.data.precision import attach_precise_pixels, get_colour_format
from nodeflow.engine.output_validation import describe_value, pair_ports_with_values
from nodeflow.engine.steps import Step
from nodeflow.sdk.context import warn

# An 8-bit node that changes more than this fraction of a frame is reported to the user.
_MAX_UNREPORTED_FRACTION = 0.5


class PrecisionPropagator:
    """Attaches precise pixels to the results of one step, which always runs on 8-bit images.

    If the node declares `precise` ports, the pixels come from a second call with float32 images.
    Otherwise, they are those of an input wherever the node did not change that input.
    """

    def __init__(self, step: Step) -> None:
        self._name, self._spec = step.name, step.spec
        # A `Previous` port is excluded, because each frame would keep all earlier ones in memory.
        self._argument_indices = [
            index
            for index, port in enumerate(step.spec.arguments)
            if port in step.inputs and (step.spec.precise is None or port in step.spec.precise)
        ]

    def attach_precision_to_result(
        self, result: Any, arguments: Sequence[Any], settings: Mapping[str, Any]
    ) -> Any:
        """Returns `result`, which is unchanged if no argument has precise pixels."""
        formats = [get_colour_format(arguments[index]) for index in self._argument_indices]
        if not any(formats) or self._spec.is_sink:
            return result
        colour_format = max(filter(None, formats), key=_rank_colour_format)
        outputs = []
        for output_index, (port, value) in enumerate(pair_ports_with_values(self._spec, result)):
            if "Image" not in port.type.names or not _is_image(value) or get_colour_format(value):
                outputs.append(value)
            elif self._spec.precise is None:
                outputs.append(self._attach_restoration(value, arguments, colour_format))
            else:
                indices = [index for index in self._argument_indices if _is_image(arguments[index])]
                call = partial(self._call_node, arguments, settings, indices, output_index)
                inputs = [arguments[index] for index in indices]
                outputs.append(attach_precise_pixels(value, colour_format, call, inputs))
        return self._spec.result(*outputs) if self._spec.unpacks else outputs[0]

    def _attach_restoration(
        self, image: np.ndarray, arguments: Sequence[Any], colour_format: ColourFormat
    ) -> np.ndarray:
        references = [
            argument
            for argument in (arguments[index] for index in self._argument_indices)
            if get_colour_format(argument) and argument.shape[:2] == image.shape[:2]
        ]
        if not references:
            return image
        restore = partial(self._restore_pixels, image, references, colour_format)
        return attach_precise_pixels(image, colour_format, restore, references)

    def _call_node(
        self,
        arguments: Sequence[Any],
        settings: Mapping[str, Any],
        indices: Sequence[int],
        output_index: int,
        *precise_inputs: np.ndarray,
    ) -> np.ndarray:
        replacements = dict(zip(indices, precise_inputs, strict=True))
        arguments = [replacements.get(index, value) for index, value in enumerate(arguments)]
        result = self._spec.target(*arguments, **settings)
        pixels = result[output_index] if self._spec.unpacks else result
        if not _is_image(pixels) or pixels.dtype != np.float32:
            raise TypeError(
                f"'{self._name}' returns {describe_value(pixels)} for float32 input; expected a "
                "float32 image, because it declares 'precise' ports."
            )
        return np.asarray(pixels)

    def _restore_pixels(
        self,
        image: np.ndarray,
        references: Sequence[np.ndarray],
        colour_format: ColourFormat,
        *precise_references: np.ndarray,
    ) -> np.ndarray:
        """Converts `image` to float32, with precise values wherever it equals a reference."""
        pixels = colour_format.expand_pixels(np.divide(image, 255, dtype=np.float32))
        is_restored = np.zeros(image.shape[:2], bool)
        for reference, precise in zip(references, precise_references, strict=True):
            difference = cv2.absdiff(image[..., :3], reference[..., :3])
            is_equal = cv2.inRange(difference, np.zeros(3), np.zeros(3)).astype(bool) & ~is_restored
            np.copyto(pixels[..., :3], precise[..., :3], where=is_equal[..., None])
            if image.shape[2] == reference.shape[2] == 4:
                has_equal_alpha = is_equal & (image[..., 3] == reference[..., 3])
                np.copyto(pixels[..., 3], precise[..., 3], where=has_equal_alpha)
            is_restored |= is_equal
        if 1 - np.count_nonzero(is_restored) / is_restored.size > _MAX_UNREPORTED_FRACTION:
            warn(
                f"'{self._name}' computes in 8 bits, so only the pixels that it does not change "
                f"keep the source's {colour_format.bit_depth} bits."
            )
        return pixels


def _is_image(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 3


def _rank_colour_format(colour_format: ColourFormat) -> tuple[bool, bool]:
    """Orders formats so that the highest can represent the colours of the others."""
    return colour_format.is_hdr, colour_format.primaries != ColourFormat.BT709
