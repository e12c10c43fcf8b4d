"""The glTF 2.0 container: its JSON, buffers, accessors and images.

trimesh is not used for glTF, because it discards skins, morph targets, samplers, texture
transforms and every set of texture coordinates but the first.
"""

import base64
import io
import json
import struct
from typing import Any

import numpy as np

from nodeflow import InputError
from nodeflow_nodes.effects.objects.files import DirectoryResolver, validate_triangle_count

type JsonObject = dict[str, Any]

_SUPPORTED_EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_lights_punctual",  # Ignored, because the settings of `insert` define the light.
    "KHR_materials_emissive_strength",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
}
_GLB_JSON_LENGTH_OFFSET, _GLB_JSON_OFFSET = 12, 20  # Bytes from the start of a .glb file.
_GLB_CHUNK_HEADER_BYTES = 8
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_MAX_ELEMENTS_PER_TRIANGLE = 32  # Accessor elements: indices, attributes and morph targets.


class GltfDocument:
    """A parsed `.gltf` or `.glb` file. Its buffers and images are read on first use.

    Attributes:
        root: The top-level JSON object.
    """

    def __init__(self, content: bytes, resolver: DirectoryResolver) -> None:
        self._resolver, self._element_count = resolver, 0
        self._buffers: dict[int, bytes] = {}
        self._images: dict[int, Any] = {}
        self._binary_chunk = b""
        if content.startswith(b"glTF"):
            (json_length,) = struct.unpack_from("<I", content, _GLB_JSON_LENGTH_OFFSET)
            json_end = _GLB_JSON_OFFSET + json_length
            self._binary_chunk = content[json_end + _GLB_CHUNK_HEADER_BYTES :]
            content = content[_GLB_JSON_OFFSET:json_end]
        self.root: JsonObject = json.loads(content.decode("utf-8-sig", "replace"))
        if not (version := str(self.root["asset"]["version"])).startswith("2."):
            raise InputError(f"the glTF version is not supported: expected 2.0, got {version:.20}.")
        if unsupported := set(self.root.get("extensionsRequired", ())) - _SUPPORTED_EXTENSIONS:
            raise InputError(
                f"it requires extensions that are not supported: {', '.join(sorted(unsupported))}. "
                "Export the model without them, and without compression."
            )

    def get_item(self, collection: str, index: int) -> JsonObject:
        """Returns an element of a top-level array, such as `meshes`."""
        if not 0 <= index < len(items := self.root.get(collection, ())):
            raise InputError(f"the file is corrupt: {collection}[{index}] does not exist.")
        item: JsonObject = items[index]
        return item

    def read_accessor(self, index: int) -> np.ndarray:
        """Returns an accessor's elements as float64, count x components."""
        accessor = self.get_item("accessors", index)
        self._element_count += abs(accessor["count"])
        validate_triangle_count(self._element_count / _MAX_ELEMENTS_PER_TRIANGLE)
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        shape = accessor["count"], _COMPONENT_COUNTS[accessor["type"]]
        values = np.zeros(shape)
        if "bufferView" in accessor:
            values[:] = self._read_array(accessor, shape, dtype)
        if sparse := accessor.get("sparse"):
            index_dtype = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._read_array(sparse["indices"], (sparse["count"], 1), index_dtype)[:, 0]
            values[rows] = self._read_array(sparse["values"], (len(rows), shape[1]), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1))
        return values

    def open_image(self, index: int) -> Any:
        """Returns an undecoded Pillow image, or None if the resolver cannot find its file."""
        import PIL.Image

        if index not in self._images:
            image = self.get_item("images", index)
            try:
                content = (
                    self._read_uri(image["uri"])
                    if "uri" in image
                    else self._read_buffer_view(image["bufferView"])
                )
                self._images[index] = PIL.Image.open(io.BytesIO(content))
            except FileNotFoundError:
                self._images[index] = None
        return self._images[index]

    def _read_array(self, source: JsonObject, shape: tuple[int, int], dtype: Any) -> np.ndarray:
        view = self.get_item("bufferViews", source["bufferView"])
        strides = view.get("byteStride") or shape[1] * dtype.itemsize, dtype.itemsize
        content = self._read_buffer_view(source["bufferView"])
        return np.ndarray(shape, dtype, content, source.get("byteOffset", 0), strides)

    def _read_buffer_view(self, index: int) -> memoryview:
        view = self.get_item("bufferViews", index)
        if (buffer_index := view["buffer"]) not in self._buffers:
            uri = self.get_item("buffers", buffer_index).get("uri")
            self._buffers[buffer_index] = self._read_uri(uri) if uri else self._binary_chunk
        start = view.get("byteOffset", 0)
        return memoryview(self._buffers[buffer_index])[start : start + view["byteLength"]]

    def _read_uri(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return self._resolver.get(uri)


def get_extension(item: JsonObject, name: str) -> JsonObject:
    """Returns the properties of an object's extension, which are empty if it does not use it."""
    properties: JsonObject = item.get("extensions", {}).get(name, {})
    return properties
