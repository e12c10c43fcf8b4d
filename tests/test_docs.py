"""Runs the code blocks of every documentation page in order, in a directory of small clips.

`sh` and `python` blocks are executed, and `yaml` blocks are validated. In a block's info string,
`no-run` skips the block, and `file=NAME` writes it to a file for later blocks to use.
"""

import re
import shutil
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from nodeflow.graph import yaml_tree
from support import minimal_inputs
from support.virtualenv import Environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])]
CODE_BLOCK_PATTERN = re.compile(r"^( *)```(\w*)(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
SIMPLE_COMMAND_PATTERN = re.compile(r"nodeflow (?:[\w\s./:=%,+-]|'[^']*')*")

parametrize_pages = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(ROOT))
)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    minimal_inputs.write_input_files(directory, frames=64)
    (directory / "clips").mkdir()
    for name in "first.mp4", "second.mp4":
        shutil.copy(directory / "take.mp4", directory / "clips" / name)
    return directory


class BlockRunner:
    """Executes the code blocks of one page.

    Commands without shell syntax run in-process, which is much faster, until `pip` has been run.
    """

    def __init__(self, cli, environment, module):
        self.cli, self.environment, self.module = cli, environment, module
        self.has_run_pip = False

    def run_shell_block(self, text):
        for line in text.replace("\\\n", " ").splitlines():
            command = re.sub(r"(^|\s)#.*", "", line).strip()
            self.has_run_pip |= command.startswith("pip ")
            if SIMPLE_COMMAND_PATTERN.fullmatch(command) and not self.has_run_pip:
                result = self.cli(command.removeprefix("nodeflow"))
                assert result.code == 0, f"{command}\n{result.err}"
            elif command:
                self.environment.run_script(command)

    def run_python_block(self, text):
        exec(text, vars(self.module))

    def validate_yaml_block(self, text):
        if "nodeflow" in yaml_tree.parse_yaml(text, "the example").root:
            Path("example.yaml").write_text(text)
            self.run_shell_block("nodeflow check example.yaml")


@parametrize_pages
def test_code_blocks_run_without_errors(
    page, input_directory, cli, tmp_path, tmp_path_factory, monkeypatch
):
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    runner = BlockRunner(cli, Environment(tmp_path_factory.mktemp("environment")), module)
    handlers = {
        "sh": runner.run_shell_block,
        "python": runner.run_python_block,
        "yaml": runner.validate_yaml_block,
    }
    markdown = page.read_text(encoding="utf-8")
    for _, language, attributes, indented in CODE_BLOCK_PATTERN.findall(markdown):
        text = textwrap.dedent(indented)
        if name := re.search(r"file=(\S+)", attributes):
            Path(name[1]).write_text(text)
        elif language in handlers and "no-run" not in attributes:
            handlers[language](text)


@parametrize_pages
def test_relative_links_resolve(page):
    prose = CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in anchors


def test_node_reference_matches_generated_markdown(cli):
    command = "nodes builtin --markdown"
    is_current = cli(command).out == (ROOT / "docs/nodes.md").read_text(encoding="utf-8")
    assert is_current, f"docs/nodes.md is outdated. Run: nodeflow {command} > docs/nodes.md"
