"""The trusted TLS certificate authorities, and the diagnosis of rejected certificates."""

import atexit
import os
import socket
import ssl
import sys
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from nodeflow import InputError

DEFAULT_PORT_BY_TLS_SCHEME = {"https": 443, "rtmps": 443, "rtsps": 322}
# CA bundle paths on Debian, Arch and Alpine; Fedora (two versions); openSUSE; and macOS.
_SYSTEM_BUNDLE_PATHS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_HANDSHAKE_TIMEOUT_SECONDS = 3


def get_ca_file() -> str | None:
    """Returns a PEM file with the system's certificates and those in `SSL_CERT_FILE`.

    PyAV's Linux wheel searches only Fedora's path, so it needs this file. On macOS and Windows,
    FFmpeg uses the system's store, and the result is None unless `SSL_CERT_FILE` is set.
    """
    system_path = next((path for path in _SYSTEM_BUNDLE_PATHS if Path(path).is_file()), None)
    if not (user_path := os.environ.get("SSL_CERT_FILE")):
        return system_path if sys.platform == "linux" else None
    try:
        user_bundle = Path(user_path).read_bytes()
    except OSError as error:
        raise InputError(f"SSL_CERT_FILE ({user_path}) cannot be read: {error.strerror}.") from None
    if system_path in (None, user_path):
        return user_path
    return _merge_bundles(system_path, user_bundle)


def get_tls_options() -> dict[str, str]:
    """Returns the FFmpeg options that verify a server against the trusted certificates."""
    ca_file = get_ca_file()
    return {"tls_verify": "1"} | ({"ca_file": ca_file} if ca_file else {})


def diagnose_certificate(url: str) -> str | None:
    """Returns why the certificate of the server of `url` is rejected, or None if it is not.

    FFmpeg reports a rejected certificate as a generic I/O error, so this repeats the handshake.
    """
    try:
        parts = urlsplit(url)
        if parts.scheme not in DEFAULT_PORT_BY_TLS_SCHEME:
            return None
        address = parts.hostname, parts.port or DEFAULT_PORT_BY_TLS_SCHEME[parts.scheme]
        context = ssl.create_default_context(cafile=get_ca_file())
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # FFmpeg omits the strict X.509 checks.
        with socket.create_connection(address, _HANDSHAKE_TIMEOUT_SECONDS) as connection:
            context.wrap_socket(connection, server_hostname=parts.hostname).close()
    except (OSError, ValueError) as error:
        return describe_certificate_error(error)
    return None


def describe_certificate_error(error: BaseException | None) -> str | None:
    """Returns a description of the certificate error in the chain of `error`, if there is one."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if error is None:
        return None
    return f"the server's TLS certificate was rejected ({error.verify_message.rstrip('.')})"


@cache
def _merge_bundles(system_path: str, user_bundle: bytes) -> str:
    """Returns a temporary file with both bundles, because FFmpeg accepts only one `ca_file`."""
    with tempfile.NamedTemporaryFile(prefix="nodeflow-", suffix=".pem", delete=False) as file:
        file.write(Path(system_path).read_bytes() + b"\n" + user_bundle)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name
