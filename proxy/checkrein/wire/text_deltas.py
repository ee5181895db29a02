"""Nearly every event of a stream only adds some text. Such an event is read as a small struct, and needs no frame."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec


class Strict(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A part of a text event. With any other field or type the event does not decode, and is read in full."""


class TextDeltas(NamedTuple):
    decode: Callable[[bytes], Any]  # Raises ValueError for any other event.
    # Leaves the reader as `Reader.see` would. False, with nothing changed, if the event must be read in full after all.
    see: Callable[[Any], bool]
