"""Checks that nodes, plugins and graphs meet the contract that the engine relies on."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from nodeflow.engine.cache import find_arrays
from nodeflow.engine.node_invocation import format_node_error
from nodeflow.engine.output_validation import describe_value, pair_ports_with_values
from nodeflow.engine.plan import validate_graph
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.graph.model import convert_to_raw
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.sdk import context
from nodeflow.sdk.settings import Range, Setting
from nodeflow.sdk.spec import NodeSpec, get_node_spec
from nodeflow.testing.output_checks import compute_fingerprint, get_strict_result_error
from nodeflow.testing.samples import ArgumentFactory, MissingSampleError

_FRAME_INDICES = range(3)
_THREAD_COUNT = 4


def check_node(node: Callable[..., Any], /, **arguments: Any) -> None:
    """Raises `AssertionError` unless `node` meets the contract that the engine relies on.

    The node must be documented. It must run with its default settings, on RGBA input, without its
    optional inputs, and at both limits of every setting's range. It must return its declared
    types, must not mutate its inputs or earlier results, and must be deterministic for any thread
    count. For float32 pixels on its `precise` ports, it must return float32 images.

    Args:
        node: A function or class decorated with `@node`.
        arguments: Values for input ports, which replace the samples, and for settings that have no
            default. A `Clip` supplies a port with one value per frame. A setting that is passed
            here is not tested at other values.
    """
    __tracebackhide__ = True
    if (spec := get_node_spec(node)) is None:
        raise TypeError(f"{node!r} is not a node. Add the @node decorator to it.")
    _check_node_spec(spec, arguments, producers=())


def check_plugin(module: ModuleType, /, **arguments: Mapping[str, Any]) -> None:
    """Checks that an installed plugin loaded without errors, then checks its nodes and graphs.

    Args:
        module: The module that the plugin's entry point refers to.
        arguments: The `check_node` arguments, keyed by node name.
    """
    __tracebackhide__ = True
    registry = get_installed_registry()
    plugin = next((plugin for plugin in registry.plugins if plugin.module is module), None)
    if plugin is None:
        raise AssertionError(
            f"No 'nodeflow' entry point loads module {module.__name__}. Install its package."
        )
    registry.check_lazy_hooks(plugin)
    if plugin.errors:
        raise AssertionError(f"{plugin.origin}: {'; '.join(plugin.errors)}")
    for name, spec in plugin.nodes.items():
        _check_node_spec(spec, arguments.get(name, {}), producers=tuple(plugin.nodes.values()))
    for path in plugin.graphs.values():
        check_graph(path)


def check_graph(graph: str | Path, /) -> None:
    """Raises `InputError` with the diagnostics that `nodeflow check` reports for `graph`."""
    library = Library()
    validate_graph(library.open(graph), library)


def _check_node_spec(
    spec: NodeSpec, overrides: Mapping[str, Any], producers: tuple[NodeSpec, ...]
) -> None:
    __tracebackhide__ = True
    if unknown_names := overrides.keys() - {*spec.inputs, *spec.settings}:
        raise TypeError(
            f"'{spec.name}' has no input or setting named {', '.join(sorted(unknown_names))}."
        )
    if errors := list(_find_declaration_errors(spec, overrides)):
        raise AssertionError(f"'{spec.name}': {'; '.join(errors)}.")
    case = _TestCase(spec, overrides, ArgumentFactory(producers=producers), "with default settings")
    _check_determinism(case)
    rgba_factory = replace(case.factory, use_rgba=True)
    replace(case, factory=rgba_factory, description="on RGBA input").run_frames(_FRAME_INDICES[:2])
    for factory in (case.factory, rgba_factory) if spec.precise else ():
        replace(case, factory=factory, description="on float32 input").check_precise_ports()
    if any(port.optional for port in spec.inputs.values()):
        replace(
            case,
            factory=replace(case.factory, omit_optional=True),
            description="without optional inputs",
            allow_input_error=True,
        ).run_frames(_FRAME_INDICES)
    for name, setting in spec.settings.items():
        for value in () if name in overrides else _get_boundary_values(setting):
            replace(
                case,
                overrides={**overrides, name: value},
                description=f"with {name}={value!r}",
                allow_input_error=True,
            ).run_frames(_FRAME_INDICES[:2])


def _check_determinism(case: _TestCase) -> None:
    """Checks that results depend neither on the thread count nor on concurrent calls."""
    __tracebackhide__ = True
    expected = case.run_frames(_FRAME_INDICES)
    if replace(case, thread_count=_THREAD_COUNT).run_frames(_FRAME_INDICES) != expected:
        raise case.create_error(
            f"returns different results on a second run, with {_THREAD_COUNT} threads instead of 1"
        )
    if case.spec.is_sink:
        return
    # A stateful node has one instance per run. A stateless node receives frames in any order.
    batches = [
        _FRAME_INDICES if case.spec.has_state else [index % len(_FRAME_INDICES)]
        for index in range(2 * _THREAD_COUNT)
    ]
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        actual = list(pool.map(case.run_frames, batches))
    if actual != [[expected[frame] for frame in batch] for batch in batches]:
        raise case.create_error("returns different results when it is called concurrently")


def _find_declaration_errors(spec: NodeSpec, overrides: Mapping[str, Any]) -> Iterator[str]:
    """Yields a message for every error in the node's docstring and default settings."""
    if not spec.summary:
        yield "it has no docstring"
    if undocumented := [name for name in (*spec.inputs, *spec.settings) if not spec.help.get(name)]:
        yield f"its 'Args:' section does not document {', '.join(undocumented)}"
    if unknown_names := spec.help.keys() - _get_parameter_names(spec):
        yield f"its 'Args:' section lists unknown parameters: {', '.join(sorted(unknown_names))}"
    for name, setting in spec.settings.items():
        if setting.required:
            if name not in overrides:
                yield f"'{name}' has no default, so pass a value for it to the check"
            continue
        try:
            serialized = convert_to_raw(setting.serialize_value(setting.default))
            if setting.parse_value(serialized) != setting.default:
                yield f"the default of '{name}' changes when it is serialized and parsed again"
        except InputError as error:
            yield f"the default of '{name}' is invalid: {str(error).removesuffix('.')}"


def _get_parameter_names(spec: NodeSpec) -> set[str]:
    function = spec.target.__call__ if isinstance(spec.target, type) else spec.target
    return set(inspect.signature(function).parameters)


def _get_boundary_values(setting: Setting) -> list[Any]:
    """Returns the setting's range limits or its choices, excluding its default."""
    limits = setting.get_annotation(Range) if setting.base in (int, float) else None
    values = [setting.base(limits.low), setting.base(limits.high)] if limits else setting.choices
    candidates = (False, True) if setting.base is bool else values
    return [value for value in candidates if value != setting.default]


@dataclass(frozen=True)
class _TestCase:
    """One configuration in which a node is called.

    Attributes:
        overrides: The caller's values for ports and settings.
        description: The phrase that identifies this case in an error message.
        allow_input_error: Whether the node may reject the arguments by raising `InputError`.
    """

    spec: NodeSpec
    overrides: Mapping[str, Any]
    factory: ArgumentFactory
    description: str
    thread_count: int = 1
    allow_input_error: bool = False

    def run_frames(self, frames: Sequence[int]) -> list[Any]:
        """Calls the node once per index in `frames`. Returns the fingerprints of the results."""
        spec, results, fingerprints = self.spec, [], []
        settings = {name: value for name, value in self.overrides.items() if name in spec.settings}
        with (
            self._wrap_node_errors(),
            context.use_context(context.Context(self.thread_count)),
            ExitStack() as stack,
        ):
            function = spec.create_callable(stack)
            for frame in frames:
                arguments = self.factory.create_arguments(spec, frame, self.overrides)
                input_fingerprint = compute_fingerprint(arguments)
                result = function(*arguments, **settings)
                for array in find_arrays(result):
                    array.setflags(write=False)
                if message := get_strict_result_error(spec, result):
                    raise self.create_error(message)
                results.append(result)
                fingerprints.append(compute_fingerprint(result))
                if compute_fingerprint(arguments) != input_fingerprint:
                    raise self.create_error("mutates its inputs")
            if compute_fingerprint(results) != fingerprints:
                raise self.create_error("mutates the result of an earlier call")
        return fingerprints

    def check_precise_ports(self) -> None:
        """Calls the node as the engine does to compute precise pixels."""
        spec = self.spec
        settings = {name: value for name, value in self.overrides.items() if name in spec.settings}
        with self._wrap_node_errors(), context.use_context(context.Context(self.thread_count)):
            arguments = self.factory.create_arguments(spec, 0, self.overrides)
            for index, name in enumerate(spec.arguments):
                if name in (spec.precise or ()) and np.ndim(arguments[index]) == 3:
                    arguments[index] = np.divide(arguments[index], 255, dtype=np.float32)
                    arguments[index].setflags(write=False)
            result = spec.target(*arguments, **settings)
        for port, value in pair_ports_with_values(spec, result):
            if "Image" in port.type.names and np.ndim(value) == 3 and value.dtype != np.float32:
                raise self.create_error(
                    f"returns {describe_value(value)} for '{port.name}'; expected float32"
                )

    def create_error(self, message: str) -> AssertionError:
        return _ConformanceError(
            f"'{self.spec.name}', {self.description}, {message.removesuffix('.')}."
        )

    @contextmanager
    def _wrap_node_errors(self) -> Iterator[None]:
        try:
            yield
        except _ConformanceError:
            raise
        except MissingSampleError as error:
            raise self.create_error(f"requires an explicit argument: {error}") from None
        except Exception as error:
            if not (self.allow_input_error and isinstance(error, InputError)):
                raise self.create_error(f"raises {format_node_error(error)}") from error


class _ConformanceError(AssertionError):
    """A failed check. The subclass distinguishes it from a failed assertion inside the node."""
