"""HTTP requests that FFmpeg cannot make correctly. Importing this module imports `requests`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import requests
import urllib3
from requests.auth import HTTPBasicAuth, HTTPDigestAuth
from requests.utils import get_auth_from_url

from nodeflow import InputError, progress, redacted
from nodeflow_nodes.media.tls import describe_certificate_error, get_ca_file

REQUEST_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError)
_TIMEOUT_SECONDS = 5
_DOWNLOAD_BLOCK_BYTES = 2**16


def send_request(
    session: requests.Session, url: str, headers: Mapping[str, str] | None = None
) -> requests.Response:
    """Returns a successful response whose body has not been read yet.

    The credentials in `url` are sent only after a challenge, as in FFmpeg. By default, `requests`
    would send the password as plain text, even to a server that uses digest authentication.
    """
    send_get = partial(
        session.get,
        url,
        headers=headers,
        stream=True,
        verify=get_ca_file() or True,
        timeout=_TIMEOUT_SECONDS,
    )
    response = send_get(auth=lambda request: request)
    if response.status_code == requests.codes.unauthorized and any(get_auth_from_url(url)):
        response.close()
        is_digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
        auth_class = HTTPDigestAuth if is_digest else HTTPBasicAuth
        response = send_get(auth=auth_class(*get_auth_from_url(url)))
    if not response.ok:
        response.close()
        response.raise_for_status()
    return response


def download_file(url: str, path: Path) -> None:
    """Copies a response of unknown length to `path`.

    FFmpeg would report an error for a complete response that ends by closing the connection, and
    none for a chunked response that is incomplete.
    """
    try:
        with (
            requests.Session() as session,
            send_request(session, url) as response,
            path.open("wb") as file,
        ):
            for block in response.iter_content(_DOWNLOAD_BLOCK_BYTES):
                file.write(block)
                progress(file.tell() >> 20)
    except REQUEST_ERRORS as error:
        raise InputError(
            f"{redacted(url)} cannot be downloaded: {describe_request_error(error)}."
        ) from None


def describe_request_error(error: Exception) -> str:
    """Returns the cause of `error`, whose own message contains the URL and its credentials."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server returned status {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was closed before the end of the response"
    system_message = error.strerror if isinstance(error, OSError) else None
    return describe_certificate_error(error) or system_message or type(error).__name__
