import json

import numpy as np
import PIL.Image
import pytest
import trimesh

from nodeflow import InputError
from nodeflow_nodes.effects import read_model
from nodeflow_nodes.effects.objects import files, textures
from nodeflow_nodes.effects.objects.model import Card
from nodeflow_nodes.media import save

QUAD_VERTICES = "v 0 0 0\nv 4 0 0\nv 4 2 0\nv 0 2 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
QUAD_FACE = "usemtl texture\nf 1/1 2/2 3/3 4/4\n"
TEXTURE = np.array([[[255, 0, 0, 255]], [[0, 0, 255, 40]]], np.uint8)  # Top: red. Bottom: blue.


@pytest.fixture
def model_directory(tmp_path):
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def write_obj(
    model_directory,
    texture_name="texture.png",
    text=f"mtllib a.mtl\n{QUAD_VERTICES}{QUAD_FACE}",
    encoding="utf-8",
):
    PIL.Image.fromarray(TEXTURE).save(model_directory / "texture.png")
    (model_directory / "a.mtl").write_text(f"newmtl texture\nKd 0 1 0\nmap_Kd {texture_name}\n")
    (model_directory / "a.obj").write_bytes(text.encode(encoding))
    return model_directory / "a.obj"


def write_gltf(model_directory, edit_document=lambda document: None, **material):
    mesh = trimesh.load_mesh(write_obj(model_directory))
    mesh.visual.material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=PIL.Image.fromarray(TEXTURE), **material
    )
    for name, content in trimesh.exchange.gltf.export_gltf(trimesh.Scene(mesh)).items():
        (model_directory / name).write_bytes(content)
    document = json.loads((model_directory / "model.gltf").read_text())
    edit_document(document)
    (model_directory / "model.gltf").write_text(json.dumps(document))
    return model_directory / "model.gltf"


def write_glb(model_directory):
    trimesh.load_scene(write_gltf(model_directory)).export(model_directory / "A.GLB", "glb")
    return model_directory / "A.GLB"


def read_first_object(path):
    return read_model(path=str(path))[0]


@pytest.mark.parametrize("write_model", [write_obj, write_gltf, write_glb])
def test_model_is_normalized_with_upright_texture(model_directory, write_model):
    model = read_first_object(write_model(model_directory))
    assert [*model.vertices.min(0), *model.vertices.max(0)] == [-0.5, -0.5, 0, 0.5, 0, 0]
    assert np.array_equal(model.materials[0].texture[..., :3], TEXTURE[..., :3])
    assert model.attributes[:, 8] == pytest.approx(1 + 2 * model.vertices[:, 1])


@pytest.mark.parametrize(
    ("statements", "expected_opacity"),
    [("", 1), ("d 0.25", 0.25), ("Tr 0.25", 0.75), ("d -halo 0.5\nTr 0.9", 0.5)],
)
def test_mtl_dissolve_sets_opacity(model_directory, statements, expected_opacity):
    path = write_obj(model_directory)
    (model_directory / "a.mtl").write_text(f"newmtl texture\nKd 0 1 0\n{statements}\n")
    assert read_first_object(path).attributes[0, 3:7].tolist() == [0, 1, 0, expected_opacity]


@pytest.mark.parametrize(
    "name",
    ["./texture.png", r"C:\Users\me\texture.png", "/home/me/texture.png", "-s 1 1 1 texture.png"],
)
def test_texture_resolves_from_exporter_path_formats(model_directory, name):
    assert (
        read_first_object(write_obj(model_directory, name)).materials[0].texture.shape
        == TEXTURE.shape
    )


@pytest.mark.parametrize("replacement", [("\n", "\r\n"), ("\n", "\r"), ("\n", "\n  "), (" ", "\t")])
def test_obj_parsing_ignores_bom_line_endings_and_whitespace(model_directory, replacement):
    text = f"{QUAD_VERTICES}mtllib a.mtl\n{QUAD_FACE}".replace(*replacement)
    model = read_first_object(write_obj(model_directory, text=text, encoding="utf-8-sig"))
    assert np.array_equal(
        model.attributes, read_first_object(write_obj(model_directory)).attributes
    )


@pytest.mark.parametrize("name", ["../private.png", "{parent}/private.png", "link.png"])
def test_texture_outside_model_directory_is_not_read(model_directory, name, caplog):
    PIL.Image.fromarray(TEXTURE).save(model_directory.parent / "private.png")
    (model_directory / "link.png").symlink_to(model_directory.parent / "private.png")
    model = read_first_object(
        write_obj(model_directory, name.format(parent=model_directory.parent))
    )
    assert model.materials[0].texture is None
    assert model.attributes[0, 3:6].tolist() == [0, 1, 0]
    assert "not in the model's directory" in caplog.text


def add_deep_hierarchy(document):
    document["nodes"] = [{"children": [n + 1]} for n in range(300)] + [{"mesh": 0}]
    document["scenes"] = [{"nodes": [0]}]


@pytest.mark.parametrize(
    ("edit_document", "expected_message"),
    [
        (lambda document: document["accessors"][0].update(count=10**10), "triangles"),
        (lambda document: document["nodes"][0].update(children=[0]), "tree"),
        (lambda document: document["nodes"].extend([{}] * 6000), "parts"),
        (add_deep_hierarchy, "nested"),
        (
            lambda document: document.update(extensionsRequired=["KHR_draco_mesh_compression"]),
            "compress",
        ),
        (lambda document: document.update(extensionsRequired=["ACME_fur"]), "ACME_fur"),
        (lambda document: document["accessors"][0].update(byteOffset=10**6), "corrupt"),
        (lambda document: document["buffers"][0].update(uri="missing.bin"), "missing.bin"),
        (lambda document: document.update(meshes=7), "corrupt"),
    ],
)
def test_invalid_gltf_error_reports_cause(model_directory, edit_document, expected_message):
    with pytest.raises(InputError, match=rf"model\.gltf.*{expected_message}"):
        read_first_object(write_gltf(model_directory, edit_document))


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.obj", "", "no triangles"),
        ("a.obj", QUAD_VERTICES, "no triangles"),
        ("a.obj", QUAD_VERTICES + "f 1 2 9\n", "corrupt"),
        ("a.obj", "v nan 0 0\n" + QUAD_VERTICES + "f 1 2 3\n", "corrupt"),
        ("a.glb", "glTF", "corrupt"),
        ("a.gltf", "[" * 10**5, "corrupt"),
        ("a.fbx", "Kaydara", "Export it as .glb"),
    ],
    ids=lambda value: value[:12],
)
def test_invalid_model_file_error_reports_cause(model_directory, name, content, expected_message):
    (model_directory / name).write_text(content)
    with pytest.raises(InputError, match=expected_message):
        read_first_object(model_directory / name)


@pytest.mark.parametrize(
    ("module", "limit", "expected_message"),
    [
        (files, "MAX_TOTAL_BYTES", "MB"),
        (files, "MAX_TRIANGLES", "tri"),
        (textures, "MAX_TOTAL_TEXELS", "mega"),
    ],
)
def test_loader_enforces_size_limits(model_directory, monkeypatch, module, limit, expected_message):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=f"exceeds the limit of . {expected_message}"):
        read_first_object(write_obj(model_directory))


def test_loader_rejects_texture_that_needs_external_decoder(model_directory):
    PIL.Image.new("RGB", (2, 2)).save(model_directory / "page.png", "EPS")
    with pytest.raises(InputError, match="EPS"):
        read_first_object(write_obj(model_directory, "page.png"))


def test_image_file_loads_as_card(model_directory):
    save(model_directory / "sign.png", TEXTURE)
    loaded_object = read_first_object(model_directory / "sign.png")
    assert isinstance(loaded_object, Card)
    assert np.array_equal(loaded_object.image, TEXTURE)
