"""Video with more than 8 bits per channel, written and read as raw Y'CbCr code values."""

import av
import numpy as np

BT709_TAGS = {"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1}
HLG_TAGS = BT709_TAGS | {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
PQ_TAGS = HLG_TAGS | {"color_trc": 16}


def _get_planes(frame):
    return [
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def encode_noise(path, pixel_format="yuv422p10le", tags=BT709_TAGS, size=(64, 48), frame_count=2):
    """Writes lossless 10-bit noise, which includes colours outside the RGB cube."""
    generator = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, width=size[0], height=size[1])
        for key, value in (tags | {"pix_fmt": pixel_format}).items():
            setattr(stream.codec_context, key, value)
        for _ in range(frame_count):
            frame = av.VideoFrame(*size, pixel_format)
            for key, value in tags.items():
                setattr(frame, key, value)
            for plane, bounds in zip(
                _get_planes(frame), [(40, 1000), (400, 620), (400, 620), (1, 1024)], strict=False
            ):
                plane[:] = generator.integers(*bounds, plane.shape)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode_planes(path):
    """Returns the uint16 planes of the first frame."""
    with av.open(str(path)) as container:
        return [plane.copy() for plane in _get_planes(next(container.decode(video=0)))]


def probe_video(path):
    """Returns the codec name, the pixel format and the colour tags of the first frame."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        tags = {key: getattr(frame, key) for key in BT709_TAGS}
        return container.streams.video[0].codec_context.name, frame.format.name, tags
