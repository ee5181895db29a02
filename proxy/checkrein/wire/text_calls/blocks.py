"""Blocks of shell or Python, in a fence or between markers."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from checkrein.core.calls import Call
from checkrein.core.text_formats import NAME, PYTHON_TOOL, SHELL_TOOL
from checkrein.wire.text_calls import elements, lenient_json
from checkrein.wire.text_calls.bounds import WorkLeft, limited
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.python import is_code, read_code
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

FENCE = "```"
SHELLS = ("sh", "bash", "shell", "zsh", "ksh", "console")
OTHER_SHELLS = ("powershell", "pwsh", "ps1", "cmd", "batch", "fish", "csh", "tcsh")
PYTHONS = ("python", "python3", "py", "ipython")
_NOT_RUN = ("text", "txt", "plaintext", "markdown", "md", "json", "yaml", "csv", "output")
_FENCE_LINE = re.compile(r"\n[ \t]*+```++(\w?)")


class Block(NamedTuple):
    start: int
    end: int
    language: str
    bodies: list[str]  # Parsers differ over where it ends. The likeliest comes first.
    is_inside_another: bool


class _Blocks(Syntax):
    languages: tuple[str, ...]

    def openings(self) -> list[Pieces]:
        return [literal(FENCE) if self._is_fenced else elements.opening_of(self.format.call)]

    def _blocks(self, text: str, work: WorkLeft) -> Iterator[Block]:
        return self._fences(text, self._fence, work) if self._is_fenced else self._between_markers(text, work)

    def _in_objects(self, text: str, work: WorkLeft) -> Iterator[tuple[int, int, str]]:
        """The text under the format's key in each JSON object, and where that object is."""
        at = text.find("{")
        while at >= 0:
            parsed = lenient_json.parse(text, at, work)
            if parsed and isinstance(code := parsed.value.get(self.format.input), str) and code.strip():
                yield at, parsed.end, code
            at = text.find("{", parsed.end if parsed else at + 1)

    def _between_markers(self, text: str, work: WorkLeft) -> Iterator[Block]:
        read_to = 0
        for opening in limited(self._marker.finditer(text)):
            work.scan(len(text) - opening.end())
            end = text.find(self.format.closing or "\n", opening.end())
            end = len(text) if end < 0 else end
            yield Block(opening.start(), end, "", [text[opening.end() : end]], opening.start() < read_to)
            read_to = max(read_to, end)

    def _fences(self, text: str, fence: re.Pattern[str], work: WorkLeft) -> Iterator[Block]:
        """Any three backticks may open a block, even those that another parser takes to close one."""
        read_to = 0
        for opening in limited(fence.finditer(text)):
            work.scan(len(text) - opening.end())
            language, start = opening["language"].lower(), opening.end()
            if not language and text.count(FENCE, 0, opening.start()) % 2:
                continue
            ends = _ends(text, start, work)
            yield Block(
                opening.start(), ends[0], language, [text[start:end] for end in ends], opening.start() < read_to
            )
            read_to = max(read_to, ends[0] + len(FENCE))

    @property
    def _is_fenced(self) -> bool:
        return self.format.call.startswith(FENCE)

    @cached_property
    def _marker(self) -> re.Pattern[str]:
        return re.compile(elements.pattern_of(self.format.call) if self.format.call else "(?!)")

    @cached_property
    def _fence(self) -> re.Pattern[str]:
        own = self.format.call.lstrip("`")
        languages = "|".join(map(re.escape, filter(None, (*self.languages, own))))
        if own == NAME:
            languages = rf"(?!(?:{'|'.join((*PYTHONS, *_NOT_RUN))})\b)\w++"
        tagged = rf"(?:\s*+(?=(?:{languages})[ \t\r]*+\n)|(?=(?:{languages})[ \t]))"
        untagged = "" if own else r"|(?=[ \t\r]*+\n)"
        return re.compile(rf"```(?:{tagged}{untagged})(?P<language>[\w+-]*+)[ \t\r]*+\n?", re.IGNORECASE)


class ShellBlocks(_Blocks):
    languages = (*SHELLS, *OTHER_SHELLS)

    def openings(self) -> list[Pieces]:
        return [literal("{")] if self.format.input else super().openings()

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        for start, end, command in self._in_objects(text, work) if self.format.input else ():
            yield Found(start, end, [text_call(SHELL_TOOL, {"command": command})])
        for block in self._blocks(text, work):
            is_shell = block.language in (*SHELLS, "", self.format.call.lstrip("`").lower())
            program = {} if is_shell else {"shell": block.language}
            commands = filter(None, (each.strip() for each in block.bodies))
            yield _found(block, [text_call(SHELL_TOOL, {"command": each} | program) for each in commands])


class PythonBlocks(_Blocks):
    languages = PYTHONS

    def openings(self) -> list[Pieces]:
        if not self.format.call:
            return [[r"\w", r"\("], literal(FENCE)]
        return [*super().openings(), literal(FENCE)] if self.format.bare else super().openings()

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        if self.tools or self.format.final_tools or self.format.bare:
            yield from self._with_tools(text, work)
            return
        for block in self._blocks(text, work):  # Each block is a program of its own.
            programs = filter(None, (each.strip("\r\n").rstrip() for each in block.bodies))
            yield _found(block, [text_call(PYTHON_TOOL, {"code": each}) for each in programs])

    def _with_tools(self, text: str, work: WorkLeft) -> Iterator[Found]:
        """The blocks are joined into one program, whose calls of tools are the calls."""
        start, end = 0, len(text)
        if self.format.input:
            text = "\n".join(code for _, _, code in self._in_objects(text, work))
        blocks = [each for each in self._blocks(text, work) if each.bodies[0].strip()]
        if not blocks and self.format.bare:
            blocks = list(self._fences(text, _ANY_PYTHON_FENCE, work))
        if blocks and not self.format.input:
            start, end = blocks[0].start, blocks[-1].end
        outermost = [each for each in blocks if not each.is_inside_another]
        programs = [
            "\n\n".join(each.bodies[at % len(each.bodies)].strip("\r\n") for each in outermost) for at in (0, 1)
        ]
        if not is_code(programs[0], work):
            programs += [body for each in blocks for body in each.bodies]
        if self.format.bare and not (blocks and is_code(programs[0], work)):
            is_bare = self.format.input or any(is_code(text + each, work) for each in ("", self.format.closing))
            programs.insert(len(programs) if blocks else 0, text if is_bare else "")
        programs = [each for each in dict.fromkeys(programs) if each.strip()]
        if programs:
            first, *others = (read_code(each, self.tools, self.format.final_tools, work) for each in programs)
            alternatives = [call for each in others for call in each.calls]
            yield Found(start, end, first.calls, alternatives, programs[0].strip(), first.answer)


_ANY_PYTHON_FENCE = re.compile(r"```(?P<language>python|py)")


def _ends(text: str, start: int, work: WorkLeft) -> list[int]:
    """At the first fence that opens a line, at the first one anywhere, and past any fences that nest."""
    anywhere = text.find(FENCE, start)
    if anywhere < 0:
        return [len(text)]
    on_lines, depth = [], 1
    for line in _FENCE_LINE.finditer(text, max(0, start - 1)):
        work.step()
        on_lines.append(max(start, line.start()))
        depth += 1 if line[1] else -1
        if not depth:
            break
    if not on_lines:
        return [anywhere] if not text[anywhere:].strip("` \t\r\n") else [anywhere, len(text)]
    if anywhere < on_lines[0] and re.match(r"```++[ \t\r]*+\n", text[anywhere : anywhere + 100]):
        return list(dict.fromkeys([anywhere, on_lines[0], on_lines[-1]]))
    is_same = not text[on_lines[0] : anywhere].strip() and anywhere >= on_lines[0]
    return list(dict.fromkeys([on_lines[0], on_lines[0] if is_same else anywhere, on_lines[-1]]))


def _found(block: Block, calls: list[Call]) -> Found:
    likeliest = 0 if block.is_inside_another else 1
    return Found(block.start, block.end, calls[:likeliest], calls[likeliest:])
