"""Locations: setting values that name a file, a directory, a file pattern, a device or a stream."""

import errno
import glob
import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import Annotated

from natsort import natsorted, ns

from nodeflow.errors import InputError
from nodeflow.sdk.context import get_context, warn


class Access(Enum):
    """Marks a setting as a location: `Annotated[Path, Access.WRITE]`.

    The engine resolves a relative path against the graph file's directory, detects changes to an
    input, and rejects an output that already exists or is also an input.
    """

    READ = "read"
    WRITE = "write"


type Source = Annotated[str, Access.READ]
"""An input location: a file, a directory, a file pattern, `camera:0` or a stream URL."""

type Destination = Annotated[str, Access.WRITE]
"""An output location: a file, a numbered pattern, `null`, `window`, `virtual-camera` or a URL."""

NUMBER = re.compile(r"%0\d\d?d|%\d?d(?![A-Za-z])|#{2,}")
"""The frame number pattern, such as `%05d` or `####`. It does not match `100%done` or `take#2`."""

# Image file suffixes that `mimetypes` may not list.
_EXTRA_IMAGE_SUFFIXES = (".webp", ".heif", ".jfif", ".tga", ".exr", ".dpx")
_HIDDEN_FILE = re.compile(r"\.|thumbs\.db$|desktop\.ini$", re.IGNORECASE)
_NON_PATH = re.compile(r"(null|window|virtual-camera|camera:.*|[a-zA-Z][\w+.-]+://.*)", re.DOTALL)
_MISTYPED_URL = re.compile(r"(rtsps?|rtmps?|https?|srt|udp)(:|//)|[^/\\]*:[^/\\]*@", re.IGNORECASE)
_URL = re.compile(r"([a-zA-Z][\w+.-]+://)(?:.*@)?([\w.:\[\]-]*)(.*)", re.DOTALL)


def is_path(location: str) -> bool:
    """Whether `location` is a file system path, rather than a device, a stream or `null`."""
    return not _NON_PATH.fullmatch(location)


def redacted(location: str) -> str:
    """Redacts a URL for display, keeping only its scheme, host and port. A path is unchanged.

    Credentials can appear in the user information, in the path and in the query.
    """
    if not (url := _URL.fullmatch(location)):
        return location
    if re.search(r"[/?#].*@", location[url.end(1) :], re.DOTALL):
        # The @ may terminate a password or be part of a stream key, so the host is ambiguous.
        return f"{url[1]}..."
    return url[1] + url[2] + ("/..." if url[3].strip("/") else "")


def resolve_location(location: str, base_directory: Path) -> str:
    """Validates `location`, and resolves it against `base_directory` if it is a relative path."""
    if not location.strip():
        raise InputError(f"the path is empty: expected a file path or a URL, got {location!r}.")
    location = location.strip() if "://" in location else location
    is_missing = not (base_directory / location).exists()
    if is_missing and is_path(location) and _MISTYPED_URL.match(location):
        # The message omits the location, because it may contain a password.
        raise InputError(
            "the URL is malformed: expected a scheme, a colon and two slashes, as in "
            "rtsp://host/path. If it is a file name, prefix it with ./ instead."
        )
    if is_missing and re.search(r"[\x00-\x1f\x85\xa0]", location):
        raise InputError(
            f"the path {redacted(location)!r} contains a control character. In double quotes a "
            "backslash starts an escape sequence: use single quotes or forward slashes."
        )
    if not is_path(location):
        return location
    # Unlike `Path.expanduser`, this accepts a file name such as `~backup.mp4`.
    return str(base_directory / os.path.expanduser(location))  # noqa: PTH111


def check_path_access(path: Path) -> None:
    """Raises `OSError` if `path` is inaccessible or too long. `Path.exists` hides both errors."""
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.EACCES, errno.ENAMETOOLONG):
            raise


def files_at(location: str | Path) -> list[Path]:
    """Lists the files of a path, a directory or a pattern (`%04d`, `*`), in natural sort order.

    An existing path is never interpreted as a pattern. Hidden files and system files are excluded
    from directories and patterns.
    """
    check_path_access(path := Path(location))
    if path.is_file():
        return [path]
    if path.is_dir():
        candidates = list(path.iterdir())
    elif NUMBER.search(path.name):
        name_pattern = re.compile(r"\d+".join(map(re.escape, NUMBER.split(path.name))))
        candidates = [file for file in path.parent.glob("*") if name_pattern.fullmatch(file.name)]
    else:
        directory = glob.escape(str(path.parent)) if path.parent.is_dir() else path.parent
        candidates = list(map(Path, glob.glob(str(Path(directory, path.name)))))  # noqa: PTH207
    visible_files = (
        file for file in candidates if file.is_file() and not _HIDDEN_FILE.match(file.name)
    )
    return natsorted(visible_files, alg=ns.PATH | ns.IGNORECASE)


def list_source_files(source: Path) -> list[Path]:
    """Lists a source's files: for a directory, its images, or else those of its subdirectories."""
    if not source.is_dir():
        return files_at(source)
    images = list(filter(is_image_file, files_at(source)))
    nested_files = (file for path in source.iterdir() if path.is_dir() for file in files_at(path))
    return images or list(filter(is_image_file, nested_files))


def is_image_file(file: Path) -> bool:
    mime_type, _ = mimetypes.guess_type("image" + file.suffix)
    return (mime_type or "").startswith("image/") or file.suffix.lower() in _EXTRA_IMAGE_SUFFIXES


@contextmanager
def staged(path: str | Path, *, keep: bool = False) -> Iterator[Path]:
    """Writes a file atomically: yields `NAME.partial.EXT`, and renames it to `path` on success.

    After an exception the temporary file is deleted. Pass `keep` to preserve it if its content
    cannot be reproduced, as for a live recording. If only the rename fails, the temporary file is
    always kept, and the `OSError` names it.
    """
    partial_path = _create_partial_file(path)
    try:
        with suppress(OSError):  # Preserve the permissions of the file that is replaced.
            partial_path.chmod(Path(path).stat().st_mode & 0o777 | 0o600)
        yield partial_path
        with partial_path.open("r+b") as file:
            os.fsync(file)  # Without fsync, a power failure after the rename could empty `path`.
    except BaseException:
        if keep and partial_path.exists() and partial_path.stat().st_size:
            warn(f"The incomplete recording was kept in {partial_path}.")
        else:
            partial_path.unlink(missing_ok=True)
        raise
    try:
        _commit_file(partial_path, Path(path))
    except OSError as error:
        if not partial_path.exists():
            raise
        message = f"{error.strerror}. The new file was kept as {partial_path}"
        raise OSError(error.errno, message) from None
    except KeyboardInterrupt:
        if partial_path.exists():
            warn(f"The new file was kept as {partial_path}.")
        raise


def _commit_file(partial_path: Path, path: Path) -> None:
    new_outputs = get_context().new_outputs
    if path in new_outputs and path.exists():
        raise FileExistsError(errno.EEXIST, "Another program created the output during the run")
    partial_path.replace(path)
    new_outputs.discard(path)


def _create_partial_file(path: str | Path) -> Path:
    """Creates an empty `NAME.partial.EXT` next to `path`, or `NAME.2.partial.EXT` if that exists.

    An existing file is never reused, because it may be an input, the output of a concurrent run, or
    the only copy of a recording whose process was killed.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial_path, attempt = target.with_name(f"{target.stem}.partial{target.suffix}"), 1
    while True:
        with suppress(FileExistsError):
            partial_path.touch(exist_ok=False)
            return partial_path
        warn(f"{partial_path} is from another run, and will not be overwritten.")
        attempt += 1
        partial_path = target.with_name(f"{target.stem}.{attempt}.partial{target.suffix}")
