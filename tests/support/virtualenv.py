"""A temporary virtual environment for installation tests, with access to the current packages."""

import os
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

COMMANDS = "nodeflow", "pip", "pytest"


class Environment:
    def __init__(self, directory):
        venv.create(directory, symlinks=True)
        site_directory = Path(sysconfig.get_path("purelib", vars={"base": directory}))
        path_hook = f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n"
        (site_directory / "parent_environment.pth").write_text(path_hook)
        self._bin_directory = directory / "bin"
        for command in COMMANDS:
            launcher = self._bin_directory / command
            launcher.write_text(f'#!/bin/sh\nexec python -P -m {command} "$@"\n')
            launcher.chmod(0o755)

    def run_script(self, script, working_directory="."):
        """Runs a bash script and returns its output. pip uses no index and no build isolation."""
        variables = {
            "PATH": f"{self._bin_directory}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip inverts this variable: 0 disables build isolation.
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=working_directory,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, f"{script}\n{result.stdout}"
        return result.stdout
