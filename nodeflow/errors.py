"""Exception types, graph diagnostics and the formatting of error messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

MAX_DIAGNOSTICS_WITH_SUGGESTIONS = 20
"""Later diagnostics omit "Did you mean", because a suggestion scans every candidate name."""

_MAX_COMPARED_CHARACTERS = 100  # Bounds the cost of fuzzy matching on a very long name.
_MAX_LISTED_CANDIDATES = 12  # Keeps a "Choose from" list short enough to read.


class InputError(Exception):
    """A user's file, option or graph is invalid. The message states the cause and the fix."""


@dataclass(frozen=True)
class SourceLocation:
    """The origin of a value: a file and a line number, or a command-line option."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    """One validation error in a graph. `node` is the dotted name of the node that it disables."""

    location: SourceLocation
    message: str
    node: str = ""

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class GraphError(InputError):
    """A graph is invalid. The message lists one diagnostic per line."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        # Every instance of a subgraph reports the same diagnostics, so remove the duplicates.
        super().__init__("\n".join(dict.fromkeys(map(str, self.diagnostics))))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.diagnostics,)


class NodeError(Exception):
    """A node raised an exception. `frame` is None for a node that runs once."""

    def __init__(self, node: str, frame: int | None, reason: str) -> None:
        super().__init__(node, frame, reason)
        self.node, self.frame, self.reason = node, frame, reason

    def __str__(self) -> str:
        frame_suffix = "" if self.frame is None else f", frame {self.frame}"
        return f"{self.reason} (node '{self.node}'{frame_suffix})"


class NodeInputError(NodeError, InputError):
    """A node rejected the user's input by raising `InputError`."""


class BatchError(Exception):
    """A batch finished, but some input files failed. `failures` maps those files to errors."""

    def __init__(self, summary: str, failures: Mapping[Path, Exception]) -> None:
        super().__init__(summary, failures)
        self.summary, self.failures = summary, failures

    def __str__(self) -> str:
        lines = (f"  {file.name}: {error}" for file, error in self.failures.items())
        return "\n".join([f"{self.summary} These failed:", *lines])


class Cancelled(Exception):
    """The run was cancelled before it finished."""


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Converts an `OSError` on a user's path, such as a denied permission, to `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or 'A file'} cannot be used: {error.strerror}."
        ) from None


def escape_control_characters(text: str) -> str:
    """Escapes control characters, so that text from a file cannot inject terminal sequences."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Returns a sentence to append to an error message about the unknown `name`.

    The sentence suggests the closest candidate, or lists the candidates if there are few.
    It is empty otherwise.
    """
    names = list(candidates)
    if matches := get_close_matches(name[:_MAX_COMPARED_CHARACTERS].lower(), names, n=1):
        return f" Did you mean '{matches[0]}'?"
    return f" Choose from: {', '.join(names)}." if 0 < len(names) <= _MAX_LISTED_CANDIDATES else ""
