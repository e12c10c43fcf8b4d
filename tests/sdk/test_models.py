"""Tests the lookup and download of model files, with an HTTP server on loopback."""

import hashlib
import logging
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nodeflow import ModelFile, ModelUnavailableError

CONTENT = b"weights"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.delenv("NODEFLOW_OFFLINE")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_data_path", lambda _: tmp_path / "data")
    (tmp_path / "served.bin").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/served.bin"
        yield ModelFile("tiny.bin", "A test model", url, hashlib.sha256(CONTENT).hexdigest(), "MIT")
        server.shutdown()


def test_fetch_path_downloads_and_logs_once(model, caplog):
    caplog.set_level(logging.INFO, "nodeflow")
    assert model.find_path() is None
    assert model.fetch_path().read_bytes() == CONTENT
    assert model.fetch_path() == model.find_path()
    assert caplog.text.count(f"Downloading A test model (MIT) from {model.url}") == 1


def test_fetch_path_discards_download_with_wrong_checksum(model):
    with pytest.raises(ModelUnavailableError, match="expected SHA-256"):
        replace(model, sha256="0" * 64).fetch_path()
    assert model.find_path() is None


def test_download_error_names_model_directory_variable(model):
    with pytest.raises(ModelUnavailableError, match=r"download failed.*NODEFLOW_MODEL_DIR"):
        replace(model, url=f"{model.url}.missing").fetch_path()


def test_fetch_path_prefers_model_directory_to_download(model, tmp_path, monkeypatch):
    model.fetch_path()
    (tmp_path / "tiny.bin").write_bytes(b"other weights")
    monkeypatch.setenv("NODEFLOW_MODEL_DIR", str(tmp_path))
    assert model.fetch_path() == tmp_path / "tiny.bin"


def test_fetch_path_raises_in_offline_mode(model, monkeypatch):
    monkeypatch.setenv("NODEFLOW_OFFLINE", "1")
    with pytest.raises(ModelUnavailableError, match="NODEFLOW_OFFLINE is set"):
        model.fetch_path()


def test_models_command_lists_url_licence_and_install_path(cli, tmp_path, monkeypatch):
    (tmp_path / "selfie_segmenter.tflite").touch()
    monkeypatch.setenv("NODEFLOW_MODEL_DIR", str(tmp_path))
    listing = cli("models").out
    assert "https://storage.googleapis.com/" in listing
    assert "Apache-2.0" in listing
    assert f"installed at {tmp_path}" in listing
