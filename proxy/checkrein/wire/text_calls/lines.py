"""Labelled lines, as in ReAct: `Action: NAME`, and then `Action Input: ...` or the input on the same line."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from checkrein.core.calls import Call
from checkrein.wire.text_calls.arguments import readings_of
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.syntax import MAX_CALLS, Found, Syntax, TooMuchError, text_call

_FILLER = r"[\s\d*]"  # As in `**Action 2** :`.
_NAME = re.compile(r"[\s*`\"'\[]*+([^\s()\[\]{}:*`\"',|]+)[*`\"']*")


def label_pattern(label: str) -> str:
    words = f"(?:{_FILLER}|_)*+".join(map(re.escape, label.rstrip(": ").split()))
    return words + (rf"{_FILLER}*+:(?:\*\*(?=\s))?" if label.endswith(":") else "")


class Lines(Syntax):
    def openings(self) -> list[Pieces]:
        label = self.format.call
        if not label.endswith(":"):
            return [literal(label.split()[0])]
        first, *others = label.rstrip(": ").split()
        pieces = literal(first)
        if others:  # Any amount of filler may come between the words.
            return [[*pieces, rf"(?:{_FILLER}|_|{re.escape(others[0][0])})"]] if len(first) > 4 else [pieces]
        return [[*pieces, f"{_FILLER}{{0,20}}", ":"], [*pieces, *[_FILLER] * 21]]

    def find(self, text: str) -> Iterator[Found]:
        labels = list(islice(self._call.finditer(text), MAX_CALLS + 1))
        if len(labels) > MAX_CALLS:
            raise TooMuchError
        for label, following in zip(labels, [*labels[1:], None], strict=False):
            input_label = self._input.search(text, label.end())
            if input_label is None or (following and following.start() < input_label.start()):
                yield from self._on_one_line(text, label)
            if input_label:
                is_nearest = not following or following.start() >= input_label.start()
                yield from self._with_input(text, label, input_label, is_nearest)

    def _with_input(
        self, text: str, label: re.Match[str], input_label: re.Match[str], is_nearest: bool
    ) -> Iterator[Found]:
        names = self._names(text[label.end() : input_label.start()])
        if not is_nearest:  # It may be a word in a sentence, but some parsers pair it with the next input.
            names = [each for each in names if each in self.tools or (not self.tools and _starts_a_line(text, label))]
        if not names:
            return
        end = found.start() if (found := self._next_label.search(text, input_label.end())) else len(text)
        inputs = readings_of(text[input_label.end() : end])
        if text[end:].strip():  # Most parsers take everything up to the end of the reply.
            inputs += readings_of(text[input_label.end() :])
        first, *others = [text_call(name, each) for name in names for each in inputs]
        yield (
            Found(label.start(), end, [first], others)
            if is_nearest
            else Found(label.start(), end, (), [first, *others])
        )

    def _on_one_line(self, text: str, label: re.Match[str]) -> Iterator[Found]:
        """`NAME[input]`, `NAME: input`, `NAME(key=value)` or `NAME {...}`."""
        name = _NAME.match(text, label.end())
        if not name or not (name[1] in self.tools or (not self.format.input and _starts_a_line(text, label))):
            return
        end = found.start() if (found := self._next_label.search(text, name.end())) else len(text)
        rest = text[name.end() : end].strip(" \t")
        line = rest.partition("\n")[0].strip()
        calls: list[Call] = []
        if line.startswith("[") and "]" in rest:
            line = line[1 : line.rfind("]")] if "]" in line else rest[1 : rest.rfind("]")]
        elif line.startswith("(") and ")" in rest:
            from checkrein.wire.text_calls.python import written_call

            calls = written_call(name[1], rest[: rest.rfind(")") + 1], self.tools)
            line = rest[1 : rest.rfind(")")]
        else:
            rest, line = rest.lstrip(":|] \t\n"), line.lstrip(":|] \t")
            line = rest if rest.startswith(("{", "```")) else line
        first, *others = calls or [text_call(name[1], each) for each in readings_of(line)]
        yield Found(label.start(), end, [first], others)

    def _names(self, written: str) -> list[str]:
        """Some parsers take the whole line, and some its first word."""
        line = written.strip()[:1000].partition("\n")[0].strip("*`\"'[] \t\r")
        word = found[1] if (found := _NAME.match(line)) else line
        if line in self.tools or word in self.tools:
            return [each for each in dict.fromkeys((line, word)) if each in self.tools]
        return [each for each in dict.fromkeys((word, line)) if each]

    @cached_property
    def _call(self) -> re.Pattern[str]:
        label = label_pattern(self.format.call)
        return re.compile(rf"{label}|(?<!\w)(?i:{label})")

    @cached_property
    def _input(self) -> re.Pattern[str]:
        return re.compile(label_pattern(self.format.input) if self.format.input else "(?!)", re.IGNORECASE)

    @cached_property
    def _next_label(self) -> re.Pattern[str]:
        answer = self.format.answer.partition("{")[0].strip().rpartition("\n")[2]
        labels = filter(None, [self.format.call, *self.format.result, answer, "Thought:"])
        closing = f"|{re.escape(self.format.end)}" if self.format.end else ""
        return re.compile(rf"\n[ \t*]{{0,9}}(?:{'|'.join(map(label_pattern, labels))}){closing}|\n```\s*\Z")


def _starts_a_line(text: str, label: re.Match[str]) -> bool:
    return not text[max(0, label.start() - 20) : label.start()].rpartition("\n")[2].strip(" \t*#->`")
