"""`nodeflow new-plugin`: creates a plugin package from a template."""

import shlex
from pathlib import Path

import click


@click.command("new-plugin")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def create_plugin(directory: Path) -> None:
    """Create a plugin package with a node, a graph and tests."""
    from nodeflow.plugins.scaffold import write_package

    names = write_package(directory)
    package_path = str(directory if directory.is_absolute() else f"./{directory}")
    click.echo(
        f"Created the package {names['package']}, with the node {names['node']}. Next:\n\n"
        f"  pip install --editable {shlex.quote(package_path + '[test]')}\n"
        f"  pytest {shlex.quote(package_path)}\n"
        f"  nodeflow run {names['graph']} --input input.mp4 --output result.mp4"
    )
