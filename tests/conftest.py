import os
import shlex
from types import SimpleNamespace

import pytest
from hypothesis import settings

from nodeflow.cli import main
from nodeflow.plugins.registry import get_installed_registry

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["NODEFLOW_OFFLINE"] = "1"  # bootstrap.py installs the person model.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_user_directories(tmp_path_factory, monkeypatch):
    """Redirects the user directories, so that every test starts with an empty cache."""
    home = tmp_path_factory.mktemp("home")
    for category in "CACHE", "CONFIG", "DATA", "STATE":
        monkeypatch.setenv(f"XDG_{category}_HOME", str(home / category.lower()))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: home / "cache" / name)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A function that runs a command line in-process in `tmp_path`. Teardown unloads plugins."""
    monkeypatch.chdir(tmp_path)

    def run_command(command_line):
        with pytest.raises(SystemExit) as raised:
            main(shlex.split(command_line))
        return SimpleNamespace(code=raised.value.code or 0, **capsys.readouterr()._asdict())

    yield run_command
    get_installed_registry.cache_clear()
