"""Small sample values for the common port types: an orange ellipse moving over a static image."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from nodeflow.data.camera import Plate, Pose
from nodeflow.data.energy import Energy
from nodeflow.data.image import Field, Image, Matte
from nodeflow.engine.cache import MISSING, find_arrays
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.engine.steps import find_upstream_steps
from nodeflow.graph.library import Library
from nodeflow.sdk.clip import Clip, Time, Timeline
from nodeflow.sdk.ports import Port, PortType
from nodeflow.sdk.spec import NodeSpec

_WIDTH, _HEIGHT, _FRAME_COUNT = 160, 120, 8
_FRAME_RATE = 30
_TIMELINE = Timeline(_FRAME_COUNT)
_ALPHA = 200  # The alpha of RGBA samples, which is neither transparent nor opaque.


class MissingSampleError(LookupError):
    """A port type has no built-in sample, and no node produces it."""


def sample(hint: Any, frame: int = 0) -> Any:
    """Returns a sample value of the type `hint`, at index `frame` of the sample clip.

    `hint` is `Image`, `Matte`, `Field`, `Energy`, `Pose` or `Plate`, or a `Clip` of one of them.
    """
    return ArgumentFactory().create_argument(Port.from_hint("", hint), frame)


def arguments_in(graph: str | Path, /, **parameters: Any) -> dict[str, dict[str, Any]]:
    """Evaluates `graph` and returns the `check_node` arguments of its nodes, keyed by node name.

    This provides real inputs of any type. For example, a new solver can be checked on the input of
    the solver that it replaces: `arguments_in("synopsis", input="input.mp4")["lbp_assembler"]`.
    """
    library = Library()
    plan = make_plan(library.open(graph), library, parameters)
    plan.check_validity(writing=False)
    arguments_by_node: dict[str, dict[str, Any]] = {}
    with Session() as session:
        for step in find_upstream_steps([*(ref.step for ref in plan.results), *plan.sinks]):
            inputs = {
                name: session.get_value(ref) for name, ref in (step.inputs | step.feedback).items()
            }
            required_settings = {
                name: value
                for name, value in step.settings.items()
                if step.spec.settings[name].required
            }
            arguments = dict.fromkeys(step.spec.inputs) | inputs | required_settings
            arguments_by_node.setdefault(step.spec.name, arguments)
    return arguments_by_node


@dataclass
class ArgumentFactory:
    """Creates the arguments for a node's input ports.

    Attributes:
        use_rgba: Whether images have an alpha channel.
        omit_optional: Whether optional ports receive None.
        producers: Nodes that may be called to produce a type that has no built-in sample.
    """

    use_rgba: bool = False
    omit_optional: bool = False
    producers: tuple[NodeSpec, ...] = ()

    def create_arguments(
        self, spec: NodeSpec, frame: int, overrides: Mapping[str, Any]
    ) -> list[Any]:
        """Returns the positional arguments that the engine would pass, with read-only arrays."""
        return [
            self.create_argument(spec.inputs[name], frame, overrides.get(name, MISSING))
            if name
            else Time(frame, Fraction(frame, _FRAME_RATE), _TIMELINE)
            for name in spec.arguments
        ]

    def create_argument(self, port: Port, frame: int, source: Any = MISSING) -> Any:
        """Returns the argument for `port`. `source`, a value or a clip, replaces the sample."""
        frame -= port.mode == "previous"
        if source is None or frame < 0 or (port.optional and self.omit_optional):
            return None
        if source is MISSING:
            source = self._create_sample_clip(port.type)

        def get_value(index: int) -> Any:
            value = source
            if isinstance(source, Clip):
                is_still = source.timeline.length == 1 and port.mode != "clip"
                value = source[0 if is_still else index]
            is_rgb = isinstance(value, np.ndarray) and value.shape[2:] == (3,)
            if self.use_rgba and is_rgb and "Image" in port.type.names:
                value = np.dstack([value, np.full(value.shape[:2], _ALPHA, np.uint8)])
            for array in find_arrays(value):
                array.setflags(write=False)
            return value

        if port.mode == "clip":
            return Clip(get_value, source.timeline if isinstance(source, Clip) else _TIMELINE)
        if port.mode == "lazy_range":
            return lambda _: get_value(frame)
        return partial(get_value, frame) if port.mode == "lazy" else get_value(frame)

    def _create_sample_clip(self, port_type: PortType) -> Clip[Any]:
        for sample_type, create_sample in _SAMPLE_FACTORIES.items():
            if port_type.accepts(sample_type):
                return Clip(create_sample, _TIMELINE)
        return self._run_producer(port_type)

    def _run_producer(self, port_type: PortType) -> Clip[Any]:
        """Calls the first producer of `port_type` with sample inputs, and returns its output."""
        factory = replace(self, use_rgba=False, omit_optional=True)
        for spec in self.producers:
            for index, port in enumerate(spec.outputs.values()):
                if port.type.options and port_type.accepts(port.type):
                    factory.producers = tuple(
                        other for other in self.producers if other is not spec
                    )
                    with suppress(MissingSampleError), ExitStack() as stack:
                        function = spec.create_callable(stack)
                        results = [
                            function(*factory.create_arguments(spec, frame, {}))
                            for frame in range(_FRAME_COUNT)
                        ]
                        values = [result[index] if spec.unpacks else result for result in results]
                        return values[0] if port.mode == "clip" else Clip.of(values)
        raise MissingSampleError(f"there is no sample of type {port_type}")


@cache
def _create_background() -> Image:
    """Returns green and blue tiles, which have enough corners for feature tracking."""
    rng = np.random.default_rng(0)
    tiles = rng.integers((10, 40, 40), (110, 250, 250), (17, 23, 3), np.uint8)
    background = cv2.resize(tiles, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_NEAREST)
    return cv2.GaussianBlur(background, (0, 0), 0.8)


def _create_matte(frame: int) -> Matte:
    matte = np.zeros((_HEIGHT, _WIDTH), np.uint8)
    return cv2.ellipse(matte, (50 + 8 * frame, 70), (16, 34), 0, 0, 360, (255,), -1, cv2.LINE_AA)


def _create_image(frame: int) -> Image:
    alpha = _create_matte(frame)[..., None] / 255
    return np.asarray(alpha * (240, 120, 40) + (1 - alpha) * _create_background(), np.uint8)


def _create_field(frame: int) -> Field:
    noise = np.random.default_rng(frame).random((_HEIGHT, _WIDTH))
    return np.asarray(_create_matte(frame) / 255 * 2 + noise, np.float32)


def _create_energy(frame: int) -> Energy:
    right, down = np.full((2, _HEIGHT, _WIDTH), 0.5, np.float32)
    fixed = np.full((_HEIGHT, _WIDTH), Energy.FREE, np.uint8)
    fixed[0] = 0
    return Energy(_create_field(frame) - np.float32(1.5), right, down, fixed)


_SAMPLE_FACTORIES: dict[PortType, Callable[[int], Any]] = {
    PortType.from_hint(Image): _create_image,
    PortType.from_hint(Matte): _create_matte,
    PortType.from_hint(Field): _create_field,
    PortType.from_hint(Energy): _create_energy,
    PortType.from_hint(Pose): lambda _: Pose(np.eye(3), 0.8),
    PortType.from_hint(Plate): lambda _: Plate(
        _create_background(), np.full((_HEIGHT, _WIDTH), 255, np.uint8)
    ),
    PortType.from_hint(float): lambda frame: frame / _FRAME_COUNT,
    PortType.from_hint(int): lambda frame: frame + 1,
    PortType.from_hint(bool): lambda frame: frame % 2 == 0,
    PortType.from_hint(str): lambda _: "Sample",
}
