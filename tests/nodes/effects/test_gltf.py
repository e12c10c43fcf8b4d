"""Renders small glTF files and compares them with what the specification requires."""

import base64
import io
import json

import numpy as np
import PIL.Image
import pytest

from nodeflow import InputError
from nodeflow_nodes.effects.objects.load import load_model
from nodeflow_nodes.effects.objects.shading import Lighting, shade_model

RED, GREEN, WHITE, INVISIBLE = [255, 0, 0, 255], [0, 255, 0, 255], [255] * 4, [0] * 4
SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]
COMPONENT_TYPES = {"uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


def encode_uri(content):
    return f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"


class Builder:
    """A glTF document with one unlit square, and a texture with red and green halves (red left)."""

    def __init__(self, directory):
        self.path = directory / "model.gltf"
        self.root = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        self.attributes = {"POSITION": self.add_accessor(SQUARE)}
        indices = self.add_accessor([[0], [1], [2], [0], [2], [3]], "uint16")
        self.primitive = {"attributes": self.attributes, "indices": indices, "material": 0}
        self.material, self.node = {"extensions": {"KHR_materials_unlit": {}}}, {"mesh": 0}
        self.sampler, png = {}, io.BytesIO()
        PIL.Image.fromarray(np.uint8([[RED] * 4 + [GREEN] * 4])).save(png, "PNG")
        self.root |= {
            "scenes": [{"nodes": [0]}],
            "nodes": [self.node],
            "meshes": [{"primitives": [self.primitive]}],
            "materials": [self.material],
            "images": [{"uri": encode_uri(png.getvalue())}],
            "samplers": [self.sampler],
            "textures": [{"source": 0, "sampler": 0}],
        }

    def add_view(self, array):
        buffers = self.root["buffers"]
        buffers.append({"uri": encode_uri(array.tobytes())})
        self.root["bufferViews"].append({"buffer": len(buffers) - 1, "byteLength": array.nbytes})
        return len(buffers) - 1

    def add_accessor(self, values, dtype="float32", **properties):
        array = np.array(values, dtype)
        element_type = {1: "SCALAR", 16: "MAT4"}.get(array.shape[1], f"VEC{array.shape[1]}")
        accessor = {"bufferView": self.add_view(array), "componentType": COMPONENT_TYPES[dtype]}
        self.root["accessors"].append(
            accessor | {"count": len(array), "type": element_type} | properties
        )
        return len(self.root["accessors"]) - 1

    def set_texture(self, uv, **info):
        self.attributes["TEXCOORD_0"] = self.add_accessor([uv] * 4)
        self.material["pbrMetallicRoughness"] = {"baseColorTexture": {"index": 0, **info}}

    def load_model(self):
        self.path.write_text(json.dumps(self.root))
        return load_model(self.path)

    def measure_extent(self):
        return np.ptp(self.load_model().vertices, axis=0)[:2].tolist()

    def render_centre(self):
        """Returns the premultiplied RGBA colour near the centre of a frontal view."""
        model, towards_camera = self.load_model(), np.array([0.0, 0, -1])
        vertices = model.vertices * (8, 8, -0.1) + (4, 8, 1)
        lighting = Lighting(towards_camera, towards_camera, np.array([0.0, -1, 0]), np.ones(3))
        return shade_model(model, vertices, (8, 8), lighting)[3, 4].tolist()


@pytest.fixture
def gltf(tmp_path):
    return Builder(tmp_path)


@pytest.mark.parametrize(
    ("transform", "uv"),
    [
        ({"offset": [0.5, 0]}, [0.25, 0]),
        ({"scale": [3, 1]}, [0.25, 0]),
        ({"rotation": np.pi / 2, "offset": [0.5, 0]}, [0, 0.25]),
    ],
)
def test_texture_transform_is_applied(gltf, transform, uv):
    gltf.set_texture(uv, extensions={"KHR_texture_transform": transform})
    assert gltf.render_centre() == GREEN


def test_texture_uses_selected_normalized_coordinate_set(gltf):
    gltf.set_texture([0.25, 0], texCoord=1)
    gltf.attributes["TEXCOORD_1"] = gltf.add_accessor([[49000, 0]] * 4, "uint16", normalized=True)
    assert gltf.render_centre() == GREEN


@pytest.mark.parametrize(
    ("sampler", "u", "expected"),
    [
        ({}, 1.25, RED),
        ({"wrapS": 33071}, 1.25, GREEN),
        ({"wrapS": 33071}, -0.25, RED),
        ({"wrapS": 33648}, 1.25, GREEN),
        ({"wrapS": 33648}, 1.75, RED),
        ({"magFilter": 9728}, 0.49, RED),
    ],
)
def test_sampler_modes_are_applied(gltf, sampler, u, expected):
    gltf.set_texture([u, 0])
    gltf.sampler.update(sampler)
    assert gltf.render_centre() == expected


@pytest.mark.parametrize(
    ("material", "expected_alpha"),
    [
        ({}, 255),
        ({"alphaMode": "BLEND"}, 102),
        ({"alphaMode": "MASK"}, 0),
        ({"alphaMode": "MASK", "alphaCutoff": 0.39}, 255),
    ],
)
def test_alpha_mode_applies_to_product_of_factor_and_vertex_alpha(gltf, material, expected_alpha):
    gltf.material |= material | {"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.8]}}
    gltf.attributes["COLOR_0"] = gltf.add_accessor([[1, 1, 1, 0.5]] * 4)
    assert gltf.render_centre()[3] == expected_alpha


@pytest.mark.parametrize(("mode", "expected_alpha"), [("OPAQUE", 255), ("MASK", 0), ("BLEND", 40)])
def test_texture_alpha_follows_alpha_mode(gltf, mode, expected_alpha):
    PIL.Image.new("RGBA", (1, 1), (9, 9, 9, 40)).save(gltf.path.with_name("a b.png"))
    gltf.root["images"], gltf.material["alphaMode"] = [{"uri": "a%20b.png"}], mode
    gltf.set_texture([0, 0])
    assert gltf.render_centre()[3] == expected_alpha


def test_vertex_colours_without_material_are_linear(gltf):
    del gltf.primitive["material"]
    gltf.attributes["COLOR_0"] = gltf.add_accessor([[0, 0.218, 1]] * 4)
    assert gltf.load_model().attributes[0, 3:6] == pytest.approx([0, 0.5, 1], abs=0.01)


def test_emission_texture_is_added_to_black_material(gltf):
    gltf.set_texture([0.75, 0])
    gltf.material |= {"emissiveFactor": [1, 1, 1], "emissiveTexture": {"index": 0}}
    gltf.material |= {"extensions": {}, "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]}}
    # This normal produces no highlight.
    gltf.attributes["NORMAL"] = gltf.add_accessor([[0.6, 0, 0.8]] * 4)
    assert gltf.render_centre() == pytest.approx(GREEN, abs=8)


@pytest.mark.parametrize(("metalness", "expected_alpha"), [(0, 10), (1, 255)])
def test_only_dielectric_transmits_light(gltf, metalness, expected_alpha):
    gltf.material["extensions"] = {"KHR_materials_transmission": {"transmissionFactor": 1}}
    gltf.material["pbrMetallicRoughness"] = {"metallicFactor": metalness}
    assert gltf.render_centre()[3] == expected_alpha


@pytest.mark.parametrize(
    ("node", "is_double_sided", "expected"),
    [
        ({"rotation": [0, 1, 0, 0]}, False, INVISIBLE),
        ({"rotation": [0, 1, 0, 0]}, True, WHITE),
        ({"scale": [-1, 1, 1]}, False, WHITE),
        ({"scale": [1, 1, -1]}, False, INVISIBLE),
    ],
)
def test_back_face_is_culled_unless_double_sided(gltf, node, is_double_sided, expected):
    gltf.node |= node
    gltf.material["doubleSided"] = is_double_sided
    assert gltf.render_centre() == expected


@pytest.mark.parametrize(("mode", "indices"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strip_and_fan_have_consistent_winding(gltf, mode, indices):
    gltf.primitive |= {"mode": mode, "indices": gltf.add_accessor(np.c_[indices], "uint8")}
    assert gltf.load_model().attributes[:, :3].tolist() == [[0, 0, -1]] * 6


def test_child_transform_applies_before_parent_matrix(gltf):
    gltf.node |= {"rotation": QUARTER_TURN, "scale": [2, 1, 1]}
    matrix = np.diag([1, 2, 1, 1]).ravel().tolist()
    gltf.root["nodes"] = [{"children": [1], "matrix": matrix}, gltf.node]
    assert gltf.measure_extent() == pytest.approx([0.25, 1])


def test_instances_are_drawn_and_included_in_triangle_limit(gltf):
    translations = gltf.add_accessor([[0, 0, 0], [3, 0, 0]])
    instancing = {"attributes": {"TRANSLATION": translations}}
    gltf.node["extensions"] = {"EXT_mesh_gpu_instancing": instancing}
    assert gltf.measure_extent() == pytest.approx([1, 0.25])
    gltf.root["accessors"][translations] = {"count": 600_000, "type": "VEC3", "componentType": 5126}
    with pytest.raises(InputError, match="triangles"):
        gltf.load_model()


def test_skin_uses_joints_and_ignores_node_transform(gltf):
    gltf.node |= {"skin": 0, "rotation": QUARTER_TURN}
    gltf.root["nodes"] += [{}, {"translation": [0, 5, 0]}]
    bind_matrices = np.array([np.eye(4), np.eye(4)])
    bind_matrices[1, 3, 1] = -2  # Matrices are stored by column.
    bind_accessor = gltf.add_accessor(bind_matrices.reshape(2, 16))
    gltf.root["skins"] = [{"joints": [1, 2], "inverseBindMatrices": bind_accessor}]
    gltf.attributes["JOINTS_0"] = gltf.add_accessor([[0, 1, 0, 0]] * 4, "uint8")
    gltf.attributes["WEIGHTS_0"] = gltf.add_accessor([[1, 0, 0, 0]] * 2 + [[0, 1, 0, 0]] * 2)
    assert gltf.measure_extent() == pytest.approx([0.25, 1])


def test_sparse_morph_target_has_default_weight(gltf):
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.add_view(np.uint8([2])), "componentType": 5121},
        "values": {"bufferView": gltf.add_view(np.float32([0, 6, 0]))},
    }
    gltf.primitive["targets"] = [{"POSITION": gltf.add_accessor(np.zeros((4, 3)), sparse=sparse)}]
    gltf.root["meshes"][0]["weights"] = [0.5]
    assert gltf.measure_extent() == pytest.approx([0.25, 1])


def test_interleaved_quantized_positions_are_read(gltf):
    padded = np.c_[np.multiply(SQUARE, (400, -100, 0)), [999] * 4]
    gltf.attributes["POSITION"] = gltf.add_accessor(padded, "int16", type="VEC3")
    gltf.root["bufferViews"][-1]["byteStride"] = 8
    assert gltf.measure_extent() == pytest.approx([1, 0.25])
