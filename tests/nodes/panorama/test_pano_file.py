import io
import json
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeflow import InputError, Plate
from nodeflow_nodes.panorama import open_panorama, segment_panorama, write_panorama
from nodeflow_nodes.panorama.pano_file import load_panorama
from support.synthetic_camera import get_town_panorama

FORMAT_1_PATH = Path(__file__).with_name("format-1.pano")


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def encode_npy_header(shape, dtype_description="|u1"):
    """Returns an NPY header that is not followed by data."""
    buffer = io.BytesIO()
    header = {"descr": dtype_description, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


def write_modified_pano(path, overrides):
    """Copies the format-1 file with header fields or members replaced. None removes a member."""
    with zipfile.ZipFile(FORMAT_1_PATH) as source, zipfile.ZipFile(path, "w") as destination:
        members = {name: source.read(name) for name in source.namelist()}
        header = json.loads(members["panorama.json"])
        header |= {key: value for key, value in overrides.items() if key in header}
        members |= {"panorama.json": json.dumps(header)} | overrides
        for name, content in members.items():
            if "." in name and content is not None:
                destination.writestr(name, content)
    return path


def test_pano_file_round_trip_is_lossless(tmp_path):
    expected = segment_panorama(get_town_panorama())
    write_panorama(expected, path=tmp_path / "Town.PANO")
    actual = open_panorama(None, path=tmp_path / "Town.PANO")
    for name in "image", "known", "scale", "corner", "vignetting":
        assert np.array_equal(getattr(actual, name), getattr(expected, name))
    for name in "home", "landmarks", "segments":
        np.testing.assert_equal(vars(getattr(actual, name)), vars(getattr(expected, name)))


def test_open_panorama_builds_panorama_for_other_extension():
    assert open_panorama(get_town_panorama, path="pan.mp4") is get_town_panorama()


def test_write_panorama_writes_image_with_black_unobserved_pixels(tmp_path):
    panorama = get_town_panorama()
    write_panorama(panorama, path=tmp_path / "town.png")
    image, is_observed = np.asarray(PIL.Image.open(tmp_path / "town.png")), panorama.known > 0
    assert np.array_equal(image[is_observed], panorama.image[is_observed])
    assert not image[~is_observed].any()


def test_load_panorama_reads_all_fields_of_format_1():
    panorama = load_panorama(FORMAT_1_PATH)
    assert (panorama.size, panorama.scale, panorama.corner) == ((6, 4), 10, (-0.3, -0.2))
    assert np.array_equal(panorama.image.ravel(), np.arange(72))
    assert panorama.known[0, :3].tolist() == [Plate.UNSEEN, Plate.COVERED, Plate.SEEN]
    assert (panorama.home.focal, panorama.home.distortion) == (0.7, 0.05)
    assert panorama.vignetting == (-0.2, 0.01)
    assert panorama.home.rotation[:, 2].tolist() == [1, 0, 0]
    assert panorama.landmarks.rays.tolist() == [[0, 0, 1]]
    assert panorama.landmarks.descriptors.tolist() == [list(range(128))]
    assert panorama.segments.labels.tolist() == [[0, 1], [0, 1]]
    assert panorama.segments.means[1].tolist() == [4, 5, 6]
    assert np.array_equal(panorama.segments.covariances[1], 9 * np.eye(3))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 2, "image.npy": None}, "format version: expected at most 1, got 2"),
        ({"scale": 0}, "scale"),
        ({"focal": "wide"}, "focal"),
        ({"rotation": [[1, 0, 0]] * 3}, "geometry: 'rotation'"),
        ({"rotation": [[-1, 0, 0], [0, 1, 0], [0, 0, 1]]}, "geometry: 'rotation'"),
        (
            {
                "scale": 1,
                "known.npy": encode_npy(np.zeros((4, 9), "u1")),
                "image.npy": encode_npy(np.zeros((4, 9, 3), "u1")),
            },
            "geometry: expected at most 7x11 pixels for 'scale' 1, got 9x4",
        ),
        ({"distortion": -900}, "geometry: 'distortion' -900"),
        ({"focal": 100, "scale": 1.5}, "geometry: expected 'scale' / 'focal' of at least 10"),
        ({"panorama.json": '{"format": 1, "a": ' + "[" * 30_000}, "cannot be read"),
        ({"known.npy": None}, "known.npy"),
        ({"known.npy": encode_npy_header((30_000, 30_000))}, "expected 0 to 64,000,000 elements"),
        ({"known.npy": encode_npy_header((10**30, 0))}, "expected 0 to 64,000,000 elements"),
        ({"known.npy": encode_npy_header((4, 6))}, "cannot be read"),
        ({"known.npy": encode_npy(np.full((4, 6), 7, "u1"))}, "'known' has 24 invalid values"),
        ({"image.npy": encode_npy(np.array([print], object))}, "expected uint8, got object"),
        ({"image.npy": encode_npy_header((4, 6, 3), {"a": 1})}, "cannot be read"),
        ({"rays.npy": encode_npy(np.full((1, 3), np.nan, "f4"))}, "NaN or infinity"),
        ({"rays.npy": encode_npy(np.full((1, 3), 1e30, "f4"))}, "expected a norm of 1"),
        ({"labels.npy": encode_npy(np.full((2, 2), 9, "u2"))}, "values below 2, got 9"),
        ({"covariances.npy": encode_npy(np.zeros((2, 3, 3), "f4"))}, "not positive definite"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_load_panorama_rejects_invalid_file_with_reason(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        load_panorama(write_modified_pano(tmp_path / "invalid.pano", overrides))


def test_load_panorama_reports_missing_path(tmp_path):
    with pytest.raises(InputError, match=r"not found: .*missing\.pano"):
        load_panorama(tmp_path / "missing.pano")


@given(
    offset=st.integers(0, FORMAT_1_PATH.stat().st_size - 1),
    patch=st.binary(max_size=4),
    truncate=st.booleans(),
)
def test_corrupt_file_is_rejected_or_loads_original_image(
    tmp_path_factory, offset, patch, truncate
):
    original, path = FORMAT_1_PATH.read_bytes(), tmp_path_factory.getbasetemp() / "corrupt.pano"
    suffix = b"" if truncate else patch + original[offset + len(patch) :]
    path.write_bytes(original[:offset] + suffix)
    try:
        panorama = load_panorama(path)
    except InputError:
        return
    assert np.array_equal(panorama.image.ravel(), np.arange(72))
