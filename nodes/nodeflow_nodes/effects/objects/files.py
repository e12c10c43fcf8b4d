"""Access to a model's files and the limits on its size. Models are untrusted input."""

import re
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from nodeflow import InputError

MAX_TOTAL_BYTES = 128 * 2**20
MAX_TRIANGLES = 1_000_000
_MAX_PARTS = 5_000


class DirectoryResolver:
    """A trimesh resolver that is restricted to one directory tree and to `MAX_TOTAL_BYTES`.

    Attributes:
        error_message: The last failure. It is recorded because trimesh can suppress the exception.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._remaining_bytes = root.resolve(), MAX_TOTAL_BYTES
        self.error_message = ""

    def read_file(self, path: Path) -> bytes:
        self._remaining_bytes -= path.stat().st_size
        if self._remaining_bytes < 0:
            limit = MAX_TOTAL_BYTES // 2**20
            self.error_message = f"the total file size exceeds the limit of {limit} MB."
            raise InputError(self.error_message)
        if path.suffix.lower() not in (".mtl", ".obj"):
            return path.read_bytes()
        # trimesh ignores a line that is indented or has a tab after its keyword.
        text = path.read_text("utf-8-sig", "replace").replace("\t", " ")
        return re.sub(r"(?m)^ +", "", text).encode()

    def get(self, name: str) -> bytes:
        """Returns the content of the referenced file `name`. trimesh calls this method."""
        # Exporters write URL escapes, backslashes and absolute paths from other machines.
        reference = PureWindowsPath(name.strip())
        # In an MTL file, options such as `-s 1 1 1` precede the file name.
        file_name = name.split()[-1] if name.startswith("-") else reference.name
        for candidate in reference.as_posix(), unquote(reference.as_posix()), file_name:
            path = (self._root / candidate).resolve()
            if path.is_relative_to(self._root) and path.is_file():
                return self.read_file(path)
        self.error_message = (
            f"the referenced file {name!r:.100} is not in the model's directory or a subdirectory."
        )
        raise FileNotFoundError(name)

    __getitem__ = get


def validate_part_count(part_count: int) -> None:
    if part_count > _MAX_PARTS:
        raise InputError(
            f"the model has {part_count:,} parts, which exceeds the limit of {_MAX_PARTS:,}. "
            "Merge its meshes."
        )


def validate_triangle_count(triangle_count: float) -> None:
    if triangle_count > MAX_TRIANGLES:
        raise InputError(
            f"the model exceeds the limit of {MAX_TRIANGLES:,} triangles. Decimate its meshes."
        )
