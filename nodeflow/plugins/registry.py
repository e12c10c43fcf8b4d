"""The registry of plugins, with their nodes, graphs and load errors."""

import hashlib
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from nodeflow.errors import InputError, format_suggestion
from nodeflow.plugins import hooks
from nodeflow.plugins.importing import (
    PACKAGE,
    format_plugin_error,
    import_entry_point,
    import_file,
)
from nodeflow.plugins.migration_index import MigrationIndex, check_migrations, index_migrations
from nodeflow.sdk.methods import Method
from nodeflow.sdk.outputs import Output
from nodeflow.sdk.spec import NodeSpec, get_node_spec


@dataclass(eq=False)
class Plugin:
    """A plugin. An installed one has a distribution `package`; a single-file one has a `file`."""

    name: str
    package: str = ""
    version: str = ""
    file: Path | None = None
    module: object = None
    nodes: dict[str, NodeSpec] = field(default_factory=dict)
    graphs: dict[str, Path] = field(default_factory=dict)
    upgrades: dict[tuple[str, int], hooks.Upgrade] = field(default_factory=dict)
    migrations: MigrationIndex = field(default_factory=MigrationIndex)
    errors: list[str] = field(default_factory=list)

    @property
    def origin(self) -> str:
        return str(self.file or self.package)

    @property
    def key(self) -> str:
        """The unique name under which the plugin is registered with pluggy."""
        return f"{self.origin}:{self.name}"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the plugin's version and source code, which invalidates cached results."""
        root_module = sys.modules.get(_get_root_package(getattr(self.module, "__name__", "")))
        file = Path(getattr(root_module, "__file__", None) or "")
        files = sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]
        code = b"".join(source.read_bytes() for source in files if source.is_file())
        return hashlib.sha256(self.version.encode() + code).hexdigest()


class Registry:
    """Nodes and graphs by name. On a name conflict, the first registered plugin has priority."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self.nodes: dict[str, NodeSpec] = {}
        self.graphs: dict[str, Path] = {}
        self._manager = pluggy.PluginManager("nodeflow")
        self._manager.add_hookspecs(hooks)

    def add_plugin(self, plugin: Plugin, load: Callable[[], object]) -> None:
        """Registers the module that `load` returns. Failures are appended to `plugin.errors`."""
        self.plugins.append(plugin)
        try:
            plugin.module = load()
            self._manager.register(plugin.module, plugin.key)
            specs = list(_collect_specs(plugin, self._call_hook(plugin, "nodeflow_nodes")))
            # To reduce startup time, the built-in nodes' settings are checked only by the tests.
            if plugin.package != PACKAGE:
                _check_settings(specs)
            graphs = [Path(path) for path in self._call_hook(plugin, "nodeflow_graphs")]
            upgrades = self._call_hook(plugin, "nodeflow_upgrades")
            plugin.upgrades = {(name, version): upgrade for name, version, upgrade in upgrades}
            migrations = self._call_hook(plugin, "nodeflow_migrations")
            check_migrations(migrations)
        except (Exception, SystemExit) as error:
            self._unregister_plugin(plugin)
            plugin.errors.append(f"failed to load: {format_plugin_error(error)}")
            return
        for hook in self._manager.get_hookcallers(plugin.module) or ():
            if not hook.has_spec():
                hint = format_suggestion(hook.name, hooks.HOOK_NAMES)
                plugin.errors.append(f"this version of nodeflow has no hook '{hook.name}'.{hint}")
        for spec in specs:
            self._register_name(plugin, "node", spec.name, spec, self.nodes, plugin.nodes)
        for path in graphs:
            self._register_name(plugin, "graph", path.stem, path, self.graphs, plugin.graphs)
        plugin.migrations = index_migrations(migrations, [*plugin.nodes, *plugin.graphs])
        plugin.errors += plugin.migrations.errors

    def load_file(self, path: str | Path) -> Plugin:
        """Loads a `.py` file as a plugin, replacing any plugin loaded from the same file."""
        file = Path(path).resolve()
        self.unload_files({file})
        plugin = Plugin(file.stem, file=file)
        self.add_plugin(plugin, partial(import_file, file))
        plugin.fingerprint  # noqa: B018 (cache the hash now, before the file can change)
        return plugin

    def unload_files(self, files: Collection[Path]) -> None:
        for plugin in [plugin for plugin in self.plugins if plugin.file in files]:
            self.plugins.remove(plugin)
            self._unregister_plugin(plugin)

    def try_call_hook(self, plugin: Plugin, hook: str) -> list[Any]:
        """Returns one plugin's results for `hook`. A failure is appended to `plugin.errors`."""
        try:
            return self._call_hook(plugin, hook)
        except (Exception, SystemExit) as error:
            message = f"its hook {hook} failed: {format_plugin_error(error)}"
            if message not in plugin.errors:
                plugin.errors.append(message)
            return []

    def collect_hook_results(self, hook: str) -> list[Any]:
        """Returns the results of all plugins for `hook`, in registration order."""
        return [item for plugin in self.plugins for item in self.try_call_hook(plugin, hook)]

    def check_lazy_hooks(self, plugin: Plugin) -> None:
        """Calls every hook of `plugin`, so that `plugin.errors` covers the on-demand hooks too."""
        for hook in hooks.HOOK_NAMES:
            self.try_call_hook(plugin, hook)

    def get_methods(self) -> dict[str, Method]:
        """Returns the plugins' methods by name. On a conflict, the first plugin has priority."""
        methods: dict[str, Method] = {}
        for method in self.collect_hook_results("nodeflow_methods"):
            methods.setdefault(method.name, method)
        return methods

    def get_owner(self, spec: NodeSpec) -> Plugin:
        return next(plugin for plugin in self.plugins if plugin.nodes.get(spec.name) is spec)

    def find_provider(self, name: str) -> Plugin | None:
        """Returns the plugin that registered the node or graph `name`."""
        for plugin in self.plugins:
            if name in plugin.nodes or name in plugin.graphs:
                return plugin
        return None

    def resolve_node_type(self, name: str, package: str = "") -> str:
        """Returns the current name of a renamed node or graph, or else `name`.

        A name that is registered is never renamed. If a graph records the node's `package`, only
        the renames of that package apply.
        """
        if name not in self.nodes and name not in self.graphs:
            for plugin in self.plugins:
                if package in ("", plugin.package) and name in plugin.migrations.node_types:
                    return plugin.migrations.node_types[name]
        return name

    def _call_hook(self, plugin: Plugin, hook: str) -> list[Any]:
        return [
            item
            for implementation in getattr(self._manager.hook, hook).get_hookimpls()
            if implementation.plugin_name == plugin.key
            for item in implementation.function()
        ]

    def _unregister_plugin(self, plugin: Plugin) -> None:
        if self._manager.has_plugin(plugin.key):
            self._manager.unregister(name=plugin.key)
        for name in plugin.nodes:
            del self.nodes[name]
        for name in plugin.graphs:
            del self.graphs[name]

    def _register_name[T](
        self,
        plugin: Plugin,
        category: str,
        name: str,
        item: T,
        registry_items: dict[str, T],
        plugin_items: dict[str, T],
    ) -> None:
        provider = self.find_provider(name)
        if provider is None:
            registry_items[name] = plugin_items[name] = item
        elif registry_items.get(name) != item:
            plugin.errors.append(
                f"its {category} '{name}' is ignored: {provider.origin} already defines that name"
            )


@cache
def get_installed_registry() -> Registry:
    """Returns the registry of all installed plugins, with the built-in plugins first."""
    registry = Registry()
    entries = [(entry, entry.dist) for entry in entry_points(group="nodeflow") if entry.dist]
    entries.sort(key=lambda pair: (pair[1].name != PACKAGE, pair[0].name))
    for entry, distribution in entries:
        plugin = Plugin(entry.name, distribution.name, distribution.version)
        registry.add_plugin(plugin, partial(import_entry_point, entry))
    return registry


def load_plugin(path: str | Path) -> None:
    """Loads a `.py` file as a plugin, so that graphs in this process can use its nodes."""
    if errors := get_installed_registry().load_file(path).errors:
        raise InputError(f"{path}: {'; '.join(errors)}")


def named_outputs() -> dict[str, Output]:
    """Returns the plugins' output backends by name. The first plugin has priority."""
    outputs = get_installed_registry().collect_hook_results("nodeflow_outputs")
    return {output.name: output for output in reversed(outputs)}


def list_methods() -> list[str]:
    """Returns the values that the installed plugins add to `--method`."""
    return list(get_installed_registry().get_methods())


def _collect_specs(plugin: Plugin, hook_results: Iterable[object]) -> Iterator[NodeSpec]:
    """Yields the plugin's nodes, skipping those that a module imports from another package."""
    for item in plugin.module, *hook_results:
        if isinstance(item, ModuleType):
            for member_spec in filter(None, map(get_node_spec, vars(item).values())):
                defining_package = _get_root_package(member_spec.target.__module__)
                if defining_package == _get_root_package(item.__name__):
                    yield member_spec
        elif spec := get_node_spec(item):
            yield spec


def _check_settings(specs: Iterable[NodeSpec]) -> None:
    for spec in specs:
        for name, setting in spec.settings.items():
            if not setting.is_serializable:
                raise InputError(
                    f"the setting '{name}' of '{spec.name}' is {setting.label}, which is not "
                    "serializable. Use numbers, strings, or tuples and dataclasses of them."
                )


def _get_root_package(module_name: str) -> str:
    return module_name.partition(".")[0]
