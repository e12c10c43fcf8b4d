"""The HTTP client for HLS playlists, keys and segments.

FFmpeg's HLS demuxer does not pass `ca_file` to the connections that it opens, so it would reject
every segment from an HTTPS server.
"""

import io
import re
from typing import Any
from urllib.parse import urljoin

import requests
from cryptography.hazmat.primitives import ciphers, padding

from nodeflow import redacted, warn
from nodeflow_nodes.media.reading.http_client import (
    REQUEST_ERRORS,
    describe_request_error,
    send_request,
)

_PLAYLIST_SIGNATURE = b"#EXTM3U"
_PLAYLIST_URI = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]*', re.MULTILINE)
_ENCRYPTED_PREFIX = "crypto+"  # FFmpeg's prefix for the URL of an AES-128 segment.


class HlsClient:
    """Implements the `io_open` callback of PyAV.

    Attributes:
        last_error: The cause of the latest failed request, without its URL.
    """

    def __init__(self) -> None:
        self._session = requests.Session()
        self.last_error: str | None = None

    def open_resource(self, url: str, flags: int, options: dict[str, str]) -> Any:
        """Returns a readable file. It is empty after an error, so that FFmpeg skips the segment."""
        http_url = url.removeprefix(_ENCRYPTED_PREFIX)
        try:
            response = self._send_request(http_url, options)
            body = io.BufferedReader(_ResponseBody(response))
            if url.startswith(_ENCRYPTED_PREFIX):
                with body:
                    return io.BytesIO(_decrypt_segment(body.read(), options))
            if response.history and body.peek().startswith(_PLAYLIST_SIGNATURE):
                with body:  # FFmpeg would resolve relative URIs against the pre-redirect URL.
                    playlist = body.read().decode()
                playlist = _PLAYLIST_URI.sub(lambda uri: urljoin(response.url, uri[0]), playlist)
                return io.BytesIO(playlist.encode())
        except REQUEST_ERRORS as error:
            self.last_error = describe_request_error(error)
            warn(f"An HLS request to {redacted(http_url)} failed: {self.last_error}.")
            return io.BytesIO()
        return body

    def _send_request(self, url: str, options: dict[str, str]) -> requests.Response:
        headers = {}
        if end_offset := int(options.get("end_offset", 0)):
            headers["Range"] = f"bytes={options.get('offset', 0)}-{end_offset - 1}"
        return send_request(self._session, url, headers)


class _ResponseBody(io.RawIOBase):
    """The body of a response, which ends early if the connection fails."""

    def __init__(self, response: requests.Response) -> None:
        self._response = response

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._response.raw.read1(len(buffer), decode_content=True)
        except REQUEST_ERRORS:
            warn(f"An HLS response from {redacted(self._response.url)} is incomplete.")
            return 0
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._response.close()
        super().close()


def _decrypt_segment(data: bytes, options: dict[str, str]) -> bytes:
    algorithm = ciphers.algorithms.AES(bytes.fromhex(options["key"]))
    cipher = ciphers.Cipher(algorithm, ciphers.modes.CBC(bytes.fromhex(options["iv"])))
    decryptor, unpadder = cipher.decryptor(), padding.PKCS7(algorithm.block_size).unpadder()
    return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()
