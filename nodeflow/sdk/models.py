"""Locates pretrained model files, and downloads them on first use."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from nodeflow.errors import InputError
from nodeflow.sdk import context

_DIRECTORY_VARIABLE = "NODEFLOW_MODEL_DIR"
_OFFLINE_VARIABLE = "NODEFLOW_OFFLINE"
_DOWNLOAD_TIMEOUT_SECONDS = 10


class ModelUnavailableError(InputError):
    """Raised when a model is not installed and cannot be downloaded."""


@dataclass(frozen=True)
class ModelFile:
    """A pretrained model that its publisher hosts.

    Attributes:
        name: The file name, such as `selfie_segmenter.tflite`.
        description: A short description that names the model and its publisher.
        url: The download location.
        sha256: The expected checksum of a download. A user-supplied file is not verified.
        licence: The SPDX identifier of the model's licence.
    """

    name: str
    description: str
    url: str
    sha256: str
    licence: str

    def find_path(self) -> Path | None:
        """Searches `NODEFLOW_MODEL_DIR`, the Python environment and the download directory."""
        directories = [Path(sys.prefix, "share", "nodeflow", "models"), _get_download_directory()]
        if user_directory := os.environ.get(_DIRECTORY_VARIABLE):
            directories.insert(0, Path(user_directory).expanduser())
        return next(filter(Path.is_file, (path / self.name for path in directories)), None)

    def fetch_path(self) -> Path:
        """Returns the local file, after downloading it if necessary.

        Raises:
            ModelUnavailableError: The file is missing and cannot be downloaded. A node may continue
                with a degraded result, so the current result is marked as not cacheable.
        """
        if path := self.find_path():
            return path
        if os.environ.get(_OFFLINE_VARIABLE):
            reason = f"{_OFFLINE_VARIABLE} is set"
        else:
            try:
                return self._download_file()
            except OSError as error:
                reason = f"the download failed with {type(error).__name__}"
            except ValueError:
                reason = f"the download does not have the expected SHA-256 {self.sha256}"
        context.get_context().result_flags.is_cacheable = False
        raise ModelUnavailableError(
            f"The model {self.name} is not installed, and {reason}. Run 'nodeflow models "
            f"--download', or set {_DIRECTORY_VARIABLE} to a directory that contains the file."
        )

    def _download_file(self) -> Path:
        import pooch

        context.inform(f"Downloading {self.description} ({self.licence}) from {self.url}")
        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_TIMEOUT_SECONDS)
        checksum, directory = f"sha256:{self.sha256}", _get_download_directory()
        return Path(pooch.retrieve(self.url, checksum, self.name, directory, downloader=downloader))


def _get_download_directory() -> Path:
    return platformdirs.user_data_path("nodeflow") / "models"
