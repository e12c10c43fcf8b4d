"""Generates a new plugin package from the files in `template/`."""

import builtins
import keyword
import re
import unicodedata
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from string import Template

from nodeflow.errors import InputError, translate_os_errors
from nodeflow.plugins.importing import PACKAGE
from nodeflow.plugins.registry import get_installed_registry

_TEMPLATE_DIRECTORY = Path(__file__).parent / "template"


class _PercentTemplate(Template):
    delimiter = "%"  # Graph files use the default delimiter, `$`, for references.


@translate_os_errors()
def write_package(directory: Path) -> dict[str, str]:
    """Writes a plugin package into `directory`, which must be new or empty.

    Returns the names that are derived from the directory name, under the keys `package`, `module`,
    `node` and `graph`.
    """
    if directory.exists() and not (directory.is_dir() and _is_empty(directory)):
        raise InputError(f"{directory} already exists. Specify a new or an empty directory.")
    names = _derive_names(directory.resolve().name)
    path_substitutions = {"module": names["module"], "graph.yaml": f"{names['graph']}.yaml"}
    for source in _TEMPLATE_DIRECTORY.rglob("*.in"):
        parts = source.relative_to(_TEMPLATE_DIRECTORY).with_suffix("").parts
        target = directory.joinpath(*(path_substitutions.get(part, part) for part in parts))
        template = _PercentTemplate(source.read_text(encoding="utf-8"))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(template.substitute(names, version=version(PACKAGE)), encoding="utf-8")
    return names


def _is_empty(directory: Path) -> bool:
    """Returns whether `directory` contains only hidden entries, such as `.git` and `.venv`."""
    return all(entry.name.startswith(".") for entry in directory.iterdir())


def _derive_names(directory_name: str) -> dict[str, str]:
    ascii_name = unicodedata.normalize("NFKD", directory_name).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", ascii_name.lower())
    node = "_".join(words).removeprefix("nodeflow_") or "effect"
    registry = get_installed_registry()
    reserved_names = {*registry.nodes, *registry.graphs, *keyword.kwlist, *vars(builtins)}
    reserved_names |= {"check_plugin", "node", "np"}  # The template imports these names.
    reserved_names.add("video")  # The package would be named nodeflow-video.
    # pytest would collect a node whose name starts with "test" as a test function.
    while node in reserved_names or re.match(r"\d|test", node) or find_spec(f"nodeflow_{node}"):
        node = f"my_{node}"
    hyphenated_name = node.replace("_", "-")
    return {
        "package": f"nodeflow-{hyphenated_name}",
        "module": f"nodeflow_{node}",
        "node": node,
        "graph": f"{hyphenated_name}-effect",
    }
