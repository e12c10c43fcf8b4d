"""Export of a panorama as an image with GPano tags, which locate it on the sphere."""

import math
from pathlib import Path

from nodeflow import NUMBER, Image, Panorama, is_path, staged
from nodeflow_nodes.media.write import translate_write_errors
from nodeflow_nodes.media.writing.formats import WriteOptions
from nodeflow_nodes.media.writing.images import save_image

_XMP_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")


def can_store_xmp(location: str) -> bool:
    """Returns whether `location` is a single image in a format that supports XMP."""
    path = Path(location)
    is_single_file = is_path(location) and not NUMBER.search(path.name)
    return is_single_file and path.suffix.lower() in _XMP_SUFFIXES


def save_photo_sphere(image: Image, panorama: Panorama, path: Path) -> None:
    """Saves `image`, a layer of `panorama` at its full resolution."""
    with translate_write_errors(str(path)), staged(path) as temporary_path:
        save_image(image, temporary_path, path.name, WriteOptions(), _format_gpano_xmp(panorama))


def _format_gpano_xmp(panorama: Panorama) -> bytes:
    width, height = panorama.size
    # The mosaic's margin can extend a few pixels past the sphere, which viewers reject.
    full_width = max(width, round(math.tau * panorama.scale))
    full_height = max(height, round(math.pi * panorama.scale))
    top = round((panorama.corner[1] + math.pi / 2) * panorama.scale)
    tags = {
        "ProjectionType": "equirectangular",
        "UsePanoramaViewer": "True",
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
        "FullPanoWidthPixels": full_width,
        "FullPanoHeightPixels": full_height,
        "CroppedAreaLeftPixels": (full_width - width) // 2,  # The compass heading is unknown.
        "CroppedAreaTopPixels": min(max(top, 0), full_height - height),
    }
    attributes = " ".join(f'GPano:{name}="{value}"' for name, value in tags.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
        f"{attributes}/></rdf:RDF></x:xmpmeta>"
    ).encode()
