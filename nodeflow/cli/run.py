"""`nodeflow run`: runs a graph, and exposes its parameters as command-line options."""

import re
from typing import TYPE_CHECKING, Any

import click

from nodeflow.cli.list_commands import open_library
from nodeflow.errors import InputError, escape_control_characters

if TYPE_CHECKING:
    from nodeflow.sdk.spec import Signature

EXIT_UNRELIABLE = 3
_MAX_THREADS = 256


def _parse_frame_range(_: object, __: object, text: str | None) -> tuple[int, int | None]:
    match = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", text or ":")
    if not match or (match[2] and int(match[2]) <= int(match[1] or 0)):
        raise click.BadParameter(f"expected A:B with 0 <= A < B (B is exclusive), got '{text}'.")
    return int(match[1] or 0), int(match[2]) if match[2] else None


def _parse_overrides(_: object, __: object, texts: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("expected NODE.SETTING=VALUE, got a value without '='.")
    return dict(text.split("=", 1) for text in texts)


_COMMON_OPTIONS = [
    click.Option(
        ["--frames"],
        metavar="A:B",
        callback=_parse_frame_range,
        help="Render frames A to B, excluding B.",
    ),
    click.Option(
        ["--set"],
        metavar="NODE.SETTING=VALUE",
        multiple=True,
        callback=_parse_overrides,
        help="Override a setting. A dotted NODE names a node in a subgraph.",
    ),
    click.Option(
        ["--threads"],
        metavar="N",
        type=click.IntRange(1, _MAX_THREADS),
        help="The number of threads (default: one per core).",
    ),
    click.Option(["--overwrite"], is_flag=True, help="Overwrite existing output files."),
    click.Option(
        ["--live"], is_flag=True, help="Process a file in real time, and drop late frames."
    ),
    click.Option(
        ["--profile"], is_flag=True, help="Print per-node timings, frame rate and latency."
    ),
    click.Option(
        ["--resume"],
        is_flag=True,
        help="Keep completed files and chunks, and skip them in a rerun.",
    ),
    click.Option(
        ["--chunk"],
        metavar="FRAMES",
        type=click.IntRange(1),
        help="Render in chunks of this many frames, and join them.",
    ),
    click.Option(
        ["--cluster"],
        metavar="ADDRESS",
        help="A Dask scheduler's address, or local:N for N local processes.",
    ),
]


class _GraphCommand(click.Command):
    """The command that runs one graph."""

    def __init__(self, graph: str) -> None:
        from nodeflow.graph.audio_option import AUDIO_HELP, AUDIO_OPTION
        from nodeflow.graph.flatten import RUN_OPTIONS, format_option_name

        self._library = open_library()
        signature = self._library.infer_signature((self._library.open(graph),))
        self._parameter_names = [name for name in signature.settings if name not in RUN_OPTIONS]
        options = [
            _create_option(signature, name, f"p{index}")
            for index, name in enumerate(self._parameter_names)
        ]
        if AUDIO_OPTION not in signature.settings:
            declarations = [format_option_name(AUDIO_OPTION), f"p{len(options)}"]
            options.append(click.Option(declarations, metavar="SOURCE", help=AUDIO_HELP))
            self._parameter_names.append(AUDIO_OPTION)
        # A parameter with the name of a common option must be passed through --set.
        shadowed = [
            f"{format_option_name(name)}=VALUE"
            for name in signature.settings
            if name in RUN_OPTIONS
        ]
        super().__init__(
            graph,
            help=escape_control_characters(signature.description),
            epilog=f"The graph also accepts {', '.join(shadowed)}." if shadowed else None,
            params=[*options, *_COMMON_OPTIONS],
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Rewrites `--input a b`, the result of shell globbing, as `--input a --input b`."""
        tokens: list[str] = []
        for token in args:
            if tokens[-2:-1] == ["--input"] and not token.startswith("-"):
                tokens.append("--input")
            tokens.append(token)
        return super().parse_args(ctx, tokens)

    def invoke(self, ctx: click.Context) -> None:
        from nodeflow.cli.interrupts import exit_on_unhandled_interrupt
        from nodeflow.cli.terminal import Terminal
        from nodeflow.engine.farm.dispatch import run_job
        from nodeflow.engine.farm.job import Job

        options = ctx.params
        parameters = {
            name: _unwrap_option_value(options[f"p{index}"])
            for index, name in enumerate(self._parameter_names)
        }
        flags = {key: options[key] for key in ("threads", "overwrite", "live", "resume", "chunk")}
        job = Job(str(self.name), parameters, options["set"], *options["frames"], **flags)
        with Terminal() as terminal, exit_on_unhandled_interrupt(terminal.report_exit):
            report = run_job(job, self._library, terminal, cluster_address=options["cluster"])
        terminal.print_summary(report, profile=options["profile"])
        if not report.is_reliable:
            ctx.exit(EXIT_UNRELIABLE)


class _GraphGroup(click.Group):
    """Creates a subcommand on demand for any graph name or path."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _GraphCommand(cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("-") and args[0] not in ("--", *ctx.help_option_names):
            option = args[0].partition("=")[0] if args[0].startswith("--") else args[0][:2]
            raise InputError(
                f"GRAPH must precede its options, but the first argument is {option}. "
                "Use: nodeflow run GRAPH --input ..."
            )
        return super().parse_args(ctx, args)


@click.group("run", cls=_GraphGroup, subcommand_metavar="GRAPH [OPTIONS]", options_metavar="")
def run_graph() -> None:
    """Run a graph: a YAML file, or a name from `nodeflow graphs`.

    `nodeflow run GRAPH --help` lists the graph's options. An output template such as
    'out/{stem}.mp4' processes the files in --input as a batch.
    """


def _create_option(signature: Signature, name: str, identifier: str) -> click.Option:
    from nodeflow.graph.flatten import format_option_name
    from nodeflow.sdk.locations import Access
    from nodeflow.sdk.settings import Repeatable

    setting = signature.settings[name]
    is_repeatable = setting.access is Access.WRITE or name == "input"
    is_repeatable |= setting.get_annotation(Repeatable) is not None
    annotations = ["required"] if setting.required else []
    annotations += [] if setting.access or setting.hint is Any else [setting.label]
    annotations += ["may be repeated"] if is_repeatable else []
    annotations += (
        [] if setting.required or setting.default is None else [f"default {setting.default}"]
    )
    text = signature.help[name] + (f"  [{'; '.join(annotations)}]" if annotations else "")
    metavar = "PATH" if setting.access else "VALUE"
    # A boolean that is off by default may be given without a value.
    flag: dict[str, Any] = {"is_flag": False, "flag_value": "true"}
    return click.Option(
        [format_option_name(name), identifier],
        metavar=metavar,
        help=escape_control_characters(text),
        multiple=is_repeatable,
        **(flag if setting.default is False else {}),
    )


def _unwrap_option_value(value: str | tuple[str, ...] | None) -> Any:
    """Returns a list if the option was repeated, and otherwise its value or None."""
    if isinstance(value, tuple):
        return list(value) if len(value) > 1 else next(iter(value), None)
    return value
