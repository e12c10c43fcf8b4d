"""The files of release 0.1.0 must open and run. Never edit the files in `release-0.1.0/`.

`graphs/` and `plugins/` contain that release's graphs, `manual/` the YAML examples of its manual,
and `editor/` files that its editor saved.
"""

import shutil
import textwrap
from pathlib import Path

import onnx
import pytest

import nodeflow
from nodeflow.editor.document.document import Document
from nodeflow.engine.plan import make_plan, validate_graph
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import load
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.media import save
from support.minimal_inputs import write_input_files
from support.synthetic_call import measure_iou

RELEASE_DIRECTORY = Path(__file__).parent / "release-0.1.0"
STORED_FILES = sorted(
    str(path.relative_to(RELEASE_DIRECTORY)) for path in RELEASE_DIRECTORY.rglob("*.yaml")
)
STEP_FILES = [name for name in STORED_FILES if name.startswith("graphs/steps/")]
OUTPUT_SUFFIXES = {"panorama": ".pano", "capture": ".pano", "camera-path": ".csv", "strobe": ".png"}
STEP_INSTANCES = {  # An installed graph that uses the step, and the step's instance name in it.
    "analyse-parts": ("synopsis", "analyse"),
    "blend-keyframes": ("panorama", "scene.build.blend"),
    "build-panorama": ("panorama", "scene.build"),
    "cut-subject": ("camouflage", "matte.cut"),
    "find-camera": ("camouflage", "matte.camera"),
    "find-subject": ("blur-background", "matte"),
    "fit-plate": ("camouflage", "matte.plate"),
    "grow-panorama": ("camera-path", "camera.wider"),
    "open-background": ("panorama", "scene"),
    "paper-level": ("paper-matte", "matte.fine"),
    "paper-subject": ("paper-matte", "matte"),
    "partition-frames": ("synopsis", "partition"),
    "render-synopsis": ("synopsis", "render"),
}
ONNX_MODEL = """
    <ir_version: 8, opset_import: ["" : 17]>
    brightness (float[1, 3, 16, 16] image) => (float[1, 1, 16, 16] scores)
    { scores = ReduceMean<axes = [1]>(image) }
"""
MATTE_GRAPH = """
nodeflow: 1
nodes:
  source: {node: read, path: input.mkv}
  matte:
    node: find-subject.yaml
    image: source
    background: background.mkv
    camera.node: find-camera.yaml
    cut.node: cut-subject.yaml
    cut.energy.smoothness: 5
outputs: {matte: matte.matte}
"""


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    write_input_files(directory, frames=4)
    onnx.save(onnx.parser.parse_model(ONNX_MODEL), directory / "model.onnx")
    return directory


@pytest.fixture
def run_graph(media_directory, tmp_path, monkeypatch):
    """A function that runs a graph on minimal inputs. The runs share one analysis cache."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: media_directory / name)

    def run_graph_on_minimal_inputs(graph, overrides=None):
        name = Path(graph).stem
        input_names = {"synopsis": "chores.mp4", "panorama": "sweep.mp4", "capture": "sweep.mp4"}
        output = tmp_path / f"output{OUTPUT_SUFFIXES.get(name, '.mkv')}"
        values = {
            "input": media_directory / input_names.get(name, "take.mp4"),
            "background": media_directory / "sweep.mp4",
            "image": media_directory / "beach.jpg",
            "model": media_directory / "model.onnx" if name.startswith("onnx") else None,
            "output": output,
        }
        parameters = {key: values.get(key) for key in Library().open(graph).parameters}
        nodeflow.run(graph, set=overrides, **parameters)
        assert output.stat().st_size > 0

    return run_graph_on_minimal_inputs


@pytest.mark.parametrize("name", STORED_FILES)
def test_stored_file_opens_without_diagnostics(name):
    library = Library()
    validate_graph(library.open(RELEASE_DIRECTORY / name), library)


@pytest.mark.parametrize("name", sorted({*STORED_FILES} - {*STEP_FILES, "manual/subgraph.yaml"}))
def test_stored_graph_runs(name, run_graph):
    run_graph(RELEASE_DIRECTORY / name)


@pytest.mark.parametrize("name", STEP_FILES)
def test_stored_step_runs_as_replacement_in_installed_graph(name, run_graph):
    graph, instance = STEP_INSTANCES[Path(name).stem]
    run_graph(graph, {f"{instance}.node": RELEASE_DIRECTORY / name})


def test_manual_example_with_fixed_paths_runs(media_directory, tmp_path):
    shutil.copy(media_directory / "take.mp4", tmp_path)
    nodeflow.run(shutil.copy(RELEASE_DIRECTORY / "manual/subgraph.yaml", tmp_path))
    assert (tmp_path / "haze.mp4").stat().st_size > 0


def test_manual_keyframes_fragment_runs(run_graph, tmp_path):
    fragment = textwrap.indent(
        (RELEASE_DIRECTORY / "manual/keyframes.fragment").read_text(), "    "
    )
    text = (RELEASE_DIRECTORY / "manual/soft-room.yaml").read_text()
    path = tmp_path / "animated.yaml"
    path.write_text(text.replace("    radius: $radius\n", fragment))
    assert "keyframes" in load(path).nodes["room"].values["radius"]
    run_graph(path)


def test_editor_saves_migrated_graph_with_settings_and_layout(tmp_path):
    stored_path = RELEASE_DIRECTORY / "editor/changed-settings.yaml"
    Document.open(stored_path, Library()).save(tmp_path / "saved.yaml")
    saved = load(tmp_path / "saved.yaml")
    assert saved.layout == load(stored_path).layout
    assert saved.nodes["shrink"].node_type == "downscale"
    assert saved.nodes["take"].values["reconnect_timeout"] == "5"
    assert saved.nodes["group"].values["smear"] == "matte.motion_blur"
    steps = make_plan(saved, Library(), {"input": "a.mp4", "background": "b.mp4"}).steps
    assert steps["matte.small"].settings["pixels"] == 50_000
    assert steps["matte.guard"].settings["largest"] == 90
    assert steps["matte.cut.weigh"].animated["steadiness"].values == (1, 0.5)
    assert steps["matte.cut.solve"].spec.name == "trws_cut"


def test_override_accepts_setting_name_of_release():
    library = Library()
    plan = make_plan(library.open("convert"), library, {"input": "a.mp4"}, {"take.patience": "5"})
    assert (plan.diagnostics, plan.steps["take"].settings["reconnect_timeout"]) == ([], 5)


@pytest.mark.parametrize(
    ("graph", "old_name", "name"),
    [
        ("matte", "matte.smear", "matte.motion_blur"),
        ("matte", "matte.cut.weigh.preference", "matte.cut.weigh.data_term"),
        ("synopsis", "choices", "assembly_problem.problem"),
        ("synopsis", "joints.problem", "stitching_problem.problem"),
        ("trail", "sighting.sighting", "snapshot.snapshot"),
    ],
)
def test_plan_resolves_output_name_of_release(graph, old_name, name):
    library = Library()
    plan = make_plan(library.open(graph), library, {"input": "a.mp4"})
    assert plan.get_ref(old_name) == plan.get_ref(name)


def test_stored_matte_steps_segment_foreground(tmp_path):
    shutil.copytree(RELEASE_DIRECTORY / "graphs/steps", tmp_path, dirs_exist_ok=True)
    (tmp_path / "graph.yaml").write_text(MATTE_GRAPH)
    clip = demo_take(width=384, height=216, frames=12)
    save(tmp_path / "input.mkv", clip.image)
    save(
        tmp_path / "background.mkv", demo_sweep(width=384, height=216, frames=12, degrees=50).image
    )
    masks = [matte > 127 for matte in clip.matte]
    assert measure_iou(nodeflow.iterate(tmp_path / "graph.yaml"), masks).mean() > 0.9
