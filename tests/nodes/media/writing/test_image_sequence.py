import pytest

import nodeflow
from nodeflow_nodes.media import read, save
from support.synthetic_media import decode_numbers, draw_pattern, encode_video


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("chunk", [None, 2])
@pytest.mark.parametrize(
    ("start_number", "expected"),
    [(0, [0, 1, 2]), (7, [7, 8, 9]), ("source", [1002, 1004, 1005])],
)
def test_start_number_sets_file_names(tmp_path, chunk, start_number, expected):
    for index, number in enumerate([1001, 1002, 1004, 1005]):
        save(tmp_path / f"shot_v2.{number}.png", draw_pattern(index))
    nodeflow.run(
        "convert",
        input=tmp_path / "shot_v2.####.png",
        output=tmp_path / "out/a.####.png",
        frames=range(1, 4),
        set={"write.start_number": start_number},
        chunk=chunk,
    )
    assert list_names(tmp_path / "out") == [f"a.{number:04}.png" for number in expected]
    assert decode_numbers(read(path=tmp_path / "out")) == [1, 2, 3]


def test_trimmed_video_keeps_its_frame_indices(tmp_path):
    clip = read(path=encode_video(tmp_path / "a.mp4", 8)).trim(2).trim(3, 5)
    save(tmp_path / "out/%d.png", clip, start_number="source")
    assert list_names(tmp_path / "out") == ["5.png", "6.png"]
