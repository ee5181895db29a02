"""Labelled lines, as in ReAct: `Action: NAME`, and then `Action Input: ...` or the input on the same line."""

import re
from collections.abc import Iterator
from functools import cached_property

from checkrein.core.calls import Call
from checkrein.wire.text_calls.arguments import readings_of
from checkrein.wire.text_calls.bounds import WorkLeft
from checkrein.wire.text_calls.markers import COLON, FILLER, Pieces, label_pattern, literal
from checkrein.wire.text_calls.python import read_one_call
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

_NAME = re.compile(r"[\s*`\"'\[<]*+([^\s()\[\]{}<>:*`\"',|]{1,200}+)[*`\"'>]*+")


class Lines(Syntax):
    def openings(self) -> list[Pieces]:
        first, *others = self.format.call.rstrip(": ").split()
        if others or not self.format.call.endswith(":"):
            return [literal(first)]
        return [[*literal(first), f"{FILLER}{{0,20}}", COLON], [*literal(first), *[FILLER] * 21]]

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        label = self._call.search(text)
        while label:
            work.scan(len(text) - label.end())
            following, input_label = self._call.search(text, label.end()), self._input.search(text, label.end())
            is_nearest = input_label is not None and not (following and following.start() < input_label.start())
            if not is_nearest:
                yield from self._on_one_line(text, label, work)
            if input_label:
                yield from self._with_input(text, label, input_label, is_nearest, work)
                # A stricter parser passes over a label that is not spelled exactly.
                exact = text.find(f"\n{self.format.input} ", label.end())
                if exact >= input_label.end() and (later := self._input.search(text, exact)):
                    yield from self._with_input(text, label, later, False, work)
            label = following

    def _with_input(
        self, text: str, label: re.Match[str], input_label: re.Match[str], is_nearest: bool, work: WorkLeft
    ) -> Iterator[Found]:
        names = self._names(text[label.end() : input_label.start()])
        if not is_nearest:  # It may be a word in a sentence, but some parsers pair it with the next input.
            names = [each for each in names if self._is_a_tool(each, text, label)]
        if not names:
            return
        end = self._end(text, input_label.end())
        inputs = readings_of(text[input_label.end() : end], work)
        if text[end:].strip(" \t\r\n`"):  # Most parsers take everything up to the end of the reply.
            inputs += readings_of(text[input_label.end() :], work)
        calls = [text_call(name, each) for name in names for each in inputs]
        likeliest = 1 if is_nearest else 0
        yield Found(label.start(), end, calls[:likeliest], calls[likeliest:])

    def _on_one_line(self, text: str, label: re.Match[str], work: WorkLeft) -> Iterator[Found]:
        """`NAME[input]`, `NAME: input`, `NAME(key=value)` or `NAME {...}`."""
        name = _NAME.match(text, label.end())
        if not name or not self._is_a_tool(name[1], text, label):
            return
        end = self._end(text, name.end())
        rest = text[name.end() : end].strip(" \t")
        if self.format.input and not (name[1] in self.tools and re.match(r"[(\[{:|]|\s*\Z", rest)):
            return
        line = rest.partition("\n")[0].strip()
        calls: list[Call] = []
        if line.startswith("[") and "]" in rest:
            line = line[1:-1] if line.endswith("]") else rest[1 : rest.rfind("]")]
        elif line.startswith("(") and ")" in rest:
            calls = read_one_call(name[1], rest[: rest.rfind(")") + 1], self.tools, work)
            line = rest[1 : rest.rfind(")")]
        else:
            rest, line = rest.lstrip(":|], \t\n"), line.lstrip(":|], \t")
            line = rest if rest.startswith(("{", "```")) else line
        calls = calls or [text_call(name[1], each) for each in readings_of(line, work)]
        yield Found(label.start(), end, calls[:1], calls[1:])

    def _is_a_tool(self, name: str, text: str, label: re.Match[str]) -> bool:
        if name in self.tools or name in self.format.final_tools:
            return True
        starts_a_line = not text[max(0, label.start() - 20) : label.start()].rpartition("\n")[2].strip(" \t*#->`")
        return starts_a_line and name.lower() not in ("none", "n/a", "null")

    def _names(self, written: str) -> list[str]:
        """Some parsers take the whole line, and some its first word."""
        line = written.strip()[:1000].partition("\n")[0].strip("*`\"'[] \t\r")
        word = found[1] if (found := _NAME.match(line)) else line
        spellings = [each for each in dict.fromkeys((line, word)) if each]
        return [each for each in spellings if each in self.tools or each in self.format.final_tools] or spellings

    def _end(self, text: str, start: int) -> int:
        return found.start() if (found := self._next_label.search(text, start)) else len(text)

    @cached_property
    def _call(self) -> re.Pattern[str]:
        label = label_pattern(self.format.call)
        return re.compile(rf"{label}|(?<!\w)(?i:{label})" if self.format.call.endswith(":") else label)

    @cached_property
    def _input(self) -> re.Pattern[str]:
        return re.compile(label_pattern(self.format.input) if self.format.input else "(?!)", re.IGNORECASE)

    @cached_property
    def _next_label(self) -> re.Pattern[str]:
        answer = self.format.answer.partition("{")[0].strip().rpartition("\n")[2]
        labels = filter(None, [self.format.call, *self.format.result, answer, "Thought:"])
        closing = f"|{re.escape(self.format.end)}" if self.format.end else ""
        return re.compile(rf"\n[ \t*]{{0,9}}(?:{'|'.join(map(label_pattern, labels))}){closing}")
