"""The texts of a request's messages, in any dialect, with the way back to their places in its JSON."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from checkrein.core.jsontext import Json, as_objects, as_text
from checkrein.wire.text_calls import Span

_CONTENT_KEYS = ("content", "parts")


class WrittenText:
    """One string in a request. Its stretches have to be replaced from the first to the last."""

    def __init__(self, entry: Json, holder: Json, key: str) -> None:
        self.entry, self._holder, self._key = entry, holder, key
        self.text: str = holder[key]  # As it came.

    def replace(self, span: Span, new: str) -> None:
        edited = self._holder[self._key]
        growth = len(edited) - len(self.text)
        self._holder[self._key] = edited[: span.start + growth] + new + edited[span.end + growth :]
        for key in _CONTENT_KEYS:  # Providers refuse an empty part.
            if not self._holder[self._key] and isinstance(parts := self.entry.get(key), list) and len(parts) > 1:
                parts[:] = [part for part in parts if part is not self._holder]


class Stretch(NamedTuple):
    written: WrittenText
    span: Span

    @property
    def text(self) -> str:
        return self.span.of(self.written.text)


class Message:
    def __init__(self, parts: list[WrittenText]) -> None:
        self.parts, self.entry = parts, parts[0].entry
        self.texts = [part.text for part in parts]
        self.text = "\n".join(self.texts)
        self.speaker = as_text(self.entry.get("name"))

    def stretches(self, span: Span) -> list[Stretch]:
        """A span of the whole text, part by part. An empty span has one too, where a note can be written."""
        touched, start = [], 0
        for part in self.parts:
            within = Span(max(span.start - start, 0), min(span.end - start, len(part.text)))
            if within.start <= within.end:
                touched.append(Stretch(part, within))
            start += len(part.text) + 1
        return [each for each in touched if each.span.start < each.span.end] or touched[-1:]


class MessageFinder:
    """A dialect hands on the very strings of the JSON, so each is found again by its identity."""

    def __init__(self, body: Json, history_key: str, entries: list[Json]) -> None:
        is_one_string = isinstance(body.get(history_key), str)
        texts = [WrittenText({}, body, history_key)] if is_one_string else (t for e in entries for t in texts_of(e))
        # Python shares its shortest strings, and those are taken in order.
        self._places: defaultdict[int, deque[WrittenText]] = defaultdict(deque)
        for each in texts:
            self._places[id(each.text)].append(each)

    def messages_with(self, texts: Sequence[str]) -> list[Message]:
        return [Message(list(parts)) for _, parts in groupby(map(self._find, texts), lambda each: id(each.entry))]

    def _find(self, text: str) -> WrittenText:
        places = self._places[id(text)]
        return places.popleft() if places else WrittenText({}, {"text": text}, "text")


def texts_of(entry: Json) -> Iterator[WrittenText]:
    for key in _CONTENT_KEYS:
        if isinstance(entry.get(key), str):
            yield WrittenText(entry, entry, key)
        for part in as_objects(entry.get(key)):
            if isinstance(part.get("text"), str):
                yield WrittenText(entry, part, "text")


def write_stretches(stretches: Sequence[Stretch], texts: list[str], note: str) -> None:
    """Texts that were merged go in the last stretch, as they do for a native result."""
    texts = [""] * (len(stretches) - len(texts)) + texts
    texts[-1] += note
    for (written, span), text in zip(stretches, texts, strict=True):
        written.replace(span, text)
