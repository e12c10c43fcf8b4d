import numpy as np
import onnx
import pytest

import nodeflow
import nodeflow_onnx
from nodeflow import Clip, Image, InputError, Matte, Plate
from nodeflow.testing import check_plugin, sample
from nodeflow_nodes.media import save
from nodeflow_onnx import OnnxRvm, onnx_isnet, onnx_modnet, onnx_segment, onnx_u2net
from nodeflow_onnx.runtime import load_session


def write_red_detector(
    directory, *, channels_first=True, size="60, 80", class_count=1, activation="Sigmoid"
):
    """Writes a model whose logit is 40 (red - 0.7) for the last class, and 0 for the rest."""
    shape = f"1, 3, {size}" if channels_first else f"1, {size}, 3"
    input_permutation, output_permutation = (
        ("0, 1, 2, 3",) * 2 if channels_first else ("0, 3, 1, 2", "0, 2, 3, 1")
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        red_detector (float[{shape}] image) => (float[?, ?, ?, ?] scores)
        <float[{class_count}, 3, 1, 1] weights = {{{"0, 0, 0, " * (class_count - 1)} 40, 0, 0}},
         float[{class_count}] bias = {{{"0, " * (class_count - 1)} -28}}>
        {{
            planes = Transpose<perm = [{input_permutation}]>(image)
            logits = Conv(planes, weights, bias)
            activations = {activation}(logits)
            scores = Transpose<perm = [{output_permutation}]>(activations)
        }}
    """)
    onnx.save(model, directory / "red_detector.onnx")
    return directory / "red_detector.onnx"


def write_recurrent_model(directory, dtype="float"):
    """Writes a model with RobustVideoMatting's interface.

    Its alpha is the sum of the earlier frames' mean intensities, times `downsample_ratio`.
    """
    states = ", ".join(f"{dtype}[?, ?, ?, ?] r{number}SUFFIX" for number in range(1, 5))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        recurrent ({dtype}[?, 3, ?, ?] src, {states.replace("SUFFIX", "i")},
                   float[1] downsample_ratio)
            => ({dtype}[?, 3, ?, ?] fgr, {dtype}[?, 1, ?, ?] pha, {states.replace("SUFFIX", "o")})
        {{
            fgr = Identity(src)
            ratio = CastLike(downsample_ratio, src)
            pha = Mul(r4i, ratio)
            intensity = ReduceMean<axes = [1]>(src)
            r1o = Identity(r1i)
            r2o = Identity(r2i)
            r3o = Identity(r3i)
            r4o = Add(r4i, intensity)
        }}
    """)
    onnx.save(model, directory / "recurrent.onnx")
    return directory / "recurrent.onnx"


def compute_iou(first_matte, second_matte):
    first, second = first_matte > 127, second_matte > 127
    return (first & second).sum() / (first | second).sum()


def test_plugin_passes_conformance_checks(tmp_path):
    names = "onnx_segment", "onnx_modnet", "onnx_isnet", "onnx_u2net"
    settings = {name: {"model": write_red_detector(tmp_path)} for name in names}
    check_plugin(nodeflow_onnx, onnx_rvm={"model": write_recurrent_model(tmp_path)}, **settings)


@pytest.mark.parametrize(
    ("model_options", "settings"),
    [
        ({}, {}),
        ({"channels_first": False}, {}),
        ({"size": "H, W"}, {"size": 96}),
        ({"activation": "Identity"}, {"scores": "logits"}),
        (
            {"activation": "Identity", "class_count": 2, "channels_first": False},
            {"scores": "logits"},
        ),
        ({"activation": "Softmax<axis = 1>", "class_count": 3}, {"label": 2}),
    ],
)
def test_supported_model_layouts_segment_foreground(model_options, settings, tmp_path):
    matte = onnx_segment(
        sample(Image), model=write_red_detector(tmp_path, **model_options), **settings
    )
    assert compute_iou(matte, sample(Matte)) > 0.9


@pytest.mark.parametrize(
    ("levels", "threshold"), [("unit", 179), ("signed", 217), ("imagenet", 165), ("bytes", 1)]
)
def test_levels_setting_selects_input_normalization(levels, threshold, tmp_path):
    def segment_grey_image(intensity):
        grey = np.full((4, 4, 3), intensity, np.uint8)
        return onnx_segment(grey, model=write_red_detector(tmp_path), levels=levels)[0, 0]

    assert segment_grey_image(threshold - 1) < 128 <= segment_grey_image(threshold)


def test_incompatible_model_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="Set 'scores' to logits"):
        onnx_segment(sample(Image), model=write_red_detector(tmp_path, activation="Identity"))
    (tmp_path / "text.onnx").write_text("no model")
    with pytest.raises(InputError, match="is not a valid ONNX model"):
        onnx_segment(sample(Image), model=tmp_path / "text.onnx")


@pytest.mark.parametrize(
    ("preset", "image_shape", "expected_shape", "expected_red"),
    [
        (onnx_modnet, (1080, 1920), (512, 896), 0.4 * 2 - 1),
        (onnx_modnet, (854, 480), (832, 480), 0.4 * 2 - 1),
        (onnx_modnet, (240, 320), (512, 672), 0.4 * 2 - 1),
        (onnx_isnet, (90, 160), (1024, 1024), 0.4 - 0.5),
        (onnx_u2net, (90, 160), (320, 320), (0.4 / 0.8 - 0.485) / 0.229),
    ],
)
def test_preset_has_published_preprocessing(
    preset, image_shape, expected_shape, expected_red, tmp_path, monkeypatch
):
    model = write_red_detector(tmp_path, size="H, W")
    session_class = type(load_session(model))
    tensors, original_run = [], session_class.run

    def record_input(session, names, inputs):
        tensors.extend(inputs.values())
        return original_run(session, names, inputs)

    monkeypatch.setattr(session_class, "run", record_input)
    image = np.full((*image_shape, 3), (102, 204, 0), np.uint8)
    assert preset(image, model=model).shape == image_shape
    assert tensors[0].shape == (1, 3, *expected_shape)
    np.testing.assert_allclose(tensors[0][0, 0], expected_red, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_rvm_passes_state_to_next_frame(dtype, tmp_path):
    save(tmp_path / "%d.png", Clip.of([np.full((16, 1024, 3), 40, np.uint8)] * 4))
    files = {"input": tmp_path / "%d.png", "model": write_recurrent_model(tmp_path, dtype)}
    mattes = nodeflow.iterate("onnx-matte", set={"model.node": "onnx_rvm"}, **files)
    assert [matte.mean() for matte in mattes] == [0, 20, 40, 60]


def test_rvm_resets_state_when_frame_size_changes(tmp_path):
    segment, model = OnnxRvm(), write_recurrent_model(tmp_path)
    images = [np.full((8, width, 3), 40, np.uint8) for width in (8, 8, 16, 16)]
    assert [segment(image, model=model).mean() for image in images] == [0, 40, 0, 40]


def test_model_for_another_node_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="use the node onnx_rvm"):
        onnx_segment(sample(Image), model=write_recurrent_model(tmp_path))
    with pytest.raises(InputError, match="expected those of RobustVideoMatting: src, r1i"):
        OnnxRvm()(sample(Image), model=write_red_detector(tmp_path))


def test_model_prior_suppresses_background_change(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    image, changed_region = sample(Image).copy(), np.s_[50:100, 110:140]
    image[changed_region] = image[changed_region].mean((0, 1)) + np.array([20, -12, 12])
    save(tmp_path / "input.png", image)
    save(tmp_path / "background.png", sample(Plate).image)
    files = {"input": tmp_path / "input.png", "background": tmp_path / "background.png"}
    (without_prior,) = nodeflow.iterate("matte", **files)
    (with_prior,) = nodeflow.iterate("onnx-prior", model=write_red_detector(tmp_path), **files)
    assert without_prior[changed_region].mean() > 128
    assert compute_iou(with_prior, sample(Matte)) > 0.9
