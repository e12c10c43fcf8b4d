"""Texturing and lighting of a model, with depth peeling for transparency."""

from typing import NamedTuple

import numpy as np

from nodeflow import Image, kernel
from nodeflow_nodes.effects.objects.model import Model, Wrap
from nodeflow_nodes.effects.objects.raster import rasterize_triangles
from nodeflow_nodes.image.colour import GAMMA
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor

_MAX_DEPTH_LAYERS = 16  # Transparent surfaces behind this many layers are not drawn.
_MIN_OPAQUE_ALPHA = 253  # Depth peeling stops at a pixel with at least this alpha (0 to 255).
_REPEAT, _MIRROR = int(Wrap.REPEAT), int(Wrap.MIRROR)
_WHITE_TEXTURE = np.full((1, 1, 4), 255, np.uint8)

_MAX_TABLE_INDEX = 1023
# Maps a gamma-encoded value to linear intensity.
_GAMMA_DECODE_TABLE = np.linspace(0, 1, _MAX_TABLE_INDEX + 1) ** GAMMA
# Maps the square root of a linear intensity to a gamma-encoded value from 0 to 255.
_GAMMA_ENCODE_TABLE = np.linspace(0, 1, _MAX_TABLE_INDEX + 1) ** (2 / GAMMA) * 255

# Linear intensities of the lighting terms.
_AMBIENT, _HEMISPHERE, _KEY_LIGHT, _SPECULAR, _FRESNEL = 0.3, 0.13, 0.9, 0.45, 0.1
_SPECULAR_EXPONENT = 60
# A normal is flipped if its view cosine is below this limit, as files differ in normal orientation.
_BACK_FACE_COSINE = -0.2


class Lighting(NamedTuple):
    """Unit vectors towards the camera, the light and the zenith in model axes, and an RGB tint."""

    view_direction: np.ndarray
    light_direction: np.ndarray
    up: np.ndarray
    tint: np.ndarray


def shade_model(model: Model, vertices: np.ndarray, size: Size, lighting: Lighting) -> Image:
    """Renders `model` as premultiplied RGBA, compositing depth layers from front to back.

    The lighting is a hemispherical ambient term, a Lambertian key light and a Blinn highlight.
    `vertices` are the model's projected vertices, in the format of `rasterize_triangles`.
    """
    view_direction, light_direction, up, tint = lighting
    bisector = light_direction + view_direction
    half_vector = bisector / (np.linalg.norm(bisector) + 1e-9)
    directions = np.array([view_direction, light_direction, half_vector, up])
    texels, samplers = _build_texture_atlas(model, 2 * max(size))
    # NumPy converts a cutoff of None to NaN.
    constants = np.array([(*m.emission, m.is_lit, m.alpha_cutoff) for m in model.materials], float)
    is_drawn = _find_drawn_faces(model, vertices)
    faces, material_indices = model.faces[is_drawn], model.material_indices[is_drawn]
    tables = material_indices, constants, samplers, texels
    image, peel_limit = np.zeros((*size[::-1], 4), np.uint8), np.full(size[::-1], np.inf)
    for _ in range(_MAX_DEPTH_LAYERS):
        raster = rasterize_triangles(vertices, faces, model.attributes, peel_limit)
        if not _shade_layer(*raster, *tables, directions, tint, image, peel_limit):
            break
    return image


def _find_drawn_faces(model: Model, vertices: np.ndarray) -> np.ndarray:
    """Returns whether each face is double-sided, or counter-clockwise in the image."""
    (x0, y0), (x1, y1), (x2, y2) = vertices[model.faces, :2].transpose(1, 2, 0)
    is_front_facing = (x1 - x0) * (y2 - y0) < (x2 - x0) * (y1 - y0)
    is_double_sided = np.array([material.is_double_sided for material in model.materials])
    return np.asarray(is_front_facing | is_double_sided[model.material_indices])


def _build_texture_atlas(model: Model, max_side: int) -> tuple[np.ndarray, np.ndarray]:
    """Downscales the model's distinct textures to `max_side` pixels and concatenates them.

    Returns the RGBA texels (n x 4), and the samplers (materials x 2 x 6) of the base colour and
    the emission. A sampler is the texture's offset, height and width, followed by a `Sampler`.
    """
    textures, offset = [_WHITE_TEXTURE], 1
    layout_by_id = {id(None): (0, 1, 1)}
    samplers = []
    for material in model.materials:
        for texture, sampler in (
            (material.texture, material.sampler),
            (material.emission_texture, material.emission_sampler),
        ):
            if texture is not None and id(texture) not in layout_by_id:
                textures.append(
                    downscale_image_by_factor(texture, max(texture.shape[:2]) / max_side)
                )
                height, width = textures[-1].shape[:2]
                layout_by_id[id(texture)] = offset, height, width
                offset += height * width
            samplers.append((*layout_by_id[id(texture)], *sampler))
    texels = np.concatenate([texture.reshape(-1, 4) for texture in textures])
    return texels, np.array(samplers, np.int64).reshape(-1, 2, 6)


@kernel
def _shade_layer(
    face_indices: np.ndarray,
    inverse_depth: np.ndarray,
    attributes: np.ndarray,
    material_indices: np.ndarray,
    constants: np.ndarray,
    samplers: np.ndarray,
    texels: np.ndarray,
    directions: np.ndarray,
    tint: np.ndarray,
    image: np.ndarray,
    peel_limit: np.ndarray,
) -> bool:
    """Composites one depth layer under `image` and updates `peel_limit`, both in place.

    A row of `constants` is a material's emission (3), whether it is lit, and its alpha cutoff.
    Returns True if any pixel of the layer is still transparent.
    """
    cosines, albedo, emission, has_transparency = np.empty(4), np.empty(4), np.zeros(4), False
    for y in range(face_indices.shape[0]):
        for x in range(face_indices.shape[1]):
            peel_limit[y, x] = 0
            if face_indices[y, x] < 0:
                continue
            material, values = material_indices[face_indices[y, x]], attributes[y, x]
            is_lit, alpha_cutoff = constants[material, 3] > 0, constants[material, 4]
            _sample_texture(texels, samplers[material, 0], values[7], values[8], albedo)
            if constants[material, 0] + constants[material, 1] + constants[material, 2] > 0:
                _sample_texture(texels, samplers[material, 1], values[9], values[10], emission)
            nx, ny, nz = values[0], values[1], values[2]
            for n in range(4):
                albedo[n] *= min(max(values[3 + n], 0), 1)
                cosines[n] = directions[n, 0] * nx + directions[n, 1] * ny + directions[n, 2] * nz
            if not np.isnan(alpha_cutoff):
                albedo[3] = albedo[3] >= alpha_cutoff
            normal_scale = 1 / (np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-9)
            normal_scale *= -1 if cosines[0] * normal_scale < _BACK_FACE_COSINE else 1
            view_cosine, light_cosine = cosines[0] * normal_scale, cosines[1] * normal_scale
            half_cosine = cosines[2] * normal_scale
            ambient = _AMBIENT + _HEMISPHERE * cosines[3] * normal_scale
            diffuse = ambient + _KEY_LIGHT * max(light_cosine, 0)
            specular = (
                _SPECULAR * max(half_cosine, 0.5) ** _SPECULAR_EXPONENT
                + _FRESNEL * (1 - abs(view_cosine)) ** 4
            )
            weight = albedo[3] * (255 - image[y, x, 3]) * (1 / 255)
            for n in range(3):
                linear_albedo = _GAMMA_DECODE_TABLE[_get_table_index(albedo[n])]
                reflected = (linear_albedo * diffuse + specular) * tint[n]
                emitted = (
                    constants[material, n] * _GAMMA_DECODE_TABLE[_get_table_index(emission[n])]
                )
                radiance = reflected + emitted if is_lit else linear_albedo
                encoded = _GAMMA_ENCODE_TABLE[_get_table_index(np.sqrt(radiance))]
                image[y, x, n] = min(image[y, x, n] + weight * encoded + 0.5, 255)
            image[y, x, 3] += np.uint8(weight * 255 + 0.5)
            if image[y, x, 3] < _MIN_OPAQUE_ALPHA:
                peel_limit[y, x], has_transparency = inverse_depth[y, x] * (1 - 1e-6), True
    return has_transparency


@kernel
def _sample_texture(
    texels: np.ndarray, sampler: np.ndarray, u: float, v: float, colour: np.ndarray
) -> None:
    """Writes the RGBA value at (u, v), from 0 to 1, to `colour`."""
    offset, height, width = sampler[0], sampler[1], sampler[2]
    left, right, fx = _find_texel_pair(u, width, sampler[3], sampler[5])
    top, bottom, fy = _find_texel_pair(v, height, sampler[4], sampler[5])
    top_row, bottom_row = offset + top * width, offset + bottom * width
    for n in range(4):
        upper = texels[top_row + left, n] * (1 - fx) + texels[top_row + right, n] * fx
        lower = texels[bottom_row + left, n] * (1 - fx) + texels[bottom_row + right, n] * fx
        colour[n] = (upper + (lower - upper) * fy) * (1 / 255)


@kernel
def _find_texel_pair(
    coordinate: float, texel_count: int, wrap: int, is_nearest: int
) -> tuple[int, int, float]:
    """Returns the two texel indices around `coordinate`, and the second one's weight."""
    position = coordinate * texel_count - 0.5
    index = np.floor(position)
    weight = np.floor(position - index + 0.5) if is_nearest else position - index
    first, second = int(index), int(index) + 1
    return _wrap_index(first, texel_count, wrap), _wrap_index(second, texel_count, wrap), weight


@kernel
def _wrap_index(index: int, texel_count: int, wrap: int) -> int:
    if 0 <= index < texel_count:
        return index
    if wrap == _REPEAT:
        return index % texel_count
    if wrap == _MIRROR:
        return min(index % (2 * texel_count), (-1 - index) % (2 * texel_count))
    return min(max(index, 0), texel_count - 1)


@kernel
def _get_table_index(value: float) -> int:
    return min(max(int(value * _MAX_TABLE_INDEX + 0.5), 0), _MAX_TABLE_INDEX)
