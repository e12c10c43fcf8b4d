import struct
from fractions import Fraction

import av
import OpenEXR
import pytest
from av.stream import Disposition

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.media import read, save
from nodeflow_nodes.media.writing.spherical import encode_spherical_boxes, insert_video_boxes
from support.synthetic_media import decode_numbers, encode_video

SUBTITLES = """1
00:00:00,000 --> 00:00:00,400
Before

2
00:00:00,600 --> 00:00:01,250
<i>Été</i>

3
00:00:01,500 --> 00:00:02,900
Last
"""
TAGS = {
    "timecode": "10:20:30:05",
    "creation_time": "2020-01-02T03:04:05Z",
    "title": "A title",
    "location": "+48.85+002.29/",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A 3-second file at 24 fps with audio, subtitles, chapters and tags."""
    directory = tmp_path_factory.mktemp("source")
    (directory / "a.srt").write_text(SUBTITLES, encoding="utf-8")
    encode_video(directory / "a.mkv", 72, audio_codec="flac")
    with (
        av.open(directory / "a.mkv") as video,
        av.open(directory / "a.srt") as subtitles,
        av.open(directory / "source.mkv", "w") as output,
    ):
        templates = *video.streams, *subtitles.streams
        streams = {template: output.add_stream_from_template(template) for template in templates}
        output.streams[1].disposition = Disposition.comment
        output.streams[2].disposition = Disposition.forced
        output.streams[2].metadata["language"] = "fra"
        output.metadata.update(TAGS)
        chapters = [(0, 5, "One"), (5, 15, "Two"), (15, 30, "Three")]
        common = {"time_base": Fraction(1, 10)}
        output.set_chapters(
            [
                common | {"id": end, "start": start, "end": end, "metadata": {"title": title}}
                for start, end, title in chapters
            ]
        )
        for packet in *subtitles.demux(), *video.demux():
            if packet.size:
                packet.stream = streams[packet.stream]
                output.mux(packet)
    return directory / "source.mkv"


def read_cues(path):
    with av.open(path) as container:
        return [
            (event.dialogue.decode(), *(float(time * packet.time_base) for time in times))
            for packet in container.demux(subtitles=0)
            for times in [(packet.pts, packet.duration)]
            for event in (packet.decode() if packet.size else ())
        ]


def read_chapters(path):
    with av.open(path) as container:
        return [
            (chapter["metadata"]["title"], float(chapter["end"] * chapter["time_base"]))
            for chapter in container.chapters()
        ]


def read_tags(path):
    with av.open(path) as container:
        tags = container.streams.video[0].metadata | container.metadata
        return {key.lower(): value for key, value in tags.items()}


@pytest.mark.parametrize(
    ("name", "chunk"),
    [("a.mkv", None), ("a.mp4", None), ("a.mov", None), ("a.webm", None), ("a.mov", 10)],
)
def test_metadata_is_copied_and_trimmed(tmp_path, caplog, source, name, chunk):
    output = tmp_path / name
    nodeflow.run("convert", input=source, output=output, frames=range(24, 48), chunk=chunk)
    assert read_cues(output) == [("Été", 0, 0.25), ("Last", 0.5, 0.5)]
    assert read_chapters(output) == [("Two", 0.5), ("Three", 1)]
    tags = read_tags(output)
    assert (tags["timecode"], tags["title"]) == ("10:20:31:05", "A title")
    assert tags["creation_time"].startswith("2020-01-02T03:04:06")
    assert b"48.85" not in output.read_bytes()
    assert f"{name} omits the source's location." in caplog.text
    assert decode_numbers(read(path=output)) == list(range(24, 48))


def test_metadata_is_preserved_by_second_conversion_with_trim(tmp_path, caplog, source):
    save(tmp_path / "a.mp4", read(path=source))
    caplog.clear()
    for name in "b.mkv", "b.mp4":
        save(tmp_path / name, read(path=tmp_path / "a.mp4").trim(12).trim(24))
        assert read_cues(tmp_path / name) == [("Last", 0, 1.4)]
        assert read_tags(tmp_path / name)["timecode"] == "10:20:31:17"
    assert "omits" not in caplog.text


def test_track_flags_are_copied(tmp_path, source):
    save(tmp_path / "a.mkv", read(path=source))
    with av.open(tmp_path / "a.mkv") as container:
        assert Disposition.comment in container.streams.audio[0].disposition
        assert Disposition.forced in container.streams.subtitles[0].disposition
        assert container.streams.subtitles[0].language == "fra"


@pytest.mark.parametrize("name", ["a.gif", "%d.png"])
def test_omitted_metadata_is_logged(tmp_path, caplog, source, name):
    save(tmp_path / name, read(path=source).trim(0, 2))
    assert all(item in caplog.text for item in ("timecode", "chapters", "subtitles", "tag title"))


def test_timecode_is_copied_to_and_from_exr(tmp_path, source):
    save(tmp_path / "%d.exr", read(path=source).trim(1, 4))
    header = dict(OpenEXR.File(str(tmp_path / "2.exr")).header())
    assert (header["timeCode"].seconds, header["timeCode"].frame) == (30, 8)
    save(tmp_path / "a.mov", read(path=tmp_path / "%d.exr", rate=24).trim(1))
    assert read_tags(tmp_path / "a.mov")["timecode"] == "10:20:30:07"


def read_side_data(path):
    with av.open(path) as container:
        return container.streams.video[0].codec_context.coded_side_data


@pytest.mark.parametrize(("name", "chunk"), [("a.mp4", None), ("a.mov", None), ("a.mp4", 2)])
def test_projection_is_copied_unless_the_frame_is_cropped(tmp_path, caplog, name, chunk):
    path = encode_video(tmp_path / "in.mp4", 4)
    side_data = {
        "spherical": struct.pack("9i", 2, 90 << 16, 0, 0, 1, 2, 3, 4, 0),
        "stereo_3d": b"\2\0\0\0",
    }
    insert_video_boxes(path, encode_spherical_boxes(side_data))
    clip = read(path=path)
    nodeflow.run("convert", input=path, output=tmp_path / name, chunk=chunk)
    assert read_side_data(tmp_path / name)["spherical"][:36] == side_data["spherical"]
    assert read_side_data(tmp_path / name)["stereo_3d"][:4] == side_data["stereo_3d"]
    assert decode_numbers(read(path=tmp_path / name)) == [0, 1, 2, 3]
    save(tmp_path / "b.mp4", Clip(lambda index: clip[index][:32], clip.timeline))
    assert "spherical" not in read_side_data(tmp_path / "b.mp4")
    assert "b.mp4 omits the source's 360-degree projection" in caplog.text
