"""Loading of glTF and OBJ files, which are treated as untrusted input."""

from pathlib import Path

from nodeflow import Cancelled, InputError, warn
from nodeflow_nodes.effects.objects.files import DirectoryResolver
from nodeflow_nodes.effects.objects.gltf_scene import read_gltf
from nodeflow_nodes.effects.objects.model import Model
from nodeflow_nodes.effects.objects.obj import read_obj

_SUPPORTED_SUFFIXES = ".glb", ".gltf", ".obj"
_UNSUPPORTED_SUFFIXES = ".3ds", ".blend", ".dae", ".fbx", ".ply", ".stl", ".usd", ".usdz"
MODEL_SUFFIXES = *_SUPPORTED_SUFFIXES, *_UNSUPPORTED_SUFFIXES


def load_model(path: Path) -> Model:
    """Loads a model file. Referenced files are read only from its directory and subdirectories."""
    if not path.is_file():
        raise InputError(f"Model file not found: {path}.")
    if path.suffix.lower() not in _SUPPORTED_SUFFIXES:
        raise InputError(
            f"{path} has an unsupported model format: expected .glb, .gltf or .obj, "
            f"got {path.suffix}. Export it as .glb, for example from Blender."
        )
    resolver = DirectoryResolver(path.parent)
    try:
        read_surfaces = read_obj if path.suffix.lower() == ".obj" else read_gltf
        if not (surfaces := read_surfaces(resolver.read_file(path), resolver)):
            raise InputError("the model contains no triangles.")
    except Cancelled:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # A corrupt file can raise any exception type.
        details = f"{type(error).__name__}: {error!s:.100}"
        cause = resolver.error_message or f"the file is corrupt ({details})."
        raise InputError(f"Cannot read {path}: {cause}") from None
    if resolver.error_message:
        warn(f"{path.name} is missing materials or textures: {resolver.error_message}")
    return Model.from_surfaces(surfaces)
