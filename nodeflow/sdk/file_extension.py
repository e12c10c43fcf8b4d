"""The annotation that declares the file extension of a sink's destination."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileExtension:
    """The extension that the editor proposes: `Annotated[Destination, FileExtension(".csv")]`."""

    default: str
