import pytest

from nodeflow.editor.document.image_sequence import find_image_sequence

FILE_NAMES = (
    "00000.jpg 00001.jpg v2.1001.exr v2.1002.exr v3.1001.exr f9.png f10.png f11.png 1.mp4 2.mp4"
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("00001.jpg", ("%05d.jpg", 2)),
        ("f9.png", ("f%01d.png", 3)),
        ("v2.1001.exr", ("v2.%04d.exr", 2)),
        ("v3.1001.exr", None),
        ("1.mp4", None),
    ],
)
def test_sequence_consists_of_images_that_differ_in_final_number(tmp_path, name, expected):
    for file_name in FILE_NAMES.split():
        (tmp_path / file_name).touch()
    expected = expected and (str(tmp_path / expected[0]), expected[1])
    assert find_image_sequence(tmp_path / name) == expected
