"""The text of one choice in a reply: what may be sent of it, how it reads, and what takes its place."""

from checkrein.core.calls import CUT_OFF, Call
from checkrein.wire.reader import TextPlace
from checkrein.wire.text_calls import Reading, TextProtocol

_MOST_OTHER_VERSIONS = 16


class ChoiceText:
    def __init__(self, protocol: TextProtocol, before: str) -> None:
        """`before` is text that the agent already has, and will read this choice as the rest of."""
        self._protocol, self._before = protocol, before
        self._watcher = protocol.watcher()
        self._watcher.feed(before)
        self._pieces: list[str] = []
        self._other_versions: list[str] = []  # Copies that say something else than the pieces did.
        self.length = 0

    @property
    def text(self) -> str:
        if len(self._pieces) != 1:
            self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    @property
    def free(self) -> int:
        """How much of the text can begin no call."""
        return max(0, self._watcher.free - len(self._before))

    def is_free_to(self, end: int) -> bool:
        return end <= self.free and not self._other_versions

    def add(self, place: TextPlace) -> None:
        text = place.holder[place.key]
        if not place.is_copy:
            self._pieces.append(text)
            self.length += len(text)
            self._watcher.feed(text)
        elif text not in self.text and text not in self._other_versions:
            # On some hosts each event has the whole text so far.
            self._other_versions = [*(each for each in self._other_versions if each not in text), text]

    def read(self, was_cut_short: bool) -> Reading:
        own = self.text or "".join(self._other_versions)
        reading = self._read_on(own)
        if was_cut_short and reading.calls and self._ends_inside_a_call(self._before + own):
            reading.calls[-1].fault = CUT_OFF
        versions = [each for each in dict.fromkeys([own, *self._other_versions]) if self._before or each != own]
        others = [self._protocol.read(each) for each in versions[:_MOST_OTHER_VERSIONS]]
        if self._before and others[0].calls and not reading.calls:  # The agent does not join the two after all.
            reading, others[0] = others[0], reading
        alternatives = [call for each in others for call in (*each.calls, *each.alternative_readings)]
        if len(versions) > _MOST_OTHER_VERSIONS:
            alternatives.append(Call("", "", {}, fault="The reply has too many versions to be read."))
        return reading._replace(alternative_readings=[*reading.alternative_readings, *alternatives])

    def cut(self, held: list[TextPlace], notice: str) -> str | None:
        """Take all that could be a call out of the held places, and end the text with the notice as a final answer.

        Returns the notice as it was written, or None if the agent would find a call all the same.
        """
        text = self.text
        pieces = [each for each in held if not each.is_copy and each.holder[each.key]]
        position = self.length - sum(len(each.holder[each.key]) for each in pieces)
        kept = max(position, self.free)
        ending = self._protocol.notice(self._before + text[:kept], notice) if notice else ""
        for place in held:
            if place.is_copy and (copy := place.holder[place.key]):
                place.holder[place.key] = _cut_copy(copy, text, kept, ending)
        for place in pieces:
            start, position = position, position + len(place.holder[place.key])
            is_where_it_ends = start <= kept < position or (place is pieces[-1] and kept == position)
            place.holder[place.key] = text[start : min(kept, position)] + (ending if is_where_it_ends else "")
        left = self._read_on(text[:kept] + ending)
        return None if left.calls or left.alternative_readings else ending

    def _read_on(self, text: str) -> Reading:
        """Read the text after what came before it. A call that was already whole there is not this reply's."""
        reading = self._protocol.read(self._before + text)
        if not self._before:
            return reading
        earlier = self._protocol.read(self._before)
        known = set(_digests([*earlier.calls, *earlier.alternative_readings]))
        ended = () if self._ends_inside_a_call(self._before) else [each.name for each in earlier.calls]
        calls = [each for each in reading.calls if each.digest not in known]
        others = [each for each in reading.alternative_readings if each.digest not in known and each.name not in ended]
        return reading._replace(calls=calls, alternative_readings=others)

    def _ends_inside_a_call(self, text: str) -> bool:
        """It does if one more character changes the call."""
        return _digests(self._protocol.read(f"{text}x").calls) != _digests(self._protocol.read(text).calls)


def _cut_copy(copy: str, text: str, kept: int, ending: str) -> str:
    """A copy has all of the text, or one part of it."""
    start = text.rfind(copy)
    if start < 0:
        return text[:kept] + ending
    end = start + len(copy)
    return text[start : min(kept, end)] + (ending if start <= kept < end or kept == end == len(text) else "")


def _digests(calls: list[Call]) -> list[str]:
    return [call.digest for call in calls]
