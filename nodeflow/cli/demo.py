"""`nodeflow demo`: runs the plugins' example graphs on generated sample footage."""

import filecmp
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import click

from nodeflow.errors import InputError


@click.command("demo")
@click.option(
    "--output",
    "output_directory",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="nodeflow-demo",
    help="The output directory (default: nodeflow-demo). Existing files are never overwritten.",
)
def run_demo(output_directory: Path) -> None:
    """Generate sample footage and run the example graphs on it."""
    from nodeflow.cli.terminal import Terminal
    from nodeflow.engine.farm.dispatch import run_job
    from nodeflow.engine.farm.job import Job
    from nodeflow.graph.library import Library
    from nodeflow.plugins.examples import collect_demos, get_sample_files

    output_directory = output_directory.expanduser().absolute()
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {output_directory}: {error.strerror}. Use a different --output."
        ) from None

    class QuietTerminal(Terminal):
        def report_info(self, message: str) -> None:
            """Discards the message, because the demo prints its inputs and outputs itself."""

    library = Library()
    demos = collect_demos(library.registry)
    click.echo(f"Generating sample footage and running {len(demos)} graphs on it.", err=True)
    for name, parameters in demos.items():
        graph = library.open(name)
        samples = get_sample_files(library.registry, name, graph.parameters)
        candidates = _generate_candidate_paths(output_directory / f"{name}.mp4")
        output = next(filter(_is_unused_path, candidates))
        job = Job(name, {**samples, **parameters, "output": str(output)})
        with QuietTerminal() as terminal:
            run_job(job, library, terminal)
        copies = [_copy_sample(Path(sample), output_directory).name for sample in samples.values()]
        click.echo(f"  {output.name:<26}from {', '.join(copies)}")
    click.echo(f"The results are in {output_directory}")
    click.echo("Next: 'nodeflow' opens the editor, and 'nodeflow graphs' lists installed graphs.")


def _generate_candidate_paths(path: Path) -> Iterator[Path]:
    """Yields `path`, and then `path` with the suffixes -2, -3 and so on appended to its stem."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _is_unused_path(path: Path) -> bool:
    return not path.exists() and not path.is_symlink()


def _copy_sample(sample: Path, output_directory: Path) -> Path:
    """Copies `sample` to `output_directory` unless an identical copy exists. Returns its path."""
    for path in _generate_candidate_paths(output_directory / sample.name):
        if _is_unused_path(path):
            (shutil.copytree if sample.is_dir() else shutil.copyfile)(sample, path)
            break
        if path.exists() and filecmp.cmp(sample, path, shallow=False):
            break
    return path
