"""Aider's edits, which write to the files that they name, and the commands that go with them."""

import re
from collections.abc import Iterator
from itertools import accumulate

from checkrein.core.text_formats import EDIT_TOOL, SHELL_TOOL
from checkrein.wire.text_calls.blocks import FENCE, OTHER_SHELLS, SHELLS
from checkrein.wire.text_calls.bounds import WorkLeft
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

_SEARCH = re.compile(r"<{5,9} SEARCH>?")
_DIVIDER = re.compile(r"={5,9}")
_END = re.compile(r">{5,9} REPLACE|={5,9}")
_FENCE_END = re.compile(r"```.*")
_SHELL_FENCES = tuple(FENCE + each for each in (*SHELLS, *OTHER_SHELLS) if each != "console")
_OTHER_FENCES = ("<source>", "<code>", "<pre>", "<codeblock>", "<sourcecode>")


class EditBlocks(Syntax):
    def openings(self) -> list[Pieces]:
        return [literal(self.format.call)] if self.format.call else [literal("<<<<<"), *map(literal, _SHELL_FENCES)]

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        lines = text.splitlines(keepends=True)
        work.step(len(lines))
        starts = [0, *accumulate(map(len, lines))]
        read = self._fenced if self.format.call else self._searches
        yield from read(lines, starts)

    def _fenced(self, lines: list[str], starts: list[int]) -> Iterator[Found]:
        """A diff, or else the whole new text of the file that the line above names."""
        at = 0
        while at < len(lines):
            end = at
            if lines[at].startswith(self.format.call):
                end = next((each for each in range(at + 1, len(lines)) if lines[each].startswith(FENCE)), len(lines))
                body = "".join(lines[at + 1 : end])
                if self.format.call == FENCE:
                    paths = _paths_above(lines[max(0, at - 1) : at])
                    calls = [text_call(EDIT_TOOL, {"path": path, "content": body}) for path in paths]
                else:
                    calls = [text_call("apply_patch", body)]
                yield Found(starts[at], starts[end], calls)
            at = end + 1

    def _searches(self, lines: list[str], starts: list[int]) -> Iterator[Found]:
        at, paths = 0, list[str]()
        while at < len(lines):
            line, end = lines[at].strip(), at
            if _SEARCH.fullmatch(line):
                paths = _paths_above(lines[max(0, at - 3) : at]) or paths
                divider = _next(lines, at + 1, _DIVIDER)
                end = _next(lines, divider + 1, _END)
                change = {"search": "".join(lines[at + 1 : divider]), "replace": "".join(lines[divider + 1 : end])}
                calls = [text_call(EDIT_TOOL, {"path": path} | change) for path in paths]
                yield Found(starts[at], starts[end], calls[:1], calls[1:])
            elif line.startswith(_SHELL_FENCES) and not any(
                _SEARCH.match(each.strip()) for each in lines[at + 1 : at + 3]
            ):
                end = _next(lines, at + 1, _FENCE_END)
                # Each line is run by itself, so none is the text of a here-document.
                commands = (each.strip() for each in lines[at + 1 : end])
                calls = [text_call(SHELL_TOOL, {"command": each}) for each in commands if each and each[0] != "#"]
                yield Found(starts[at], starts[end], calls)
            at = end + 1


def _next(lines: list[str], start: int, pattern: re.Pattern[str]) -> int:
    return next((at for at in range(start, len(lines)) if pattern.fullmatch(lines[at].strip())), len(lines))


def _paths_above(lines: list[str]) -> list[str]:
    """The nearest line that is no fence names the file, and so may the fences themselves."""
    paths = []
    for line in map(str.strip, reversed(lines)):
        if not line.startswith((FENCE, *_OTHER_FENCES)):
            paths.append(line.rstrip(":").lstrip("#").strip().strip("`").strip("*"))
            break
        if re.search(r"[./]", tag := re.sub(r"^(`+|<\w+>)", "", line)):
            paths.append(tag)
    return [each for each in paths if each and each != "..."]
