"""The types of insertable objects: triangle meshes and cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from nodeflow import Image, InputError

_FROM_GLTF_AXES = np.array([1, -1, -1])
_MAX_COORDINATE = 1e30  # Rejects NaN, infinity and values that would overflow when multiplied.


class Wrap(IntEnum):
    """The wrap mode of a texture, for coordinates outside the range 0 to 1."""

    CLAMP, REPEAT, MIRROR = 0, 1, 2


class Sampler(NamedTuple):
    """A texture's wrap modes along u and v, and whether it is magnified without interpolation."""

    wrap_u: Wrap = Wrap.CLAMP
    wrap_v: Wrap = Wrap.CLAMP
    is_nearest: bool = False


class Material(NamedTuple):
    """The properties that all triangles of a surface share.

    Attributes:
        texture: The RGBA base colour image, or None for white.
        sampler: The sampler of `texture`.
        alpha_cutoff: If set, a fragment is opaque from this alpha upwards, and else invisible.
        emission: The linear intensity of the emitted red, green and blue light.
        emission_texture: An RGBA image that multiplies `emission`, or None for white.
        emission_sampler: The sampler of `emission_texture`.
        is_double_sided: Whether a triangle is also drawn where its vertices appear clockwise.
        is_lit: If False, the base colour is drawn without shading.
    """

    texture: Image | None = None
    sampler: Sampler = Sampler()
    alpha_cutoff: float | None = None
    emission: tuple[float, ...] = (0, 0, 0)
    emission_texture: Image | None = None
    emission_sampler: Sampler = Sampler()
    is_double_sided: bool = True
    is_lit: bool = True


class Surface(NamedTuple):
    """Triangles with one material, in glTF's axes: y is up, and the front faces +z.

    Attributes:
        vertices: n x 3 positions.
        faces: m x 3 vertex indices.
        normals: n x 3 vertex normals.
        colours: sRGB from 0 to 1, per vertex (n x 3) or constant (3). They multiply the texture.
        uv: Texture coordinates from the top left, per vertex (n x 2) or constant (2).
        opacity: From 0 to 1, per vertex (n) or constant. It multiplies the texture's alpha.
        emission_uv: The coordinates in the emission texture, in the format of `uv`.
        material: The textures and the drawing mode.
    """

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    colours: np.ndarray = np.ones(3)
    uv: np.ndarray = np.zeros(2)
    opacity: np.ndarray | float = 1
    emission_uv: np.ndarray = np.zeros(2)
    material: Material = Material()


@dataclass(frozen=True, eq=False)
class Model:
    """A triangle mesh in world axes, with its base centred on the origin and a longest side of 1.

    Attributes:
        vertices: n x 3 positions. y is down, so the model lies in y <= 0.
        attributes: float32, n x 11: every vertex's normal, colour, opacity, uv and emission uv.
        faces: m x 3 vertex indices.
        material_indices: The index into `materials` of every face.
        materials: One material per surface.
    """

    vertices: np.ndarray
    attributes: np.ndarray
    faces: np.ndarray
    material_indices: np.ndarray
    materials: tuple[Material, ...]

    @classmethod
    def from_surfaces(cls, surfaces: Sequence[Surface]) -> Self:
        """Merges `surfaces`, removes unused vertices, and normalizes the position and scale."""
        offsets = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
        vertices = np.vstack([surface.vertices for surface in surfaces]) * _FROM_GLTF_AXES
        attributes = np.empty((len(vertices), 11), np.float32)
        for surface, rows in zip(surfaces, np.split(attributes, offsets[1:-1]), strict=True):
            rows[:, :3], rows[:, 3:6] = surface.normals * _FROM_GLTF_AXES, surface.colours
            rows[:, 6], rows[:, 7:9], rows[:, 9:] = surface.opacity, surface.uv, surface.emission_uv
        faces = np.vstack(
            [surface.faces + offset for surface, offset in zip(surfaces, offsets, strict=False)]
        )
        used_indices, faces = np.unique(faces, return_inverse=True)
        lower, upper = vertices[used_indices].min(0), vertices[used_indices].max(0)
        base = np.array([(lower[0] + upper[0]) / 2, upper[1], (lower[2] + upper[2]) / 2])
        face_counts = [len(surface.faces) for surface in surfaces]
        return cls(
            (vertices[used_indices] - base) / ((upper - lower).max() or 1),
            np.nan_to_num(attributes[used_indices], posinf=0, neginf=0),
            faces.reshape(-1, 3),
            np.repeat(np.arange(len(surfaces)), face_counts),
            tuple(surface.material for surface in surfaces),
        )


@dataclass(frozen=True, eq=False)
class Card:
    """A vertical plane, textured with an image and masked by the image's alpha."""

    image: Image


def validate_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    is_finite = (np.abs(vertices) < _MAX_COORDINATE).all()
    if not is_finite or faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(
            "the file is corrupt: expected finite vertex coordinates below "
            f"{_MAX_COORDINATE:g} in magnitude, and vertex indices from 0 to {len(vertices) - 1}."
        )


def compute_face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Returns the unit normals (m x 3) on the side where the vertices appear counter-clockwise."""
    a, b, c = vertices[faces].transpose(1, 0, 2)
    return normalize_vectors(np.cross(b - a, c - a))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300))
