"""Reads and edits one setting: its value, its keyframes and its binding to a graph parameter."""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeflow.editor.document import naming
from nodeflow.editor.document.graph_scope import DocumentKey, GraphScope
from nodeflow.editor.document.value_text import escape_references
from nodeflow.errors import InputError
from nodeflow.graph.easing import Ease
from nodeflow.graph.flat_graph import Origin
from nodeflow.graph.instance import GraphInstance
from nodeflow.graph.keyframes import Keyframes, is_keyframed
from nodeflow.graph.model import (
    Declaration,
    Graph,
    Raw,
    convert_to_raw,
    parse_reference,
    unescape_literal,
)
from nodeflow.sdk.settings import Setting


class _RawKeyframe(NamedTuple):
    value: Raw
    ease: Ease


def find_storage_key(scope: GraphScope, node: str, key: str) -> DocumentKey:
    """Returns the document key that an edit of `key` on `node` must write.

    For a node of an external subgraph, this is a dotted key on an enclosing node.
    """
    writable_keys = [
        candidate
        for candidate in scope.list_candidate_keys(node, key)
        if candidate.scope.key_path is not None
    ]
    return next((candidate for candidate in writable_keys if candidate.is_set), writable_keys[-1])


def set_bypass(scope: GraphScope, nodes: Iterable[str], is_on: bool) -> None:
    """Sets the bypass flag of `nodes`. `false` is written only to override another key."""
    for node in nodes:
        storage_key = find_storage_key(scope, node, "bypass")
        storage_key.node_values.pop(storage_key.key, None)
        scope.clear_value_cache()
        if is_on or scope.find_effective_key(node, "bypass"):
            storage_key.node_values[storage_key.key] = convert_to_raw(is_on)


@dataclass(frozen=True)
class SettingBinding:
    """A setting of `node`, or a parameter of the root graph if `node` is empty.

    If the setting references a parameter, the binding reads and writes that parameter's value.
    """

    scope: GraphScope
    node: str
    setting: Setting

    @property
    def key(self) -> str:
        return self.setting.name

    @property
    def identity(self) -> tuple[str, ...]:
        """An identifier of the setting that is stable across versions of the document."""
        return (*self.scope.path, self.node, self.key)

    @property
    def raw_value(self) -> Raw | None:
        """The effective unparsed value, or None if the setting is unset."""
        if self.node:
            return self.scope.get_raw_value(self.node, self.key)
        default = self.scope.root.graph.parameters[self.key].default
        return None if default is None else escape_references(default)

    @property
    def parameter(self) -> str | None:
        """The name of the root graph parameter that supplies the value, if there is one."""
        origin = self._get_origins()[-1]
        return None if origin.node else origin.key

    @property
    def is_set(self) -> bool:
        """Whether the document stores a value that `reset_value` would remove."""
        if parameter := self.parameter:
            return self.scope.root.graph.parameters[parameter].default != self._get_reset_value()
        return self._find_storage_key().is_set

    @property
    def keyframes(self) -> Keyframes | None:
        """The parsed keyframes, or None if the value is constant or invalid."""
        with suppress(InputError):
            if isinstance(raw := self.raw_value, dict) and is_keyframed(raw):
                return Keyframes.parse(raw, self.setting)
        return None

    def get_value(self, frame: int) -> Any:
        """Returns the parsed value at `frame`, or None if a required setting is unset.

        Raises `InputError` if the stored value is invalid.
        """
        if keyframes := self.keyframes:
            return keyframes.get_value(frame)
        if (raw := self.raw_value) is not None:
            return self.setting.parse_value(unescape_literal(raw))
        return None if self.setting.required else self.setting.default

    def serialize_value(self, value: Any) -> Raw:
        return escape_references(convert_to_raw(self.setting.serialize_value(value)))

    def set_value(self, raw: Raw, frame: int) -> None:
        """Sets the value, or the keyframe at `frame` if it is animated. A default is not stored."""
        value = self.setting.parse_value(unescape_literal(raw))
        is_default = not self.setting.required and value == self.setting.default
        if self.keyframes:
            self._write_keyframes(
                self._get_raw_keyframes() | {frame: self._make_keyframe(raw, frame)}
            )
        elif is_default and self._is_stored_on_node():
            self.reset_value()
        else:
            self._write_value(raw)

    def reset_value(self) -> None:
        """Restores the default value."""
        self._write_value(self._get_reset_value())

    def toggle_keyframe(self, frame: int) -> None:
        """Adds or removes the keyframe at `frame`. Removing the last leaves a constant value."""
        if (value := self.get_value(frame)) is None:
            raise InputError(f"Setting '{self.key}' is unset. Set it before adding a keyframe.")
        raw_keyframes, raw = self._get_raw_keyframes(), self.serialize_value(value)
        if raw_keyframes.pop(frame, None) is None:
            raw_keyframes[frame] = self._make_keyframe(raw, frame)
        if raw_keyframes:
            self._write_keyframes(raw_keyframes)
        else:
            self._write_value(raw)

    def move_keyframe(self, old_frame: int, new_frame: int) -> None:
        raw_keyframes = self._get_raw_keyframes()
        if old_frame in raw_keyframes:
            if new_frame in raw_keyframes:
                raise InputError(f"'{self.key}' has a keyframe on frame {new_frame} already.")
            raw_keyframes[new_frame] = raw_keyframes.pop(old_frame)
            self._write_keyframes(raw_keyframes)

    def set_ease(self, ease: Ease, frame: int | None = None) -> None:
        """Sets the ease that follows the keyframe at `frame`, or every keyframe if it is None."""
        raw_keyframes = self._get_raw_keyframes()
        for key in raw_keyframes if frame is None else [frame]:
            raw_keyframes[key] = raw_keyframes[key]._replace(ease=ease)
        self._write_keyframes(raw_keyframes)

    def expose_as_parameter(self) -> str:
        """Binds the setting to a new root graph parameter, and returns that parameter's name.

        Every enclosing subgraph also gets a parameter that forwards the value.
        """
        storage_key, raw = self._find_storage_key(), self.raw_value
        if raw is None and not self.setting.required and self.setting.default is not None:
            raw = self.serialize_value(self.setting.default)
        signature = self.scope.nodes[self.node].signature
        help_text = signature.help.get(self.key, "") if signature else ""
        is_optional = raw is None and not self.setting.required
        while True:
            scope = storage_key.scope
            reserved_names = naming.get_reserved_names(scope.graph)
            preferred_name = f"{self.node}_{self.key}" if self.key in reserved_names else self.key
            name = naming.make_unique_name(preferred_name, reserved_names)
            scope.graph.parameters[name] = Declaration(
                help_text, unescape_literal(raw), is_optional
            )
            storage_key.node_values[storage_key.key] = f"${name}"
            if scope.parent is None:
                return name
            storage_key = find_storage_key(scope.parent, scope.name, name)

    def inline_parameter(self) -> None:
        """Replaces the parameter reference with its value, and deletes unreferenced parameters."""
        keys = (
            self.scope.get_document_key(origin) for origin in self._get_origins() if origin.node
        )
        writable_keys = [key for key in keys if key.is_set and key.scope.key_path is not None]
        raw = self.raw_value
        for storage_key in writable_keys:
            reference, graph = storage_key.node_values.pop(storage_key.key), storage_key.scope.graph
            if storage_key is writable_keys[0] and raw is not None:
                storage_key.node_values[storage_key.key] = raw
            nodes = graph.nodes.values()
            if any(reference in (node.node_type, *node.values.values()) for node in nodes):
                return
            graph.parameters.pop(parse_reference(reference) or "", None)

    def _get_origins(self) -> tuple[Origin, ...]:
        """Returns the keys that supply the value. The last one is where an edit takes effect."""
        origins = self.scope.get_origins(self.node, self.key) if self.node else ()
        return origins or (Origin(self.scope.path, self.node, self.key),)

    def _find_storage_key(self) -> DocumentKey:
        return find_storage_key(*self.scope.get_document_key(self._get_origins()[-1]))

    def _is_stored_on_node(self) -> bool:
        """Whether the key is stored on the node itself, so deleting it restores the default."""
        if not self.node or len(self._get_origins()) > 1:
            return False
        return self._find_storage_key().scope.path == self.scope.path

    def _get_reset_value(self) -> Raw | None:
        """Returns the value that `reset_value` writes, which is None except for a root parameter.

        A required parameter inherits the default of its setting, so that the graph can still run.
        """
        root, parameter = self.scope.root, self.parameter
        if not parameter or root.graph.parameters[parameter].optional:
            return None
        default = _find_inherited_default(root.instance, parameter)
        return None if default is None else self.serialize_value(default)

    def _get_raw_keyframes(self) -> dict[int, _RawKeyframe]:
        if not (keyframes := self.keyframes):
            return {}
        entries = zip(keyframes.frames, keyframes.values, keyframes.eases, strict=True)
        return {
            frame: _RawKeyframe(self.serialize_value(value), ease) for frame, value, ease in entries
        }

    def _make_keyframe(self, raw: Raw, frame: int) -> _RawKeyframe:
        """Creates a keyframe with the ease that is in effect at `frame`."""
        if not (keyframes := self.keyframes):
            return _RawKeyframe(raw, "linear")
        return _RawKeyframe(raw, keyframes.eases[max(bisect_right(keyframes.frames, frame) - 1, 0)])

    def _write_keyframes(self, raw_keyframes: dict[int, _RawKeyframe]) -> None:
        """Writes a single `ease` if all keyframes have the same one, and omits `linear`."""
        entries = sorted(raw_keyframes.items())
        raw: dict[str, Any] = {"keyframes": {frame: entry.value for frame, entry in entries}}
        if eases := {frame: entry.ease for frame, entry in entries if entry.ease != "linear"}:
            is_uniform = len({entry.ease for _, entry in entries}) == 1
            raw["ease"] = entries[0][1].ease if is_uniform else eases
        self._write_value(convert_to_raw(raw))

    def _write_value(self, raw: Raw | None) -> None:
        if parameter := self.parameter:
            # A default is never a reference, so the engine does not unescape it.
            self.scope.root.graph.parameters[parameter].default = unescape_literal(raw)
        elif raw is None:
            storage_key = self._find_storage_key()
            storage_key.node_values.pop(storage_key.key, None)
        else:
            storage_key = self._find_storage_key()
            storage_key.node_values[storage_key.key] = raw
        self.scope.clear_value_cache()


def _find_inherited_default(instance: GraphInstance, parameter: str) -> Any:
    """Returns the default of the first setting that references `parameter`, or None.

    References are followed into subgraphs.
    """
    targets = (
        instance.resolve_dotted_key(name, key)
        for name, node in instance.graph.nodes.items()
        for key, raw in node.values.items()
        if raw == f"${parameter}"
    )
    if target := next(targets, None):
        inner, node, key = target
        signature = inner.find_signature(node)
        setting = signature.settings.get(key) if signature else None
        if setting and not setting.required and setting.default is not None:
            return setting.default
        if setting and isinstance(inner.resolve_node(node).definition, Graph):
            return _find_inherited_default(inner.get_inner_instance(node), key)
    return None


def get_setting_bindings(scope: GraphScope, node: str) -> list[SettingBinding]:
    signature = scope.nodes[node].signature
    settings = signature.settings.values() if signature else ()
    return [SettingBinding(scope, node, setting) for setting in settings]
