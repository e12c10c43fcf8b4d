"""Edge cases of `nodeflow new-plugin`. The tutorial in docs/plugins.md covers the normal case."""

from pathlib import Path

import pytest

from nodeflow.testing import check_graph


@pytest.mark.parametrize(
    ("directory", "node"),
    [
        ("Café Glow", "cafe_glow"),
        ("nodeflow-glow", "glow"),
        ("blur", "my_blur"),
        ("3d", "my_3d"),
        ("class", "my_class"),
        ("test-plugin", "my_test_plugin"),
        ("光", "effect"),
    ],
)
def test_new_plugin_derives_valid_names_from_directory(directory, node, cli):
    assert f"with the node {node}." in cli(f"new-plugin '{directory}'").out
    module_directory = Path(directory, f"nodeflow_{node}")
    assert cli(f"--plugin '{module_directory}/effect.py' nodes {node}").code == 0
    check_graph(next(module_directory.glob("*.yaml")))


def test_new_plugin_accepts_empty_repository_and_rejects_non_empty_directory(cli):
    Path("work/.git").mkdir(parents=True)
    assert cli("new-plugin work").code == 0
    Path("work/README.md").write_text("user text")
    assert (cli("new-plugin work").code, Path("work/README.md").read_text()) == (2, "user text")
