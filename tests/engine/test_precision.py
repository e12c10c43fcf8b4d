import textwrap

import numpy as np
import PIL.Image
import pytest

import nodeflow
from nodeflow import (
    ColourFormat,
    Image,
    attach_precise_pixels,
    compute_precise_pixels,
    get_colour_format,
    node,
)
from nodeflow.data.precision import count_retained_bytes
from nodeflow.testing import check_node
from nodeflow_nodes import effects
from nodeflow_nodes import image as image_nodes
from nodeflow_nodes.imaging.channels import quantize_pixels
from support.deep_media import HLG_TAGS, decode_planes, encode_noise
from support.synthetic_scene import make_pose

DEEP_FORMAT = ColourFormat(16)
PIXELS = np.random.default_rng(0).uniform(0.1, 0.9, (24, 32, 4)).astype(np.float32)
MATTE = np.tile(np.uint8([0] * 12 + [100] * 8 + [255] * 12), (24, 1))
PLUGIN = """
import numpy as np
from nodeflow import Image, node

@node
def paint_top(image: Image) -> Image:
    assert image.dtype == np.uint8
    result = image.copy()
    result[:8] = 128
    return result
"""


def write_graph(directory, nodes):
    path = directory / "graph.yaml"
    header = "nodeflow: 1\nnodes:\n  take: {node: read, path: in.mkv}\n"
    sink = "  write: {node: write, picture: result, path: out.mkv}\n"
    path.write_text(header + textwrap.indent(nodes, "  ") + "\n" + sink)
    return path


@pytest.mark.parametrize("tags", [{}, {"tags": HLG_TAGS}], ids=["SDR", "HLG"])
def test_8_bit_plugin_preserves_precision_of_unchanged_pixels(cli, tmp_path, tags):
    source = decode_planes(encode_noise(tmp_path / "in.mkv", **tags))
    (tmp_path / "paint.py").write_text(PLUGIN)
    graph = write_graph(tmp_path, "result: {node: paint_top, image: take}")
    result = cli(f"--plugin paint.py run {graph}")
    assert result.code == 0, result.err
    output = decode_planes(tmp_path / "out.mkv")
    assert all(np.array_equal(a[8:], b[8:]) for a, b in zip(source, output, strict=True))
    assert np.ptp(output[0][:8]) == 0


def test_composite_preserves_foreground_and_converts_sdr_background(tmp_path):
    source = decode_planes(encode_noise(tmp_path / "in.mkv", tags=HLG_TAGS))
    layer = np.zeros((48, 64, 4), np.uint8)
    layer[:8] = 255
    PIL.Image.fromarray(layer).save(tmp_path / "layer.png")
    nodes = "layer: {node: read, path: layer.png}\nresult: {node: blend, image: take, layer: layer}"
    nodeflow.run(write_graph(tmp_path, nodes))
    luma = decode_planes(tmp_path / "out.mkv")[0]
    assert np.array_equal(luma[8:], source[0][8:])
    assert (luma[:8] == 721).all()  # HLG reference white, at 75%.


def test_node_that_loses_precision_is_reported(tmp_path, caplog):
    encode_noise(tmp_path / "in.mkv")
    nodeflow.run(write_graph(tmp_path, "result: {node: downscale, image: take, pixels: 768}"))
    assert "8-bit SDR pixels although the source has 10 bits" in caplog.text


@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize(
    "apply_node",
    [
        lambda a, b: image_nodes.blur(a, radius=0.1),
        lambda a, b: image_nodes.blur(a, radius=0.1, shape="lens"),
        lambda a, b: image_nodes.chroma_key(a).foreground,
        lambda a, b: image_nodes.colour_grade(a, exposure=0.3, contrast=0.9, gamma=1.2),
        lambda a, b: image_nodes.composite(a, MATTE, b),
        lambda a, b: image_nodes.crop(a, left=0.25),
        lambda a, b: image_nodes.resize(a, scale=0.75),
        lambda a, b: image_nodes.side_by_side(a, MATTE),
        lambda a, b: image_nodes.transform(a, angle=90),
        lambda a, b: image_nodes.with_alpha(a, MATTE),
        *(
            lambda a, b, mode=mode: image_nodes.blend(a, b, mode=mode)
            for mode in ("subtract", "multiply", "screen", "overlay", "darken", "difference")
        ),
    ],
)
def test_image_node_outputs_match_in_8_bits_and_float(apply_node, channel_count):
    first = np.ascontiguousarray(PIXELS[..., :channel_count])
    first[..., 3:] = 0.9
    second = np.ascontiguousarray(first[::-1])
    precise = apply_node(first, second)
    expected = apply_node(quantize_pixels(first), quantize_pixels(second))
    assert precise.dtype == np.float32
    assert np.abs(quantize_pixels(precise).astype(int) - expected).max() <= 3


@pytest.mark.parametrize(
    "apply_effect",
    [
        lambda image: effects.match_colours(image, MATTE, image // 2),
        lambda image: effects.light_wrap(image, MATTE, image // 2, width=0.1),
        lambda image: effects.reframe(image, make_pose(), make_pose(1)),
    ],
)
def test_effects_compute_precise_pixels(apply_effect):
    result = apply_effect(attach_precise_pixels(quantize_pixels(PIXELS), DEEP_FORMAT, PIXELS.copy))
    errors = np.abs(255 * compute_precise_pixels(result, DEEP_FORMAT).clip(0, 1) - result)
    assert 0.1 < errors.mean() < 1


def test_only_the_attached_image_has_precise_pixels():
    image = attach_precise_pixels(quantize_pixels(PIXELS), DEEP_FORMAT, PIXELS.copy)
    assert np.array_equal(compute_precise_pixels(image, DEEP_FORMAT), PIXELS)
    assert count_retained_bytes(image) > image.nbytes
    assert not any(map(get_colour_format, (image.copy(), image[1:], image + 1)))
    assert type(image.max()) is np.uint8


def test_drawing_on_an_image_discards_its_precise_pixels():
    image = attach_precise_pixels(quantize_pixels(PIXELS), DEEP_FORMAT, PIXELS.copy)
    image[0, 0] = 255
    assert (compute_precise_pixels(image, DEEP_FORMAT)[0, 0] == 1).all()


def test_conformance_rejects_8_bit_result_of_precise_node():
    @node(precise=("image",))
    def clear(image: Image) -> Image:
        """Outputs black.

        Args:
            image: The frame.
        """
        return np.zeros(image.shape, np.uint8)

    with pytest.raises(AssertionError, match=r"on float32 input, returns uint8.*expected float32"):
        check_node(clear)


def test_precise_must_name_ports():
    def invert(image: Image) -> Image:
        return ~image

    with pytest.raises(TypeError, match="expected a tuple of its port names"):
        node(precise=("picture",))(invert)
