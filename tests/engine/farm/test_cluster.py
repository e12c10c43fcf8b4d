"""Tests with a real Dask scheduler and worker processes, bound to the loopback interface."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import psutil
import pytest
from distributed import Client

import nodeflow
from nodeflow import Clip
from nodeflow.engine.farm import worker
from nodeflow.engine.farm.job import Job
from nodeflow.engine.farm.local_cluster import start_local_cluster
from nodeflow_nodes.media import save
from support import stub_nodes

FRAME_COUNT, FRAME_RATE, SAMPLE_RATE = 60, 30, 48_000
LOOPBACK_OPTIONS = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
PLUGIN = """
import os
import signal
from pathlib import Path

from nodeflow import Clip, Image, Time, node


@node
def read_first_intensity(clip: Clip[Image], *, call_log: str) -> int:
    with Path(call_log).open("a") as file:
        file.write("computed")
    return int(clip[0][0, 0, 0])


@node
def kill_process_once(image: Image, intensity: int, time: Time, *, trigger_path: str) -> Image:
    if time.index == 25 and os.path.exists(trigger_path):
        os.remove(trigger_path)
        os.kill(os.getpid(), signal.SIGKILL)
    return image + intensity
"""
GRAPH = """
nodeflow: 1
parameters: {{output: {{}}}}
nodes:
  source: {{node: read, path: input.mov}}
  intensity: {{node: read_first_intensity, clip: source, call_log: '{directory}/call_log'}}
  crash:
    node: kill_process_once
    image: source
    intensity: intensity
    trigger_path: '{directory}/crash-trigger'
  write: {{node: write, picture: crash, path: $output}}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("farm")
    scheduler_file = directory / "scheduler.json"
    with ExitStack() as stack:

        def start_process(command):
            arguments = [sys.executable, "-m", "dask", *f"{command} {LOOPBACK_OPTIONS}".split()]
            process = subprocess.Popen(
                [*arguments, "--scheduler-file", scheduler_file], cwd=directory
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start_process("scheduler --port 0")
        workers = [start_process(f"worker --no-nanny --nthreads 1 --name {name}") for name in "ab"]
        while not scheduler_file.exists():
            assert scheduler.poll() is None
            time.sleep(0.05)
        with Client(scheduler_file=scheduler_file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(
            address=json.loads(scheduler_file.read_text())["address"], workers=workers
        )


def write_input_video(path):
    """Writes a clip with a distinct grey value per frame, and noise as audio."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("png", FRAME_RATE, width=64, height=48, pix_fmt="rgb24")
        audio = file.add_stream("aac", SAMPLE_RATE, layout="mono")
        for index in range(FRAME_COUNT):
            image = np.full((48, 64, 3), 4 * index + 1, np.uint8)
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        noise = np.random.default_rng(0).uniform(
            -0.5, 0.5, (1, SAMPLE_RATE * FRAME_COUNT // FRAME_RATE)
        )
        audio_frame = av.AudioFrame.from_ndarray(noise.astype(np.float32), "fltp", "mono")
        audio_frame.sample_rate = SAMPLE_RATE
        file.mux([*video.encode(), *audio.encode(audio_frame), *audio.encode()])


def decode_stream(path, **stream):
    with av.open(path) as file:
        layout = {"format": "rgb24"} if "video" in stream else {}
        frames = [(frame.time, frame.to_ndarray(**layout)) for frame in file.decode(**stream)]
    return [time for time, _ in frames], [content for _, content in frames]


def test_distributed_batch_continues_after_failure(cluster, cli):
    for name in "a", "b":
        save(f"clips/{name}.mkv", Clip.of([np.full((8, 8, 3), ord(name), np.uint8)] * 2))
    Path("clips/broken.mkv").write_text("no video")
    result = cli(f"run convert --input clips --output out/{{stem}}.mkv --cluster {cluster.address}")
    assert result.code == 2
    assert "2 of 3 files are done. These failed:\n  broken" in result.err
    assert [decode_stream(f"out/{name}.mkv", video=0)[1][1].max() for name in "ab"] == [97, 98]


def test_missing_worker_plugin_is_reported_before_rendering(cluster, cli, monkeypatch):
    monkeypatch.setattr(
        "nodeflow.engine.farm.job.get_installed_registry", lambda: SimpleNamespace(plugins=[])
    )
    Path("stub.yaml").write_text(
        "nodeflow: 1\nnodes: {n: {node: count}, log: {node: log, a: n, path: out.txt}}"
    )
    result = cli(
        f"--plugin '{stub_nodes.__file__}' run stub.yaml --chunk 5 --cluster {cluster.address}"
    )
    worker_names = re.findall(
        r"worker '(.)' at tcp://\S+ is missing the plugin \S+stub_nodes.py", result.err
    )
    assert result.code == 2
    assert len(set(worker_names)) == [process.poll() for process in cluster.workers].count(None)
    assert [path.name for path in Path().iterdir()] == ["stub.yaml"]


def test_worker_reports_version_mismatch_and_inaccessible_files(tmp_path):
    requirements = worker.WorkerRequirements(
        Job("convert"), {"nodeflow-video": "older"}, [tmp_path / "remote.mp4"]
    )
    assert worker.find_unmet_requirements(requirements) == [
        "has a different version of nodeflow-video",
        f"cannot access {tmp_path / 'remote.mp4'}",
    ]


def test_client_computes_lazy_value_once_and_only_on_demand(cluster, cli):
    Path("lazy.yaml").write_text("""
        nodeflow: 1
        nodes:
          n: {node: count, length: 12}
          next: {node: add, a: n, plus: 1}
          total: {node: total, clip: n}
          base: {node: unwrap, total: total}
          out: {node: rarely, a: next, other: base, every: 99}
          log: {node: log, a: out, path: out.txt}
    """)
    nodeflow.load_plugin(stub_nodes.__file__)
    options = {"chunk": 2, "cluster": cluster.address, "overwrite": True}
    assert "total" not in nodeflow.run("lazy.yaml", **options).timings
    assert (
        nodeflow.run("lazy.yaml", set={"out.every": 3}, **options).timings["total"].call_count == 1
    )
    assert Path("out.txt").read_text().split()[1::2][-3:] == ["10", "11", "66"]


def test_killed_worker_loses_no_frames_or_audio(cluster, cli, tmp_path):
    write_input_video(tmp_path / "input.mov")
    Path("crash.py").write_text(PLUGIN)
    Path("crash.yaml").write_text(GRAPH.format(directory=tmp_path))
    Path("crash-trigger").touch()
    command = "--plugin crash.py run crash.yaml"
    result = cli(
        f"{command} --output remote.mp4 --output remote.mkv --chunk 7 --cluster {cluster.address}"
    )
    assert result.code == 0, result.err
    assert {process.poll() for process in cluster.workers} == {None, -signal.SIGKILL}
    assert cli(f"{command} --output local.mp4 --output local.mkv").code == 0

    assert Path("call_log").read_text() == "computed"
    times, images = decode_stream("remote.mp4", video=0)
    np.testing.assert_allclose(times, np.arange(FRAME_COUNT) / FRAME_RATE)
    np.testing.assert_allclose(np.mean(images, (1, 2, 3)), 4 * np.arange(FRAME_COUNT) + 2, atol=1.9)
    np.testing.assert_equal(
        decode_stream("remote.mkv", video=0), decode_stream("local.mkv", video=0)
    )
    np.testing.assert_equal(
        decode_stream("remote.mp4", audio=0), decode_stream("local.mp4", audio=0)
    )
    assert (
        np.hstack(decode_stream("remote.mp4", audio=0)[1]).size
        >= SAMPLE_RATE * FRAME_COUNT // FRAME_RATE
    )
    assert not list(Path().glob("*.chunks"))


def test_local_cluster_uses_tls_and_listens_only_on_loopback():
    with (
        start_local_cluster(1) as (address, security),
        Client(address, security=security, set_as_default=False) as client,
    ):
        addresses = [address, *client.scheduler_info()["workers"]]
        assert {address.rpartition(":")[0] for address in addresses} == {"tls://127.0.0.1"}
        processes = [psutil.Process(), *psutil.Process().children(True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_local_cluster_runs_from_script_without_main_guard(tmp_path):
    save(tmp_path / "input.mkv", Clip.of([np.zeros((8, 8, 3), np.uint8)] * 4))
    (tmp_path / "script.py").write_text(
        "import nodeflow\n"
        "options = dict(input='input.mkv', output='out.mkv', chunk=2, cluster='local:1')\n"
        "print(nodeflow.run('convert', **options).frames)\n"
    )
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "4\n", "")
