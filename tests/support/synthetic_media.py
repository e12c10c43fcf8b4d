"""Test images, and a PyAV-only encoder that is independent of the `write` node."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Interpolation

WIDTH, HEIGHT = 96, 64
# No channel is 0 or 255, because clipping would mask a wrong colour matrix or range.
QUADRANT_COLOURS = [(210, 40, 40), (40, 190, 50), (40, 50, 210), (220, 200, 40)]
QUADRANT_ALPHAS = [255, 128, 0, 255]
NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8)

_BIT_COUNT = 8
_SAMPLE_RATE = 48000  # Hz.
_BEEP_THRESHOLD = 0.1  # A fifth of the beep's amplitude.
_MIN_BEEP_GAP_SECONDS = 0.2  # Longer than a beep, and shorter than the silence between two.
_MATRIX_CODES = {"ITU709": 1, "ITU601": 6, "BT2020": 9}
_SWSCALE_FLAGS = Interpolation.ACCURATE_RND | Interpolation.AREA
_DEFAULT_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "10", "g": "12", "bf": "2"},
    "libx265": {"preset": "ultrafast", "crf": "10", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "6", "b": "0"},
}


def make_solid_image(*colour, width=40, height=20):
    return np.full((height, width, len(colour)), colour, np.uint8)


def draw_pattern(number=0, width=WIDTH, height=HEIGHT, *, alpha=False):
    """Draws four coloured quadrants, and a central band that encodes `number` in binary."""
    x, y = np.arange(width) / width, np.arange(height)[:, None] / height
    image = np.uint8(np.c_[QUADRANT_COLOURS, QUADRANT_ALPHAS])[(x >= 0.5) + 2 * (y >= 0.5)]
    band_rows = np.abs(y[:, 0] - 0.5) < 0.125
    image[band_rows, :, :3] = 255 * (number >> (x * _BIT_COUNT).astype(int) & 1)[:, None]
    image[band_rows, :, 3] = 255
    return image if alpha else np.ascontiguousarray(image[..., :3])


def decode_number(image):
    """Returns the number that `draw_pattern` encoded in `image`."""
    height, width = image.shape[:2]
    columns = ((np.arange(_BIT_COUNT) + 0.5) * width / _BIT_COUNT).astype(int)
    return sum(1 << bit for bit, value in enumerate(image[height // 2, columns, 1]) if value > 128)


def decode_numbers(images):
    return [decode_number(image) for image in images]


def sample_quadrants(image):
    """Returns one pixel from each quadrant, as an integer array of shape (4, channels)."""
    height, width = image.shape[:2]
    positions = [(y * height // 6, x * width // 4) for y in (1, 5) for x in (1, 3)]
    return np.array([image[position] for position in positions], int)


def measure_colour_error(image):
    """Returns the maximum absolute deviation from `QUADRANT_COLOURS`, in 8-bit levels."""
    return np.abs(sample_quadrants(image)[:, :3] - QUADRANT_COLOURS).max()


def _generate_beeps(seconds):
    """Returns mono samples with a 50 ms, 1 kHz beep every 0.5 s, starting at 0.5 s."""
    times = np.arange(round(seconds * _SAMPLE_RATE)) / _SAMPLE_RATE
    return np.float32(0.5 * np.sin(2 * np.pi * 1000 * times) * (times % 0.5 < 0.05) * (times > 0.4))


def detect_beep_times(path):
    """Returns the onset of each beep, in seconds from the first video frame."""
    with av.open(str(path)) as container:
        video_start = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", _SAMPLE_RATE)
        frames = [mono for frame in container.decode(audio=0) for mono in resampler.resample(frame)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    beep_indices = np.flatnonzero(np.abs(samples) > _BEEP_THRESHOLD)
    times = frames[0].time - video_start + beep_indices / _SAMPLE_RATE
    return times[np.diff(times, prepend=-1) > _MIN_BEEP_GAP_SECONDS].tolist()


def read_frame_times(path):
    """Returns the time of each video frame, in seconds from the first."""
    with av.open(str(path)) as container:
        times = [frame.time for frame in container.decode(video=0)]
    return [time - times[0] for time in times]


def encode_video(
    path,
    images=24,
    *,
    codec="libx264",
    pixel_format="yuv420p",
    matrix="ITU709",
    full_range=False,
    tags=None,
    options=None,
    rate=24,
    times=None,
    audio_codec=None,
    channel_layout="mono",
    audio_delay=0,
    rotation=None,
):
    """Writes a video file, and returns `path`.

    `images` is a list of images, or a count of numbered patterns. `tags` are attributes of the
    codec context. If `audio_codec` is set, the file has an audio track of beeps.
    """
    images = list(map(draw_pattern, range(images))) if isinstance(images, int) else images
    times = times or [index / Fraction(rate) for index in range(len(images))]
    options = _DEFAULT_ENCODER_OPTIONS.get(codec, {}) | (options or {})
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate, options)
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = images[0].shape[:2], pixel_format
        context.thread_count, context.time_base = 1, 1 / Fraction(rate)
        tags = {"colorspace": _MATRIX_CODES[matrix], "color_range": 1 + full_range} | (tags or {})
        for key, value in tags.items():
            setattr(context, key, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio_codec:
            track = container.add_stream(audio_codec, _SAMPLE_RATE, layout=channel_layout)
            beeps = _generate_beeps(float(times[-1] - times[0]) + 1 / rate)
            samples = np.tile(beeps, (track.codec_context.channels, 1))
            audio_frame = av.AudioFrame.from_ndarray(samples, "fltp", channel_layout)
            audio_frame.sample_rate, audio_frame.time_base = _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE)
            audio_frame.pts = round((times[0] + audio_delay) * _SAMPLE_RATE)
            container.mux(track.encode(audio_frame) + track.encode())
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(image, ("rgb24", "rgba")[image.shape[2] - 3])
            frame = frame.reformat(
                format=pixel_format,
                interpolation=_SWSCALE_FLAGS,
                threads=1,
                dst_colorspace=matrix,
                dst_color_range=1 + full_range,
            )
            frame.pts, frame.time_base = round(time * rate), context.time_base
            container.mux(stream.encode(frame))
        for packet in stream.encode():
            if len(images) < 3:  # x265 initializes its decoding delay only at the third frame.
                packet.dts = packet.pts
            container.mux(packet)
    return path
