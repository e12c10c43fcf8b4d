"""Tests URL redaction, location resolution and atomic writes."""

import pytest

from nodeflow import InputError, is_path, redacted, staged
from nodeflow.sdk.locations import resolve_location


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("rtsp://me:secret@127.0.0.1:554", "rtsp://127.0.0.1:554"),
        ("rtmp://[::1]/live/secret", "rtmp://[::1]/..."),
        ("srt://localhost:9000?passphrase=secret", "srt://localhost:9000/..."),
        ("rtsp://me:se@cret@localhost/a", "rtsp://localhost/..."),
        ("rtsp://me:se/cret@localhost/a", "rtsp://..."),
        ("http://localhost/a?user=me@secret", "http://..."),
        ("clips/me@home.mp4", "clips/me@home.mp4"),
    ],
)
def test_redacted_keeps_only_scheme_host_and_port(location, expected):
    assert redacted(location) == expected


@pytest.mark.parametrize(
    "location", ["rtsp:/me:secret@localhost", "RTMP//localhost/secret", "me:secret@localhost/a"]
)
def test_resolve_location_rejects_malformed_url_without_leaking_it(tmp_path, location):
    with pytest.raises(InputError, match="two slashes") as error_info:
        resolve_location(location, tmp_path)
    assert "secret" not in str(error_info.value)


def test_resolve_location_strips_whitespace_from_url(tmp_path):
    assert resolve_location(" rtsp://localhost/a\n", tmp_path) == "rtsp://localhost/a"


@pytest.mark.parametrize("name", ["12:30:00.mp4", "./null", "C:\\me@home.mp4", "udp-test.ts"])
def test_resolve_location_treats_url_like_file_name_as_path(tmp_path, name):
    assert is_path(name)
    assert resolve_location(name, tmp_path) == str(tmp_path / name)


def test_staged_replaces_target_only_on_exit(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")
    with staged(target) as partial_path:
        partial_path.write_text("new")
        assert (partial_path.name, target.read_text()) == ("a.partial.txt", "old")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_staged_preserves_target_permissions(tmp_path):
    (target := tmp_path / "a.txt").touch(mode=0o600)
    with staged(target) as partial_path:
        assert partial_path.stat().st_mode & 0o777 == 0o600
    assert target.stat().st_mode & 0o777 == 0o600


def test_staged_does_not_overwrite_existing_partial_file(tmp_path, caplog):
    (tmp_path / "a.partial.txt").write_text("recorded")
    with staged(tmp_path / "a.txt") as partial_path:
        partial_path.write_text("new")
    assert (tmp_path / "a.partial.txt").read_text() == "recorded"
    assert "a.partial.txt is from another run" in caplog.text
