"""The `audio` setting of the `read` node."""

from dataclasses import replace

from nodeflow import Clip, Image, InputError

SOURCE_AUDIO, _NO_AUDIO, _MICROPHONE = "source", "none", "microphone"


def parse_microphone_query(audio: str) -> str | None:
    """Returns the text after `microphone:`, or None if `audio` is `source` or `none`."""
    prefix, _, query = audio.partition(":")
    if prefix == _MICROPHONE:
        return query
    if audio not in (SOURCE_AUDIO, _NO_AUDIO):
        raise InputError(
            f"'audio' must be source, none, microphone:N or microphone:NAME, got '{audio}'."
        )
    return None


def select_file_audio(clip: Clip[Image], audio: str) -> Clip[Image]:
    """Applies the `audio` setting to a clip that is not live."""
    if parse_microphone_query(audio) is not None:
        raise InputError(f"'audio' is {audio}, which requires a camera or a stream, not a file.")
    if audio == SOURCE_AUDIO:
        return clip
    return Clip(clip.__getitem__, replace(clip.timeline, sound=None))
