import json
import shutil
from fractions import Fraction
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError, Jump, Plan, Sound, Time, Timeline
from nodeflow_nodes import synopsis
from nodeflow_nodes.demo import demo_chores
from nodeflow_nodes.media import read, save
from support.articulated_body import COLOURS, HEIGHT, WIDTH, SyntheticBody, count_mismatched_pixels

SCENE = SyntheticBody(drift=12)
VIEWS = {view.name: view.show for view in synopsis.VIEWS}
SOLVERS = """
import numpy as np
from nodeflow import AssemblyProblem, Plan, Shifts, StitchingProblem, node

@node
def first_frames(problem: AssemblyProblem) -> Plan:
    return Plan(problem.names, np.indices(problem.unary.shape[:2])[1])

@node
def no_shifts(problem: StitchingProblem) -> Shifts:
    return Shifts(0 * problem.start)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("body")
    save(str(directory / "take.mp4"), SCENE.video)
    for index, frame in enumerate(SCENE.parts):
        for part in frame.parts:
            (directory / "parts" / part.name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(directory / "parts" / part.name / f"{index}.png"), part.matte)
    nodeflow.write_roto(
        directory / "roto", sum((SCENE.make_curves(n, [0, 15, 45]) for n in COLOURS), ())
    )
    return directory


@pytest.mark.parametrize(("parts", "limit"), [("parts", 12), ("roto", 90)])
def test_graph_writes_synopsis_and_plan(files, tmp_path, parts, limit):
    paths = {"output": tmp_path / "out.mp4", "plan": tmp_path / "plan.json"}
    nodeflow.run("synopsis", input=files / "take.mp4", parts=files / parts, length="1s", **paths)
    plan = json.loads(paths["plan"].read_text())
    assert (plan["plan"], plan["length"]) == (1, 30)
    assignments = np.array([plan["parts"][name] for name in ("body", "left", "right")]).T
    assert (
        min(
            SCENE.get_arm_angle("left", assignments[15, 1]),
            SCENE.get_arm_angle("right", assignments[15, 2]),
        )
        > 50
    )
    for image, source_frames in zip(read(path=str(paths["output"])), assignments, strict=True):
        assert count_mismatched_pixels(image, SCENE.render_pose(*source_frames)) < limit


def test_drawn_curves_are_saved_as_roto_file(files, tmp_path):
    curves, saved = SCENE.make_curves("left", [0, 15]), tmp_path / "arm.json"
    parameters = {"input": files / "take.mp4", "output": "null", "set": {"roto.curves": curves}}
    nodeflow.run("synopsis", curves=saved, frames=range(1), **parameters)
    assert nodeflow.read_roto(saved) == curves


@pytest.mark.usefixtures("cli")  # The fixture unloads the plugin afterwards.
def test_plugin_replaces_both_solvers(files, tmp_path):
    plugin = tmp_path / "plain_solvers.py"
    plugin.write_text(SOLVERS)
    nodeflow.load_plugin(plugin)
    overrides = {"assemble.node": "first_frames", "stitch.node": "no_shifts"}
    parameters = {
        "input": files / "take.mp4",
        "parts": files / "parts",
        "length": 3,
        "set": overrides,
    }
    for index, image in enumerate(nodeflow.iterate("synopsis", **parameters)):
        assert count_mismatched_pixels(image, SCENE.video[index]) == 0


def test_result_is_independent_of_thread_count(files, tmp_path, monkeypatch):
    def render_frames(threads):
        monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / str(threads))
        parameters = {"input": files / "take.mp4", "parts": files / "parts", "length": 8}
        return list(nodeflow.iterate("synopsis", threads=threads, **parameters))

    assert np.array_equal(render_frames(1), render_frames(3))


def test_demo_clip_is_divided_into_three_zones():
    frames = [nodeflow.Parts(image) for image in demo_chores(width=320, height=180, frames=75)]
    assert set(synopsis.find_zones(Clip.of(frames)).mattes[0]) == {"left", "top", "right"}


@pytest.mark.parametrize(
    ("text", "frames"), [("20", 20), ("1.5s", 45), (" 30 % ", 18), (".5S", 15), ("100%", 60)]
)
def test_length_is_parsed(text, frames):
    assert synopsis.synopsis_length(SCENE.video, length=text) == frames


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("61", "source's 60"),
        ("3s", "90 frames"),
        ("0", "from 1 frame"),
        ("0.3", "30%"),
        ("-4", "30%"),
    ],
)
def test_invalid_length_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        synopsis.synopsis_length(SCENE.video, length=text)


def test_mattes_with_wrong_count_size_or_directory_are_rejected(files, tmp_path):
    arm = shutil.copytree(files / "parts" / "left", tmp_path / "arm")
    cv2.imwrite(str(arm / "0.png"), np.zeros((50, 60), np.uint8))
    sequences = synopsis.read_parts(SCENE.video, path=str(tmp_path)).folders
    with pytest.raises(InputError, match="'arm' is 60x50, but the clip is 192x144"):
        synopsis.load_mattes(SCENE.video[0], Time(), sequences)
    (arm / "59.png").unlink()
    with pytest.raises(InputError, match="59 mattes, but the clip has 60"):
        synopsis.read_parts(SCENE.video, path=str(tmp_path))
    with pytest.raises(InputError, match="a subdirectory of mattes for each part"):
        synopsis.read_parts(SCENE.video, path=str(arm))


@pytest.mark.parametrize(
    ("inside", "outside"), [(1, 0), ((0, 0, 128), 0), ((9, 9, 9, 255), (9, 9, 9, 0)), (255, 0)]
)
def test_matte_formats_of_other_tools_are_read(tmp_path, inside, outside):
    image = np.full((HEIGHT, WIDTH, np.size(inside)), outside, np.uint8)
    image[:9] = inside
    (tmp_path / "arm").mkdir()
    cv2.imwrite(str(tmp_path / "arm" / "0.png"), image)
    sequences = synopsis.read_parts(SCENE.video.select([0]), path=str(tmp_path)).folders
    (arm,) = synopsis.load_mattes(SCENE.video[0], Time(), sequences).parts
    assert arm.matte[8:10, 0].tolist() == [255, 0]


def test_dropped_audio_produces_warning(caplog):
    parts = Clip(SCENE.render_frame, Timeline(60, Fraction(25), sound=Sound("take.mp4")))
    timeline = synopsis.gather_parts(Plan(("a",), np.array([[1, 5]])), parts).timeline
    assert (timeline.length, timeline.rate, timeline.sound) == (2, 25, None)
    assert "silent" in caplog.text


def test_views_mark_selected_frames_and_seek_to_source_frame(files):
    def get_value(wire, **frames):
        parameters = {"input": files / "take.mp4", "parts": files / "parts", "length": 30}
        return next(nodeflow.iterate("synopsis", wire, **parameters, **frames))

    plan, schedule = get_value("assemble"), get_value("schedule")
    plot = VIEWS["Chosen frames"](plan, SimpleNamespace(find=lambda _: schedule))
    assert np.array_equal([curve.marks for curve in plot.curves], plan.frames)
    assert plot.click(7) == Jump(7)

    connections = {"assembled": "render.gather", "layers": "render.place"}
    context = SimpleNamespace(input=lambda port: get_value(connections[port], frames=range(15, 16)))
    click = VIEWS["Synopsis"](SCENE.video[0], context).click
    body, left, right = (Jump(frame) for frame in plan.frames[:, 15])
    assert [click(96, 90), click(50, 47), click(142, 47), click(2, 2)] == [body, left, right, None]
    assert VIEWS["Partition"](SCENE.parts[0], context).caption.startswith("left (red), right")


def test_views_list_supplied_parts(files):
    curves = [nodeflow.RotoCurve("arm", frame, ()) for frame in (9, 2)]
    sequences, roto_keyframes = synopsis.read_parts(
        SCENE.video, path=files / "parts", curves=curves
    )
    assert VIEWS["Curves"](roto_keyframes, None) == "arm: drawn on 2, 9"
    assert VIEWS["Matte sequences"](sequences, None) == "Mattes for body, left, right."
