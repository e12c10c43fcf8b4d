"""The render dialog's presets: a file format, and the `write` settings that produce it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nodeflow.sdk.locations import NUMBER, is_path


class RenderPreset(NamedTuple):
    """An output format.

    Attributes:
        suffix: The text that follows the output's name: an extension, or a pattern in a directory.
        settings: The values that override those of the `write` node.
    """

    label: str
    suffix: str
    settings: Mapping[str, str]

    def convert_destination(self, destination: str, fallback: Path) -> str:
        """Returns `destination` in this format. `fallback` replaces a non-file destination."""
        path = Path(destination)
        if not is_path(destination) or not path.name:
            name = fallback
        elif stem := NUMBER.sub("", path.stem).rstrip("._- "):
            name = path.with_name(stem if NUMBER.search(path.stem) else path.stem)
        else:  # The file name is only a frame number, so the directory names the output.
            name = path.parent if path.parent.name else fallback
        return str(Path(f"{name}{self.suffix}"))

    def matches_destination(self, destination: str) -> bool:
        return destination.strip().lower().endswith(Path(f"name{self.suffix}").suffix)


PRESETS = (
    RenderPreset("Web: H.264", ".mp4", {"codec": "h264", "quality": "70", "alpha": "drop"}),
    RenderPreset(
        "Editing: ProRes 422 HQ", ".mov", {"codec": "prores", "quality": "80", "alpha": "drop"}
    ),
    RenderPreset(
        "VFX: OpenEXR sequence",
        "/%05d.exr",
        {"codec": "auto", "alpha": "auto", "start_number": "source"},
    ),
    RenderPreset("Alpha: ProRes 4444", ".mov", {"codec": "prores", "alpha": "keep"}),
)
