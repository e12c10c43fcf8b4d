"""The `nodeflow` command. Subcommands import their dependencies lazily, so `--help` is fast."""

import atexit
import gc
import os
import re
import shlex
import signal
import sys
import threading
import traceback

import click

from nodeflow.cli import demo, edit, graph_commands, list_commands, models, new_plugin, run
from nodeflow.errors import BatchError, Cancelled, InputError, NodeError, escape_control_characters

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
# Shutdown exceeds this timeout only if the interpreter waits for a node's thread.
_SHUTDOWN_TIMEOUT_SECONDS = 2


def _load_plugins(_: object, __: object, files: tuple[str, ...]) -> None:
    for file in files:
        from nodeflow.plugins.registry import load_plugin

        load_plugin(file)


class _RootGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Moves `--plugin` to the front, because a graph's options depend on the plugins."""
        plugin_arguments: list[str] = []
        other_arguments: list[str] = []
        tokens = iter(args)
        for token in tokens:
            if token == "--plugin" and (file := next(tokens, None)) is not None:
                plugin_arguments += [token, file]
            else:
                is_plugin = token.startswith("--plugin=")
                (plugin_arguments if is_plugin else other_arguments).append(token)
        return super().parse_args(ctx, plugin_arguments + other_arguments)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if command := super().get_command(ctx, cmd_name):
            return command
        from nodeflow.plugins.registry import get_installed_registry

        if cmd_name.endswith((".yaml", ".yml")) or cmd_name in get_installed_registry().graphs:
            graph = shlex.quote(cmd_name)
            raise InputError(
                f"Missing command. Use: nodeflow run {graph}, or nodeflow edit {graph}"
            )
        return None


@click.group(
    "nodeflow",
    cls=_RootGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "--plugin",
    metavar="FILE.py",
    multiple=True,
    expose_value=False,
    callback=_load_plugins,
    help="Load a single-file plugin. All commands accept this option.",
)
@click.version_option(package_name="nodeflow-video")
@click.pass_context
def run_root_command(context: click.Context) -> None:
    """A node-graph video editor. Without a command, opens the editor."""
    if context.invoked_subcommand is None:
        context.invoke(edit.open_editor)


run_root_command.add_command(edit.open_editor)
run_root_command.add_command(demo.run_demo)
run_root_command.add_command(run.run_graph)
run_root_command.add_command(graph_commands.check_graph)
run_root_command.add_command(graph_commands.show_graph)
run_root_command.add_command(list_commands.list_graphs)
run_root_command.add_command(list_commands.list_nodes)
run_root_command.add_command(list_commands.list_plugins)
run_root_command.add_command(list_commands.list_cameras)
run_root_command.add_command(models.list_models)
run_root_command.add_command(new_plugin.create_plugin)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 on success, 2 for invalid input, 3 for an unreliable result, otherwise 1."""
    # Importing numpy starts one BLAS thread per core, but small matrices need only one thread.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection of numba's objects at exit would take 20% of a short run's duration.
    atexit.register(gc.freeze)
    # SIGTERM triggers the same cleanup as Ctrl-C.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # On Windows, Click would expand patterns and variables even in quoted arguments.
        exit_code = run_root_command.main(
            arguments, "nodeflow", standalone_mode=False, windows_expand_args=False
        )
        sys.exit(exit_code)
    except click.ClickException as error:
        _exit_with_error(
            EXIT_INVALID_INPUT, _redact_urls(_format_usage_error(error), arguments or sys.argv)
        )
    except InputError as error:
        _exit_with_error(EXIT_INVALID_INPUT, _redact_urls(str(error), arguments or sys.argv))
    except BatchError as error:
        is_input_error = all(isinstance(failure, InputError) for failure in error.failures.values())
        _exit_with_error(EXIT_INVALID_INPUT if is_input_error else EXIT_FAILURE, str(error))
    except OSError as error:
        _exit_with_error(EXIT_FAILURE, str(error))
    except (click.Abort, Cancelled) as error:
        if arguments is None:  # Otherwise `main` runs in the caller's process.
            _limit_shutdown_time()
        notes = getattr(error.__cause__, "__notes__", [])
        _exit_with_error(EXIT_FAILURE, " ".join(["Stopped.", *notes]))
    except NodeError as error:
        # Print the traceback of a bug in the node, for the node's author.
        if not isinstance(error.__cause__, OSError | None):
            traceback.print_exception(error.__cause__)
        _exit_with_error(EXIT_FAILURE, str(error))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _limit_shutdown_time() -> None:
    timer = threading.Timer(_SHUTDOWN_TIMEOUT_SECONDS, os._exit, [EXIT_FAILURE])
    timer.daemon = True
    timer.start()


def _format_usage_error(error: click.ClickException) -> str:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if context is None or isinstance(error, click.exceptions.NoArgsIsHelpError):
        return message
    period = "" if message.endswith((".", "?", "?)")) else "."
    return f"{message}{period} See '{context.command_path} --help'."


def _redact_urls(message: str, arguments: list[str]) -> str:
    """Redacts the URLs in `arguments`, because any error message may quote a misplaced argument."""
    from nodeflow.sdk.locations import redacted

    for url in re.findall(r"[a-zA-Z][\w+.-]+://.*", "\n".join(arguments)):
        message = message.replace(url, redacted(url))
    return message


def _exit_with_error(exit_code: int, message: str) -> None:
    click.echo(escape_control_characters(message), err=True)
    sys.exit(exit_code)
