import sys
import textwrap

import pytest

from nodeflow.plugins.registry import get_installed_registry

IMPORTS = "from pathlib import Path\nfrom nodeflow import *\n"


@pytest.fixture
def installer(tmp_path_factory, monkeypatch):
    """A function that installs the package `nodeflow-NAME` and returns its module directory."""
    site_directory, module_names = tmp_path_factory.mktemp("site"), []

    def install_package(name, source, requires="nodeflow-video", **graphs):
        module_names.append(module := f"nodeflow_{name}")
        metadata = f"Metadata-Version: 2.1\nName: nodeflow-{name}\nVersion: 1.0\n"
        contents = {
            f"{module}-1.0.dist-info/METADATA": f"{metadata}Requires-Dist: {requires}\n",
            f"{module}-1.0.dist-info/entry_points.txt": f"[nodeflow]\n{name} = {module}\n",
            f"{module}/__init__.py": IMPORTS + textwrap.dedent(source),
            **{f"{module}/{graph}.yaml": textwrap.dedent(text) for graph, text in graphs.items()},
        }
        for file, text in contents.items():
            (site_directory / file).parent.mkdir(exist_ok=True)
            (site_directory / file).write_text(text)
        monkeypatch.syspath_prepend(site_directory)
        get_installed_registry.cache_clear()
        return site_directory / module

    yield install_package
    get_installed_registry.cache_clear()
    for module in module_names:
        sys.modules.pop(module, None)
