"""Flattening of a glTF scene to surfaces: node transforms, instances, skins and morph targets."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nodeflow import InputError, check_cancelled, warn
from nodeflow_nodes.effects.objects.files import (
    DirectoryResolver,
    validate_part_count,
    validate_triangle_count,
)
from nodeflow_nodes.effects.objects.gltf_document import GltfDocument, JsonObject, get_extension
from nodeflow_nodes.effects.objects.gltf_materials import MaterialReader
from nodeflow_nodes.effects.objects.model import (
    Surface,
    compute_face_normals,
    normalize_vectors,
    validate_mesh,
)

_MAX_NODE_DEPTH = 200
_TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = 4, 5, 6  # glTF modes. 0 to 3 are points and lines.
_IDENTITY_TRANSFORM = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read_gltf(content: bytes, resolver: DirectoryResolver) -> list[Surface]:
    """Returns the triangles of a glTF file's default scene, without animation."""
    return list(_SceneReader(GltfDocument(content, resolver)).read_surfaces())


class _SceneReader:
    def __init__(self, document: GltfDocument) -> None:
        self._document, self._materials = document, MaterialReader(document)
        self._triangle_count = 0.0
        self._world_matrices: dict[int, np.ndarray] = {}

    def read_surfaces(self) -> Iterator[Surface]:
        document = self._document
        validate_part_count(max(len(document.root.get(key, ())) for key in ("nodes", "images")))
        parts = [
            (index, primitive)
            for index in self._traverse_nodes()
            if "mesh" in (node := document.get_item("nodes", index))
            for primitive in document.get_item("meshes", node["mesh"])["primitives"]
            if "POSITION" in primitive["attributes"]
        ]
        validate_part_count(len(parts))
        if any(primitive.get("mode", _TRIANGLES) < _TRIANGLES for _, primitive in parts):
            warn("The glTF model has point or line primitives. Only its triangles are rendered.")
        for index, primitive in parts:
            check_cancelled()
            is_triangles = primitive.get("mode", _TRIANGLES) >= _TRIANGLES
            if is_triangles and (surface := self._read_primitive(index, primitive)):
                yield surface

    def _traverse_nodes(self) -> list[int]:
        """Computes the world matrices of all nodes, and returns the scene's visible nodes."""
        document = self._document
        nodes = document.root.get("nodes", [])
        parent_counts = Counter(child for node in nodes for child in node.get("children", ()))
        root_indices = scene_indices = [n for n in range(len(nodes)) if n not in parent_counts]
        if document.root.get("scenes"):
            scene = document.get_item("scenes", document.root.get("scene", 0))
            scene_indices = scene.get("nodes", [])
        if max((parent_counts + Counter(scene_indices)).values(), default=0) > 1:
            raise InputError(
                "the file is corrupt: its node hierarchy is not a tree, because a node occurs more "
                "than once in the 'children' lists and the scene's 'nodes'."
            )
        level = [(index, np.eye(4), index in scene_indices) for index in root_indices]
        visible_indices = []
        for _ in range(_MAX_NODE_DEPTH):
            parents, level = level, []
            for index, parent_matrix, is_parent_visible in parents:
                node = document.get_item("nodes", index)
                matrix = self._world_matrices[index] = parent_matrix @ _get_local_matrix(node)
                visibility = get_extension(node, "KHR_node_visibility")
                if is_visible := is_parent_visible and visibility.get("visible", True):
                    visible_indices.append(index)
                level += [(child, matrix, is_visible) for child in node.get("children", ())]
        if level:
            raise InputError(
                f"nodes are nested more than {_MAX_NODE_DEPTH} levels deep. Flatten the hierarchy."
            )
        return visible_indices

    def _read_primitive(self, node_index: int, primitive: JsonObject) -> Surface | None:
        """Returns all instances of a primitive in world coordinates, with unshared vertices."""
        node = self._document.get_item("nodes", node_index)
        attributes = self._read_morphed_attributes(node, primitive)
        positions = attributes["POSITION"]
        indices = np.arange(len(positions))
        if "indices" in primitive:
            indices = self._document.read_accessor(primitive["indices"])[:, 0].astype(int)
        if not len(faces := _assemble_triangles(indices, primitive.get("mode", _TRIANGLES))):
            return None
        validate_mesh(positions, faces)
        # The matrices are instances x vertices x 4 x 4, with one of the first two axes broadcast.
        if "skin" in node and "JOINTS_0" in attributes:
            self._count_triangles(max(len(faces), len(positions) / 3))
            matrices = self._blend_joint_matrices(node["skin"], attributes)[None]
        else:
            instances = self._read_instances(node, max(len(faces), len(positions) / 3))
            matrices = (self._world_matrices[node_index] @ instances)[:, None]
        linear = matrices[..., :3, :3]
        vertices = (np.matvec(linear, positions) + matrices[..., :3, 3]).reshape(-1, 3)
        # The rows of the cofactor matrix transform normals, even if a scale is 0.
        cofactors = np.cross(np.roll(linear, -1, -2), np.roll(linear, -2, -2))
        signs = np.where(np.vecdot(linear[..., 0, :], cofactors[..., 0, :]) < 0, -1, 1)
        is_mirrored = np.broadcast_to(signs, (len(matrices), len(positions)))[:, faces[:, :1]] < 0
        faces = np.where(is_mirrored, faces[:, ::-1], faces)
        offsets = len(positions) * np.arange(len(matrices))[:, None, None]
        world_faces = (faces + offsets).reshape(-1, 3)
        validate_mesh(vertices, world_faces)
        corners = world_faces.reshape(-1)
        if "NORMAL" in attributes:
            normals = np.matvec(cofactors, attributes["NORMAL"]) * signs[..., None]
            normals = normalize_vectors(normals.reshape(-1, 3))[corners]
        else:
            normals = compute_face_normals(vertices, world_faces).repeat(3, 0)
        corner_attributes = {
            name: values[faces.reshape(-1)]
            for name, values in attributes.items()
            if name.startswith(("COLOR_0", "TEXCOORD"))
        }
        surface = Surface(vertices[corners], np.arange(len(corners)).reshape(-1, 3), normals)
        return self._materials.apply_material(surface, primitive.get("material"), corner_attributes)

    def _read_morphed_attributes(
        self, node: JsonObject, primitive: JsonObject
    ) -> dict[str, np.ndarray]:
        read_accessor = self._document.read_accessor
        attributes = {name: read_accessor(index) for name, index in primitive["attributes"].items()}
        mesh = self._document.get_item("meshes", node["mesh"])
        weights = node.get("weights") or mesh.get("weights", ())
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            for name in (target.keys() & attributes.keys()) - {"TANGENT"} if weight else ():
                displacements = read_accessor(target[name])
                attributes[name][:, : displacements.shape[1]] += weight * displacements
        return attributes

    def _blend_joint_matrices(
        self, skin_index: int, attributes: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Returns the world matrix of every vertex. The skinned node's matrix does not apply."""
        skin = self._document.get_item("skins", skin_index)
        joint_matrices = np.array([self._world_matrices[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            columns = self._document.read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
            joint_matrices = joint_matrices @ columns[: len(joint_matrices)].mT
        matrices = np.zeros((len(attributes["POSITION"]), 4, 4))
        for name in (name for name in attributes if name.startswith("JOINTS_")):
            weight_sets = attributes[name.replace("JOINTS", "WEIGHTS")].T
            for joints, weights in zip(attributes[name].T.astype(int), weight_sets, strict=True):
                matrices += weights[:, None, None] * joint_matrices[joints * (weights != 0)]
        weight_sums = matrices[:, 3:, 3:]
        return np.asarray(np.where(weight_sums > 0, matrices / weight_sums.clip(1e-9), np.eye(4)))

    def _read_instances(self, node: JsonObject, triangles_per_instance: float) -> np.ndarray:
        """Returns the matrices (n x 4 x 4) of the instances, relative to their node."""
        accessors = get_extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        translation, rotation, scale = (
            self._document.read_accessor(accessors[name.upper()])
            if name.upper() in accessors
            else np.array([default], float)
            for name, default in _IDENTITY_TRANSFORM.items()
        )
        instance_count = max(len(translation), len(rotation), len(scale))
        self._count_triangles(instance_count * triangles_per_instance)
        return _compose_matrices(translation, rotation, scale)

    def _count_triangles(self, count: float) -> None:
        self._triangle_count += count
        validate_triangle_count(self._triangle_count)


def _get_local_matrix(node: JsonObject) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    parts = (np.array([node.get(key, value)], float) for key, value in _IDENTITY_TRANSFORM.items())
    return np.asarray(_compose_matrices(*parts)[0])


def _compose_matrices(
    translations: np.ndarray, quaternions: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Returns `T R S` (n x 4 x 4). Each argument has n rows, or one row that is broadcast."""
    quaternions = normalize_vectors(quaternions)[:, None]
    axes, cosines = quaternions[..., :3], quaternions[..., 3:]
    cross = 2 * np.cross(axes, np.eye(3))
    columns = (np.eye(3) + cosines * cross + np.cross(axes, cross)) * scales[..., None]
    matrices = np.tile(np.eye(4), (max(len(translations), len(columns)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = columns.mT, translations
    return matrices


def _assemble_triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    """Returns the faces (m x 3) of a list, a strip or a fan of triangles."""
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    n = np.arange(len(indices) - 2)
    corners = {
        _TRIANGLE_STRIP: (n, n + 1 + n % 2, n + 2 - n % 2),
        _TRIANGLE_FAN: (n + 1, n + 2, 0 * n),
    }
    return np.asarray(indices[np.column_stack(corners[mode])])
