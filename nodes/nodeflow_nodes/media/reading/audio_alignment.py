"""Alignment of live audio to the frame times of a clip, across clock drift and discontinuities."""

from collections import deque
from fractions import Fraction

import av
from av.filter import Graph

from nodeflow import LiveAudio

# Resampler options that prevent a floating-point downmix from clipping.
DOWNMIX_OPTIONS = {"rematrix_maxval": "1"}
# A timing error below this limit is corrected by resampling, and a larger one by inserting
# silence or dropping samples.
_MAX_GRADUAL_ERROR_SECONDS = 0.04
# The maximum relative change of the sample rate. It shifts the pitch by under a tenth of a
# semitone. Real clock rates differ by a fraction of about 0.0001.
_MAX_STRETCH = 0.005
# The window counts arrivals, not seconds, so that the estimate persists across a disconnection. It
# spans about three seconds, in which the clocks drift by under a millisecond.
_OFFSET_WINDOW_SIZE = 100


class ClockOffset:
    """Estimates the wall-clock time minus the time of a source, from the arrivals of its data.

    Scheduling and buffering only delay an arrival, so the estimate is the recent minimum.
    """

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=_OFFSET_WINDOW_SIZE)

    def update_offset(self, arrival_time: float, source_time: float) -> float:
        """Records an arrival, and returns the new estimate in seconds."""
        self._offsets.append(arrival_time - source_time)
        return min(self._offsets)


class AudioAligner:
    """Resamples audio frames into `audio`, so that their samples align with their clip times."""

    def __init__(self, audio: LiveAudio) -> None:
        self._audio = audio
        self._graph: Graph | None = None
        self._input_format: tuple[str, str, int] | None = None
        self._expected_seconds = 0.0

    def write_frame(self, frame: av.AudioFrame, seconds: float) -> None:
        """Stores `frame`, whose first sample has the clip time `seconds`."""
        input_format = frame.format.name, frame.layout.name, frame.sample_rate
        frame.time_base = Fraction(1, frame.sample_rate)
        frame.pts = round(seconds * frame.sample_rate)
        # The resampler would fill a gap with silence, and its memory would grow with the gap.
        is_discontinuous = abs(seconds - self._expected_seconds) > _MAX_GRADUAL_ERROR_SECONDS
        if not self._graph or is_discontinuous or input_format != self._input_format:
            self._graph, self._input_format = _create_resampler(frame), input_format
        self._expected_seconds = seconds + frame.samples / frame.sample_rate
        self._graph.push(frame)
        while True:
            try:
                output = self._graph.pull()
            except av.BlockingIOError:
                return
            position = round((output.time or 0) * LiveAudio.SAMPLE_RATE)
            # Timestamps are rounded, so consecutive frames may be one sample apart.
            if abs(position - self._audio.end_position) <= 1:
                position = self._audio.end_position
            self._audio.write_samples(position, output.to_ndarray())


def _create_resampler(frame: av.AudioFrame) -> Graph:
    options = DOWNMIX_OPTIONS | {
        "async": str(_MAX_STRETCH * frame.sample_rate),
        "min_hard_comp": str(_MAX_GRADUAL_ERROR_SECONDS),
        "osr": str(LiveAudio.SAMPLE_RATE),
        "osf": "fltp",
        "ochl": "mono" if frame.layout.nb_channels == 1 else "stereo",
    }
    graph = Graph()
    graph.threads = 1
    source = graph.add_abuffer(
        sample_rate=frame.sample_rate,
        format=frame.format,
        layout=frame.layout,
        time_base=Fraction(1, frame.sample_rate),
    )
    resampler = graph.add("aresample", ":".join(f"{key}={value}" for key, value in options.items()))
    graph.link_nodes(source, resampler, graph.add("abuffersink")).configure()
    return graph
