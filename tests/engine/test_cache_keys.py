from nodeflow.engine.cache_keys import get_file_fingerprints


def test_fingerprint_changes_when_image_in_subdirectory_changes(tmp_path):
    matte = tmp_path / "arm" / "0.png"
    matte.parent.mkdir()
    matte.write_bytes(b"old")
    original_fingerprints = get_file_fingerprints(str(tmp_path))
    matte.write_bytes(b"newer")
    assert get_file_fingerprints(str(tmp_path)) != original_fingerprints
