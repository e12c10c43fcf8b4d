import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError
from nodeflow_nodes.media import Write, read, save
from support.synthetic_media import encode_video


def test_chunked_gif_is_dithered_only_once(tmp_path):
    rows, columns = np.mgrid[:64, :96]
    ramps = [np.uint8(np.dstack([columns // 3, rows // 3, 0 * rows + 50 * n])) for n in range(4)]
    save(input_video := tmp_path / "a.mkv", Clip.of(ramps))
    nodeflow.run("convert", input=input_video, output=tmp_path / "unchunked.gif")
    nodeflow.run("convert", input=input_video, output=tmp_path / "chunked.gif", chunk=2)
    unchunked, chunked = (
        list(read(path=tmp_path / name)) for name in ("unchunked.gif", "chunked.gif")
    )
    assert np.array_equal(unchunked, chunked)


@pytest.mark.parametrize(("channels", "rate"), [(3, 60), (4, 30), (3, 120)])
def test_chunked_gif_is_byte_identical_to_unchunked_gif(tmp_path, channels, rate):
    frames = np.random.default_rng(0).integers(0, 256, (9, 25, 33, channels), np.uint8)
    save(input_video := tmp_path / "a.mkv", Clip.of(frames, rate))
    for name, chunk in ("unchunked.gif", None), ("chunked.gif", 2):
        nodeflow.run(
            "convert", input=input_video, output=tmp_path / name, chunk=chunk, frames=range(1, 9)
        )
    assert (tmp_path / "chunked.gif").read_bytes() == (tmp_path / "unchunked.gif").read_bytes()


def test_gif_chunk_stores_matte_losslessly(tmp_path):
    matte = np.arange(256, dtype=np.uint8).reshape(16, 16)
    save(chunk := tmp_path / Write.chunk_name("a.gif"), matte)
    assert np.array_equal(read(path=chunk)[0], np.dstack([matte] * 3))


def test_chunked_render_warns_once_with_output_name(tmp_path, caplog):
    input_video = encode_video(tmp_path / "a.mp4", 6, audio_codec="aac")
    nodeflow.run("convert", input=input_video, output=tmp_path / "out/%d.png", chunk=2)
    warnings = [message for message in caplog.messages if "audio" in message]
    assert warnings == ["%d.png cannot store audio, so the audio is omitted."]


def test_chunked_render_rejects_single_image_output(tmp_path):
    with pytest.raises(InputError, match="is a single image"):
        nodeflow.run(
            "convert", input=encode_video(tmp_path / "a.mp4", 2), output=tmp_path / "a.jpg", chunk=1
        )
