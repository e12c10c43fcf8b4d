"""Runs the Dask cluster of `--cluster local:N` in a child process.

Dask starts workers with `multiprocessing`, which imports the parent's main module again. The child
process is that parent, so a user's script needs no main guard. It is also outside the terminal's
process group, so Ctrl-C reaches only the client, which then shuts the cluster down.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_DASK_CONFIG = {
    "distributed.scheduler.http.routes": (),
    "distributed.worker.http.routes": (),
    "distributed.worker.profile.enabled": False,
    # With Dask's default, glibc returns every freed frame to the operating system, so the next
    # allocation causes page faults.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}

if sys.platform == "win32":
    _PROCESS_GROUP_OPTIONS: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _PROCESS_GROUP_OPTIONS: dict[str, Any] = {"start_new_session": True}


@contextmanager
def start_local_cluster(worker_count: int) -> Iterator[tuple[str, Any]]:
    """Yields the scheduler's address, and the `distributed.Security` that a client requires."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(worker_count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        **_PROCESS_GROUP_OPTIONS,
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            try:
                connection = pickle.load(process.stdout)
            except EOFError:
                raise ChildProcessError(
                    f"The local cluster failed to start: its exit code is {process.wait()}."
                ) from None
            yield connection
        finally:
            process.stdin.close()
            process.wait()


def _serve_cluster(worker_count: int) -> None:
    """Writes the connection details to standard output, and runs until standard input is closed.

    The operating system closes it if the client is killed, so no worker outlives its client.
    """
    connection_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Keeps nodes' output out of the pipe.

    import dask
    import distributed

    with (
        dask.config.set(_DASK_CONFIG),
        distributed.LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            # Any client of a scheduler can execute code, so TLS excludes other local users.
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        suppress(BrokenPipeError),
    ):
        with connection_pipe:
            connection_pipe.write(pickle.dumps((cluster.scheduler_address, cluster.security)))
        sys.stdin.read()


if __name__ == "__main__":
    _serve_cluster(int(sys.argv[1]))
