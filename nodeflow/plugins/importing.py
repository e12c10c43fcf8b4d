"""Imports a plugin's module from an entry point or from a single file."""

import hashlib
import sys
import traceback
from importlib.metadata import EntryPoint, version
from pathlib import Path
from types import ModuleType

from nodeflow.errors import InputError

PACKAGE = "nodeflow-video"
_FRAMEWORK_DIRECTORY = Path(__file__).parents[1]


def import_entry_point(entry_point: EntryPoint) -> object:
    """Imports a plugin, unless its package requires an incompatible version of nodeflow."""
    if entry_point.dist and entry_point.dist.name != PACKAGE:
        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name

        installed_version = version(PACKAGE)
        for requirement in map(Requirement, entry_point.dist.requires or ()):
            is_applicable = canonicalize_name(requirement.name) == PACKAGE and (
                requirement.marker is None or requirement.marker.evaluate({"extra": ""})
            )
            specifier = requirement.specifier
            if is_applicable and not specifier.contains(installed_version, prereleases=True):
                raise InputError(
                    f"it requires {PACKAGE}{specifier}, but the installed version is "
                    f"{installed_version}."
                )
    return entry_point.load()


def import_file(file: Path) -> ModuleType:
    """Imports `file` without the bytecode cache, which ignores changes within the same second."""
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    module = ModuleType(f"nodeflow_file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses and numba look up the module by name.
    exec(compile(source, file, "exec"), vars(module))
    return module


def format_plugin_error(error: BaseException) -> str:
    """Formats `error` as one line, with the innermost traceback location outside nodeflow."""
    if isinstance(error, InputError):
        return str(error)
    plugin_frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_file()
        and _FRAMEWORK_DIRECTORY not in Path(frame.filename).parents
    ]
    message = f"{type(error).__name__}: {error}"
    if plugin_frames and not isinstance(error, SyntaxError):  # A SyntaxError includes its location.
        message += f" ({plugin_frames[-1].filename}, line {plugin_frames[-1].lineno})"
    return message
