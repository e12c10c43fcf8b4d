"""Tests that the documentation covers every public name and uses no private name."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "nodes.md")
PROSE = re.sub(r"(?s)```.*?```", "", MANUAL)

parametrize_modules = pytest.mark.parametrize("name", ["nodeflow", "nodeflow.testing"])


@parametrize_modules
def test_public_names_are_importable_and_documented(name):
    module = import_module(name)
    assert all(hasattr(module, member) for member in module.__all__)
    documented_names = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", PROSE))))
    assert set(module.__all__) - documented_names == set()


@parametrize_modules
def test_documentation_uses_only_public_names(name):
    imported_names = " ".join(re.findall(rf"from {re.escape(name)} import (.*)", MANUAL))
    qualified_names = re.findall(rf"(?<![\w/.-]){re.escape(name)}\.(\w+)", MANUAL)
    used_names = {*re.findall(r"\w+", imported_names), *qualified_names} - {"testing"}
    assert used_names
    assert used_names - set(import_module(name).__all__) == set()
