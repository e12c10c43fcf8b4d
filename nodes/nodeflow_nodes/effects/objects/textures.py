"""Decoding of a model's textures, within a limit on their total size."""

from typing import Any

import numpy as np

from nodeflow import Image, InputError
from nodeflow_nodes.imaging.resize import downscale_image_by_factor

MAX_TOTAL_TEXELS = 2**27
_MAX_TEXTURE_SIDE = 2048  # A texture with a longer side, in pixels, is downscaled.
# Pillow supports more formats, but decodes some of them by running external programs.
_ALLOWED_FORMATS = {"BMP", "GIF", "JPEG", "MPO", "PNG", "TGA", "TIFF", "WEBP", None}


class TextureDecoder:
    """Decodes each texture of a model once, up to `MAX_TOTAL_TEXELS` in all."""

    def __init__(self) -> None:
        self._textures: dict[tuple[int, bool], Image] = {}
        self._remaining_texels = MAX_TOTAL_TEXELS

    def decode_image(self, image: Any, *, is_opaque: bool = False) -> Image:
        """Converts a Pillow image, which must outlive this decoder, to RGBA."""
        if (key := (id(image), is_opaque)) not in self._textures:
            if image.format not in _ALLOWED_FORMATS:
                raise InputError(
                    f"the texture format {image.format} is not supported. Use PNG or JPEG."
                )
            self._remaining_texels -= image.width * image.height
            if self._remaining_texels < 0:
                limit = MAX_TOTAL_TEXELS // 2**20
                raise InputError(
                    f"the total texture size exceeds the limit of {limit} megapixels at a texture "
                    f"of {image.width}x{image.height} pixels. Downscale the textures."
                )
            if image.mode == "I;16":  # Pillow's conversion to 8 bits clips instead of scaling.
                image = image.point(lambda value: value / 257)
            texture = np.array(image.convert("RGBA"))
            if is_opaque:
                texture[..., 3] = 255
            self._textures[key] = downscale_image_by_factor(
                texture, max(image.size) / _MAX_TEXTURE_SIDE
            )
        return self._textures[key]
