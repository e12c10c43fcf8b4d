"""Conversion of glTF materials and vertex colours to the properties of a surface."""

from collections.abc import Mapping

import numpy as np

from nodeflow import Image, InputError
from nodeflow_nodes.effects.objects.gltf_document import GltfDocument, JsonObject, get_extension
from nodeflow_nodes.effects.objects.model import Material, Sampler, Surface, Wrap
from nodeflow_nodes.effects.objects.textures import TextureDecoder
from nodeflow_nodes.image.colour import GAMMA

_NEAREST, _REPEAT = 9728, 10497  # The OpenGL constants `GL_NEAREST` and `GL_REPEAT`.
_WRAP_MODES = {33071: Wrap.CLAMP, 33648: Wrap.MIRROR, _REPEAT: Wrap.REPEAT}
_GLASS_TRANSMITTANCE = 0.96  # An index of refraction of 1.5 reflects 4% at normal incidence.


class MaterialReader:
    """Reads the materials of one glTF document."""

    def __init__(self, document: GltfDocument) -> None:
        self._document, self._decoder = document, TextureDecoder()

    def apply_material(
        self, surface: Surface, index: int | None, attributes: Mapping[str, np.ndarray]
    ) -> Surface:
        """Returns `surface` with material `index`, or with the default material for None.

        `attributes` are the primitive's vertex attributes by their glTF names.
        """
        material = {} if index is None else self._document.get_item("materials", index)
        factor, texture_info = _get_base_colour(material)
        rgba = np.tile(np.array(factor, float), (len(surface.vertices), 1))
        if "COLOR_0" in attributes:
            rgba[:, : attributes["COLOR_0"].shape[1]] *= attributes["COLOR_0"]
        rgba = rgba.clip(0, 1)
        alpha_mode = material.get("alphaMode", "OPAQUE")
        is_opaque = alpha_mode == "OPAQUE"
        # Without refraction, transmission is transparency in proportion to the base colour.
        transmittance = _get_transmission(material) * rgba[:, :3].mean(1)
        strength = get_extension(material, "KHR_materials_emissive_strength")
        emission = np.multiply(
            material.get("emissiveFactor", (0, 0, 0)), strength.get("emissiveStrength", 1)
        )
        emission_info = material.get("emissiveTexture")
        return surface._replace(
            colours=rgba[:, :3] ** (1 / GAMMA),
            opacity=(1 if is_opaque else rgba[:, 3]) * (1 - transmittance),
            uv=_compute_uv(texture_info, attributes),
            emission_uv=_compute_uv(emission_info, attributes),
            material=Material(
                *self._read_texture(texture_info, is_opaque),
                float(material.get("alphaCutoff", 0.5)) if alpha_mode == "MASK" else None,
                tuple(emission.clip(0).reshape(3).tolist()),
                *self._read_texture(emission_info, True),
                is_double_sided=bool(material.get("doubleSided")),
                is_lit="KHR_materials_unlit" not in material.get("extensions", ()),
            ),
        )

    def _read_texture(
        self, info: JsonObject | None, is_opaque: bool
    ) -> tuple[Image | None, Sampler]:
        if info is None:
            return None, Sampler()
        texture = self._document.get_item("textures", info["index"])
        source = get_extension(texture, "EXT_texture_webp").get("source", texture.get("source"))
        if source is None:
            names = ", ".join(texture.get("extensions", ())) or "none"
            raise InputError(
                f"textures[{info['index']}] has no PNG, JPEG or WebP image (extensions: {names})."
            )
        if (image := self._document.open_image(source)) is None:
            return None, Sampler()
        has_sampler = "sampler" in texture
        sampler = self._document.get_item("samplers", texture["sampler"]) if has_sampler else {}
        wrap_u, wrap_v = (_WRAP_MODES[sampler.get(key, _REPEAT)] for key in ("wrapS", "wrapT"))
        is_nearest = sampler.get("magFilter") == _NEAREST
        pixels = self._decoder.decode_image(image, is_opaque=is_opaque)
        return pixels, Sampler(wrap_u, wrap_v, is_nearest)


def _get_base_colour(material: JsonObject) -> tuple[list[float], JsonObject | None]:
    """Returns the linear RGBA factor and the texture reference, in either PBR workflow."""
    if diffuse := get_extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return diffuse.get("diffuseFactor", [1] * 4), diffuse.get("diffuseTexture")
    properties = material.get("pbrMetallicRoughness", {})
    return properties.get("baseColorFactor", [1] * 4), properties.get("baseColorTexture")


def _get_transmission(material: JsonObject) -> float:
    factor = get_extension(material, "KHR_materials_transmission").get("transmissionFactor", 0)
    properties = material.get("pbrMetallicRoughness", {})
    # Metal transmits no light. With a texture, the factor is only the maximum metalness.
    is_uniform = "metallicRoughnessTexture" not in properties
    metalness = properties.get("metallicFactor", 1) if is_uniform else 0
    return float(_GLASS_TRANSMITTANCE * factor * (1 - metalness))


def _compute_uv(info: JsonObject | None, attributes: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns the set of texture coordinates that `info` selects, after its transform."""
    if info is None:
        return np.zeros(2)
    transform = get_extension(info, "KHR_texture_transform")
    uv = attributes.get(f"TEXCOORD_{transform.get('texCoord', info.get('texCoord', 0))}")
    if uv is None:
        return np.zeros(2)
    cosine, sine = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
    rotated = (uv * transform.get("scale", 1)) @ np.array([[cosine, -sine], [sine, cosine]])
    return np.asarray(rotated + transform.get("offset", 0))
