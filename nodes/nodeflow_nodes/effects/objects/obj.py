"""Reading of Wavefront OBJ files and their MTL materials, with trimesh."""

import io
import re
from typing import Any

import numpy as np

from nodeflow import check_cancelled
from nodeflow_nodes.effects.objects.files import (
    DirectoryResolver,
    validate_part_count,
    validate_triangle_count,
)
from nodeflow_nodes.effects.objects.model import (
    Material,
    Sampler,
    Surface,
    Wrap,
    compute_face_normals,
    normalize_vectors,
    validate_mesh,
)
from nodeflow_nodes.effects.objects.textures import TextureDecoder

_MIN_SMOOTH_COSINE = 0.85  # A vertex normal over 32 degrees from the face normal marks a hard edge.
_DEFAULT_INTENSITY = 0.8  # sRGB light grey, for a mesh without colours.


def read_obj(content: bytes, resolver: DirectoryResolver) -> list[Surface]:
    """Returns one surface per material of an OBJ file."""
    import trimesh

    validate_part_count(content.count(b"usemtl"))
    face_lines = re.finditer(rb"(?m)^f .*", content)
    validate_triangle_count(sum(len(line[0].split()) - 3 for line in face_lines))
    validate_triangle_count(content.count(b"\nv ") / 3)
    untyped_resolver: Any = resolver
    scene = trimesh.load_scene(io.BytesIO(content), "obj", untyped_resolver, process=False)
    meshes = [mesh for mesh in scene.geometry.values() if len(getattr(mesh, "faces", ()))]
    validate_triangle_count(sum(max(len(mesh.faces), len(mesh.vertices) / 3) for mesh in meshes))
    decoder = TextureDecoder()
    return [_convert_mesh(mesh, decoder) for mesh in meshes]


def _convert_mesh(mesh: Any, decoder: TextureDecoder) -> Surface:
    """Returns a trimesh mesh as a surface with unshared vertices."""
    check_cancelled()
    vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    validate_mesh(vertices, faces)
    vertex_normals = normalize_vectors(mesh.vertex_normals[faces])
    face_normals = compute_face_normals(vertices, faces)[:, None]
    # Shared vertex normals would smooth a hard edge, so the face normal is used there.
    cosines = np.abs((vertex_normals * face_normals).sum(2, keepdims=True))
    normals = np.where(cosines > _MIN_SMOOTH_COSINE, vertex_normals, face_normals).reshape(-1, 3)
    indices, visual = faces.reshape(-1), mesh.visual
    surface = Surface(vertices[indices], np.arange(len(indices)).reshape(-1, 3), normals)
    if not visual.defined:
        return surface._replace(colours=np.full(3, _DEFAULT_INTENSITY))
    if visual.kind != "texture":
        return surface._replace(colours=visual.vertex_colors[indices, :3] / 255)
    surface = surface._replace(opacity=_read_opacity(visual.material.kwargs))
    if visual.material.image is None or visual.uv is None:
        return surface._replace(colours=visual.material.diffuse[:3] / 255)
    texture = decoder.decode_image(visual.material.image)
    return surface._replace(
        uv=visual.uv[indices, :2] * (1, -1) + (0, 1),
        material=Material(texture, Sampler(Wrap.REPEAT, Wrap.REPEAT)),
    )


def _read_opacity(statements: dict[str, Any]) -> float:
    """Returns an MTL material's dissolve factor `d`, or else the complement of its `Tr`."""
    if "d" in statements:
        return float(np.ravel(statements["d"])[-1])
    return 1 - float(np.ravel(statements.get("tr", 0))[-1])
