"""Locks a run's output paths, so that two concurrent runs cannot write the same output."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from nodeflow.errors import InputError, translate_os_errors
from nodeflow.sdk.locations import NUMBER

_held_lock_paths: set[Path] = set()


@contextmanager
def lock_outputs(targets: Iterable[Path]) -> Iterator[None]:
    """Holds a lock on every path in `targets`. Raises `InputError` if another run holds one.

    The lock of `NAME` is the file `.NAME.lock` next to it, so that it also excludes other users and
    machines. The operating system releases the lock if the process is killed.
    """
    # All frame number patterns share a lock, because `%d` and `%02d` can name the same file.
    targets_by_lock = {
        target.parent.resolve() / f".{NUMBER.sub('%d', target.name)}.lock": target
        for target in targets
    }
    with ExitStack() as exit_stack:
        with translate_os_errors():
            for lock_path, target in sorted(targets_by_lock.items()):
                _create_directories(lock_path.parent, exit_stack)
                try:
                    exit_stack.enter_context(filelock.FileLock(lock_path, blocking=False))
                except filelock.Timeout:
                    raise InputError(
                        f"Another run is writing {target}. Wait for it to finish, or use a "
                        "different output path."
                    ) from None
                _held_lock_paths.add(lock_path)
                exit_stack.callback(_delete_lock_file, lock_path)
        yield


def delete_held_lock_files() -> None:
    """Deletes the lock files of this process. Call it only before an exit without cleanup."""
    for lock_path in _held_lock_paths.copy():
        _delete_lock_file(lock_path)


def _create_directories(directory: Path, exit_stack: ExitStack) -> None:
    """Creates `directory` and its parents. `exit_stack` deletes the new ones that remain empty."""
    for path in reversed([directory, *directory.parents]):
        if not path.exists():
            path.mkdir(exist_ok=True)
            exit_stack.callback(_delete_directory_if_empty, path)


def _delete_directory_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _delete_lock_file(lock_path: Path) -> None:
    """Deletes the file while its lock is held. filelock rejects a lock on a deleted file."""
    _held_lock_paths.discard(lock_path)
    # Windows denies the deletion, but filelock deletes the file on release there.
    with suppress(OSError):
        lock_path.unlink()
