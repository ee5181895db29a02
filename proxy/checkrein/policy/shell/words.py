"""Scanning one word: its quotes, escapes and expansions. A word on which shells disagree is a doubt."""

import re
from abc import ABC, abstractmethod
from typing import Self

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.model import UnreadableError
from checkrein.policy.shell.tokens import Computed, Part, StepBudget, Substitution, Text, Token, Variable, Word

INVALID = "the command is not valid shell"
AMBIGUOUS = "shells read this quoting in different ways"

_PLAIN = lazy_regex(r"[^ \t\n|&;()<>\\'\"$`]+")
_PLAIN_IN_QUOTES = lazy_regex(r"[^\\\"$`]+")
_PLAIN_IN_BRACKETS = lazy_regex(r"[^\\'\"$`()\[\]{}<>]+")
_NAME = lazy_regex(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED = lazy_regex(r"\$\{([#!]?)([A-Za-z0-9_]+|[@*#?$!-])")
_BACKTICKS = lazy_regex(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ANSI_C = lazy_regex(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ANSI_C_ESCAPE = lazy_regex(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|.)", re.DOTALL)
_ESCAPED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class WordScanner(ABC):
    def __init__(self, source: str, budget: StepBudget) -> None:
        self._source, self._at, self._budget = source, 0, budget

    @abstractmethod
    def tokens(self, in_parentheses: bool = False) -> list[Token]: ...

    def _scanner_for(self, source: str) -> Self:
        return type(self)(source, self._budget)

    def _peek(self, length: int = 1) -> str:
        return self._source[self._at : self._at + length]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._source, self._at):
            self._at = found.end()
        return found

    def _word(self) -> Word:
        word: Word = []
        while True:
            self._budget.spend()
            if plain := self._take(_PLAIN):
                if word and isinstance(word[-1], Text) and not word[-1].quoted:  # After a line continuation.
                    word[-1] = Text(word[-1].text + plain[0], False)
                else:
                    word.append(Text(plain[0], False))
            if (parts := self._special(quoted=False)) is None:
                return word
            word += parts

    def _special(self, quoted: bool) -> Word | None:
        """What a quote, escape or expansion here stands for. None if there is no such thing here."""
        first, two = self._peek(), self._peek(2)
        if first == "\\":
            self._at += 2
            return [] if two == "\\\n" else [Text(two[-1], True)]
        if first == "'":
            if (end := self._source.find("'", self._at + 1)) < 0:
                raise UnreadableError(INVALID)
            text, self._at = self._source[self._at + 1 : end], end + 1
            return [Text(text, True)]
        if first == '"':
            self._at += 1
            return self._in_quotes('"')
        if first == "`":
            return [self._backticks(quoted, "$`\\")]
        if first == "$":
            return self._dollar(quoted)
        if two in ("<(", ">(") and not quoted:
            return [self._substitution(quoted, is_file=True)]
        return None

    def _in_quotes(self, closer: str) -> Word:
        """Up to the closer or, with none, to the end, as in a heredoc."""
        word: Word = [Text("", True)]
        while (char := self._peek()) != closer:
            self._budget.spend()
            if not char:
                raise UnreadableError(INVALID)
            if plain := self._take(_PLAIN_IN_QUOTES):
                word.append(Text(plain[0], True))
            elif char == "`":
                word.append(self._backticks(True, f"$`\\{closer}"))
            elif char == '"' or (char == "\\" and self._peek(2)[1:] not in ("$", "`", "\\", "\n", closer)):
                word.append(Text(char, True))
                self._at += 1
            else:
                word += self._special(quoted=True) or []
        self._at += 1
        return word

    def _dollar(self, quoted: bool) -> Word:
        following = self._peek(2)[1:]
        if self._peek(3) == "$((" and (arithmetic := self._arithmetic(3, quoted)):
            return [arithmetic]
        if following == "(":
            return [self._substitution(quoted)]
        if following == "{":
            return [self._braced(quoted)]
        if following == "[":
            self._at += 2
            return [Computed(self._in_brackets("[]", quoted=True), quoted, is_number=True)]
        if not quoted and (ansi := self._take(_ANSI_C)):
            if ansi[1] == "\\0" and self._source.endswith(" -d ", 0, ansi.start()):  # As in `read -d $'\0'`.
                return [Text("", True)]
            self._budget.spend(ansi[1].count("\\") // 10)
            return [Text(_ANSI_C_ESCAPE.sub(_unescape, ansi[1]), True)]
        self._at += 1
        name = self._take(_NAME)
        if self._peek(2) == "\\\n" and self._peek(3)[2:].strip():
            raise UnreadableError(AMBIGUOUS)
        if name:
            return [Variable(name[0], quoted)]
        return [] if following == '"' and not quoted else [Text("$", quoted)]

    def _substitution(self, quoted: bool, is_file: bool = False) -> Part:
        self._at += 2
        with self._budget:
            return Substitution(self.tokens(in_parentheses=True), quoted, is_file)

    def _backticks(self, quoted: bool, escapable: str) -> Part:
        if not (found := self._take(_BACKTICKS)):
            raise UnreadableError(INVALID)
        self._budget.spend(found[1].count("\\") // 10)
        escapes = {f"\\{char}": char for char in escapable} | {"\\\n": ""}
        script = re.sub(r"(?s)\\.", lambda escape: escapes.get(escape[0], escape[0]), found[1])
        with self._budget:
            return Substitution(self._scanner_for(script).tokens(), quoted)

    def _braced(self, quoted: bool) -> Part:
        if not (found := self._take(_BRACED)):
            raise UnreadableError(INVALID)
        if self._peek() == "}" and not found[1]:
            self._at += 1
            return Variable(found[2], quoted)
        start = self._at
        inside = self._in_brackets(" }", quoted)
        if self._source.endswith("@P}", start, self._at):
            raise UnreadableError("a variable is expanded as a prompt, which can run commands")
        # "${names[@]}" is several words, quotes or not.
        is_list = found[2] == "@" or "@" in self._source[start : start + 2]
        operation = self._source[start : self._at - 1]
        return Computed(inside, quoted and not is_list, found[1] == "#", found[1] + found[2], operation)

    def _arithmetic(self, opener_length: int, quoted: bool) -> Part | None:
        """None if the parentheses turn out to open two subshells."""
        start = self._at
        self._at += opener_length
        inside = self._in_brackets("()", quoted=True)
        if self._peek() != ")":
            self._at = start
            return None
        if re.search(r"\s#|;.*;.*;|\\\n", self._source[start : self._at][:1000]):
            raise UnreadableError(AMBIGUOUS)
        self._at += 1
        return Computed(inside, quoted, is_number=True, operation=self._source[start + opener_length : self._at - 2])

    def _in_brackets(self, pair: str, quoted: bool) -> Word:
        word: Word = []
        depth = 1
        with self._budget:
            while depth:
                self._budget.spend()
                start, char = self._at, self._peek()
                if plain := self._take(_PLAIN_IN_BRACKETS):
                    word.append(Text(plain[0], True))
                elif not char:
                    raise UnreadableError(INVALID)
                elif (parts := self._special(quoted)) is not None:
                    # Here single quotes may not quote at all, which matters only if they hold something special.
                    inside = self._source[start + 1 : self._at - 1]
                    if char == "'" and re.search(r"[$`\\\"(){}\[\]]" if quoted else r"\$\(|`", inside):
                        raise UnreadableError(AMBIGUOUS)
                    word += parts
                else:
                    depth += (char == pair[0]) - (char == pair[1])
                    self._at += 1
        return word


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567" or (code[0] in "xuU" and code[1:]):
        number = int(code[1:], 16) if code[0] in "xuU" else int(code, 8)
        if 0 < number < 0x80 or (code[0] in "uU" and 0 < number < 0xD800):
            return chr(number)
    elif code not in "cx":
        return _ESCAPED.get(code, escape[0])
    raise UnreadableError("an escape stands for a NUL or a raw byte")
