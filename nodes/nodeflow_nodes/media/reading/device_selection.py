"""Selection of a camera or a microphone by its number or its name."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from nodeflow import InputError


class _Device(Protocol):
    @property
    def number(self) -> int: ...
    @property
    def name(self) -> str: ...


def match_devices[D: _Device](devices: Sequence[D], query: str) -> list[D]:
    """Returns the devices whose number or name is `query`, or else whose name contains it."""
    query = query.strip().casefold() or "0"
    if query.isdecimal():
        return [device for device in devices if device.number == int(query)]
    matches = [device for device in devices if query in device.name.casefold()]
    return [device for device in matches if query == device.name.casefold()] or matches


def create_selection_error(
    prefix: str, query: str, matches: Sequence[_Device], devices: Iterable[_Device]
) -> InputError:
    """Returns an error that lists the choices, for a `query` with zero or several `matches`."""
    choices = ", ".join(
        f"{prefix}:{device.number} ({device.name})" for device in matches or devices
    )
    reason = f"matches several {prefix}s" if matches else "was not found"
    return InputError(f"{prefix}:{query} {reason}. Choose from: {choices}.")
