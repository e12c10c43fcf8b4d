"""Tests the checks that `bootstrap.py` makes before it installs anything."""

import ast
import shutil
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def bootstrap(tmp_path, monkeypatch):
    """`bootstrap.py` as a module in an empty checkout. It records commands in `commands`."""
    for name in "bootstrap.py", ".python-version":
        shutil.copy(ROOT / name, tmp_path)
    spec = spec_from_file_location("bootstrap", tmp_path / "bootstrap.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    module.commands, original_run = [], subprocess.run

    def record_command(command, **options):
        if "stdout" in options:  # A read-only query.
            return original_run(command, **options)
        module.commands.append(list(map(str, command)))
        return None

    monkeypatch.setattr(subprocess, "run", record_command)
    return module


@pytest.fixture
def simulate_python(bootstrap, monkeypatch):
    """A function that simulates the installed Python, and optionally the one in `.venv`."""
    default = bootstrap.Interpreter(
        "python", bootstrap.REQUIRED_VERSION, True, "linux", "x86_64", "2.36", True, True, True
    )

    def install_simulation(environment=None, **properties):
        def probe_interpreter(*command):
            if command == (bootstrap.PYTHON,):
                return None if environment is None else default._replace(**environment)
            return default._replace(**properties)

        monkeypatch.setattr(bootstrap, "probe_interpreter", probe_interpreter)
        monkeypatch.setattr(bootstrap, "read_output", lambda *_: "")
        monkeypatch.setattr("os.geteuid", lambda: 1000)
        monkeypatch.setattr(shutil, "which", str)

    return install_simulation


def test_script_parses_with_older_python_grammar():
    assert ast.parse((ROOT / "bootstrap.py").read_text(), feature_version=(3, 9)).body


def test_probe_describes_running_interpreter(bootstrap):
    interpreter = bootstrap.probe_interpreter(sys.executable)
    assert bootstrap.parse_version(interpreter.version) == sys.version_info[:2]
    assert bootstrap.is_supported_platform(interpreter)


@pytest.mark.parametrize(
    ("properties", "expected_message"),
    [
        ({"version": "3.11"}, "is Python 3.11. Install"),
        ({"version": "3.99"}, "'test' requires Python"),
        ({"is_standard_build": False}, "not a standard CPython build"),
        ({"system_version": "2.31"}, "is for linux on x86_64 with glibc 2.31"),
        ({"machine": "aarch64"}, "glibc 2.39"),
        ({"system": "darwin", "system_version": "15.1"}, "is for darwin on x86_64"),
        ({"system": "darwin", "machine": "arm64", "system_version": "14.7"}, "macOS 14.7"),
        ({"system": "darwin", "machine": "arm64", "system_version": "26.0"}, "xcode-select"),
        ({"system": "win32", "machine": "arm64"}, "is for win32 on arm64"),
        ({"system": "win32", "machine": "amd64"}, "VisualStudio.Workload.VCTools"),
        ({"system": "win32", "machine": "amd64", "version": "3.12"}, "winget install Python"),
        ({"has_headers": False, "has_ensurepip": False}, r"apt-get install .*-dev python.*-venv"),
    ],
)
def test_unmet_requirement_exits_before_any_change(
    bootstrap, simulate_python, properties, expected_message
):
    simulate_python(**properties)
    with pytest.raises(SystemExit, match=expected_message):
        bootstrap.prepare_environment("test")
    assert bootstrap.commands == []


@pytest.mark.parametrize(
    ("environment", "is_recreated"),
    [
        ({}, False),
        ({"version": "3.99"}, False),
        ({"version": "3.11"}, True),
        ({"has_pip": False}, True),
        (None, True),
    ],
)
def test_only_unusable_environment_is_recreated(
    bootstrap, simulate_python, environment, is_recreated
):
    bootstrap.VENV.mkdir()
    (bootstrap.VENV / "pyvenv.cfg").touch()
    simulate_python(environment)
    bootstrap.prepare_environment("demo")
    command = ["python", "-m", "venv", "--clear", str(bootstrap.VENV)]
    assert bootstrap.commands == ([command] if is_recreated else [])


def test_directory_that_is_not_an_environment_is_not_cleared(bootstrap, simulate_python):
    bootstrap.VENV.mkdir()
    (bootstrap.VENV / "notes.txt").touch()
    simulate_python()
    with pytest.raises(SystemExit, match="is not a virtual environment"):
        bootstrap.prepare_environment("demo")
    assert bootstrap.commands == []
