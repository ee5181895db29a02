"""Cutting a script into tokens.

tree-sitter-bash is given only the result. Left to the raw text it misses commands that bash runs, as in
``echo `a` `b` ``, `echo \\ #; b`, a line that starts with a backslash, and an indented heredoc.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.model import UnreadableError
from checkrein.policy.shell.tokens import MAX_STEPS, Computed, Redirect, Text, Token, Word, bare_text
from checkrein.policy.shell.words import AMBIGUOUS, INVALID, WordScanner

_BLANKS = lazy_regex(r"(?:[ \t]|\\\n)*+")
_SPACE = lazy_regex(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
# Most arguments are plain, or plainly quoted.
_PLAIN_ARGUMENT = lazy_regex(r"""(?:([\w./:@%+,=-]+)|'([^']*)'|"([^"\\$`]*)")(?:[ \t]+|(?=\n|\Z))""")
_PLAIN_PROGRAM = lazy_regex(r"([\w./-]+)(?:[ \t]+|(?=\n|\Z))")
_OPERATOR = lazy_regex(r"\n|&&|\|\||;;&|;;|;&|\|&|[|;()]|&(?!>)")
_REDIRECT = lazy_regex(r"([0-9]+|\{\w+\}|)(<<<|<<-|<<|<&|<>|>>|>&|>\||[<>](?!\())|()(&>>|&>)")
_SPLIT_OPERATOR = lazy_regex(r"(?:\\\n)++[<>(&|-]")
_IN_A_TEST = lazy_regex(r"&&|\|\||[\n|()]|[<>](?!\()")
_TIMED = lazy_regex(r"(?:[ \t]+(?:-p|--)(?=\s))*+(?=[ \t]+(?!-))")
_LINE, _CONTINUED_LINE = lazy_regex(r"[^\n]*\n?"), lazy_regex(r"(?:[^\\\n]|\\.?)*+\n?", re.DOTALL)
_ESCAPE = lazy_regex(r"(\\.)|\\\n")
_ARRAY = lazy_regex(r"\w+\+?=")

_CLOSERS = frozenset(["}", "done", "fi", "esac", ")"])
_HEADS = frozenset(["for", "select", "case", "function"])
_KEYWORDS = frozenset(["if", "then", "elif", "else", "while", "until", "do", "{", "!"]) | _CLOSERS | _HEADS
_NO_PROGRAMS = _KEYWORDS | {"coproc", "time"}


class _Next(Enum):
    COMMAND = auto()  # Only here is a keyword a keyword.
    ARGUMENT = auto()
    NAME = auto()  # After for, select, case or function.
    IN = auto()
    PATTERN = auto()


class _Heredoc(NamedTuple):
    redirect: Redirect
    delimiter: str
    expands: bool


class _TokenList:
    """The tokens so far, and what kind of word is expected next."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.next = _Next.COMMAND
        self.heredocs: list[_Heredoc] = []
        self.open_parentheses = 0
        self._head = ""

    def add_operator(self, operator: str) -> None:
        if self.next is _Next.PATTERN:
            self.next = _Next.COMMAND if operator == ")" else _Next.PATTERN
            if operator == "\n":
                return
        elif self.next is _Next.IN and operator == "\n":
            return
        else:
            self.open_parentheses += (operator == "(") - (operator == ")")
            self.next = _Next.PATTERN if operator in (";;", ";&", ";;&") else _Next.COMMAND
        self.tokens.append(Token(operator))

    def add_word(self, word: Word) -> None:
        text, last = bare_text(word), self.tokens[-1].syntax if self.tokens else ""
        if self.next is _Next.ARGUMENT:
            self.tokens[-1].words.append(word)
        elif self.next is _Next.COMMAND and text in _KEYWORDS:
            self.tokens.append(Token(text))
            self.next, self._head = _Next.NAME if text in _HEADS else _Next.COMMAND, text
        elif self.next is _Next.IN and text == "in":
            self.tokens += [Token(text)] if self._head == "case" else [Token(text), Token()]
            self.next = _Next.PATTERN if self._head == "case" else _Next.ARGUMENT
        elif self.next is _Next.IN:
            self.next = _Next.COMMAND
            self.tokens.append(Token(";"))
            self.add_word(word)
        elif self.next is _Next.PATTERN and text == "esac" and last not in ("(", "|"):
            self.tokens.append(Token(text))
            self.next = _Next.COMMAND
        else:
            self.tokens.append(Token(words=[word]))
            after_a_name = _Next.COMMAND if self._head == "function" else _Next.IN
            self.next = {_Next.COMMAND: _Next.ARGUMENT, _Next.NAME: after_a_name}.get(self.next, self.next)

    def add_redirect(self, redirect: Redirect) -> None:
        if self.next not in (_Next.COMMAND, _Next.ARGUMENT):
            raise UnreadableError(INVALID)
        if self.next is _Next.COMMAND and not self._follows_a_compound_command():
            self.tokens.append(Token())
            self.next = _Next.ARGUMENT
        self.tokens[-1].redirects.append(redirect)

    def _follows_a_compound_command(self) -> bool:
        last = self.tokens[-1].syntax if self.tokens else "\n"
        return last in _CLOSERS or not last


class Lexer(WordScanner):
    def tokens(self, in_parentheses: bool = False) -> list[Token]:
        script = _TokenList()
        while self._take(_SPACE) and self._peek():
            self._budget.spend()
            if script.next is _Next.COMMAND and self._plain_command(script):
                continue
            if script.next is _Next.ARGUMENT and self._plain_arguments(script.tokens[-1].words):
                continue
            if (
                self._peek(2) == "(("
                and script.next in (_Next.COMMAND, _Next.NAME)
                and self._arithmetic_command(script)
            ):
                continue
            if operator := self._take(_OPERATOR):
                self._refuse_a_split_operator(operator[0])
                script.add_operator(operator[0])
                if in_parentheses and script.open_parentheses < 0 and not script.heredocs:
                    return script.tokens[:-1]
                if operator[0] == "\n":
                    self._heredoc_bodies(script, in_parentheses)
            elif redirect := self._take(_REDIRECT):
                self._redirect(script, redirect[2] or redirect[4], redirect[1] or "")
            else:
                self._command_word(script)
        if in_parentheses or script.heredocs:
            raise UnreadableError(INVALID)
        return script.tokens

    def _plain_command(self, script: _TokenList) -> bool:
        plain = _PLAIN_PROGRAM.match(self._source, self._at)
        if not plain or plain[1] in _NO_PROGRAMS:
            return False
        self._at, script.next = plain.end(), _Next.ARGUMENT
        script.tokens.append(Token("", [[Text(plain[1], False)]]))
        self._budget.spend(2 if self._plain_arguments(script.tokens[-1].words) else 1)
        return True

    def _plain_arguments(self, words: list[Word]) -> bool:
        before = len(words)
        while len(words) < MAX_STEPS and (plain := _PLAIN_ARGUMENT.match(self._source, self._at)):
            words.append([Text(plain[plain.lastindex or 0], not plain[1])])
            self._at = plain.end()
        return len(words) > before

    def _refuse_a_split_operator(self, operator: str) -> None:
        if operator != "\n" and _SPLIT_OPERATOR.match(self._source, self._at):
            raise UnreadableError(AMBIGUOUS)

    def _required_word(self) -> Word:
        if self._peek() == "#" or not (word := self._word()):
            raise UnreadableError(INVALID)
        return word

    def _command_word(self, script: _TokenList) -> None:
        word = self._required_word()
        text, starts_a_command = bare_text(word), script.next is _Next.COMMAND
        if self._peek() == "(" and _ARRAY.fullmatch(text):
            word.append(self._array())
        if starts_a_command and text == "[[":
            script.tokens.append(Token(words=[word, *self._test()]))
        elif starts_a_command and text == "coproc":
            raise UnreadableError("a coprocess can be fed commands later")
        # The keyword `time` stands before a whole pipeline, and changes nothing about it.
        elif not (starts_a_command and text == "time" and self._take(_TIMED)):
            script.add_word(word)

    def _arithmetic_command(self, script: _TokenList) -> bool:
        """`((...))`, alone or after `for`."""
        start = self._at
        if not (arithmetic := self._arithmetic(2, quoted=True)):
            return False
        # To a plain sh it is two subshells, so it must not look like a command.
        text = self._source[start : self._at]
        if re.search(r"\w[ \t]+[\w./~]", text) or not re.search(r"[=<>+;]|--\)|\(--", text):
            raise UnreadableError(AMBIGUOUS)
        counting = Token(words=[[Text("let", True)], [arithmetic]])
        if script.next is _Next.NAME:
            script.tokens[-1:], script.next = [Token("while"), counting], _Next.IN
        else:
            script.tokens.append(counting)
        return True

    def _array(self) -> Computed:
        elements: list[Word] = []
        self._at += 1
        while self._take(_SPACE) and self._peek() != ")":
            if self._peek() == "\n":
                self._budget.spend()
                self._at += 1
            else:
                elements.append(self._required_word())
        self._at += 1
        if self._peek() == "#":
            raise UnreadableError(AMBIGUOUS)
        return Computed([part for word in elements for part in word], quoted=False, elements=elements)

    def _test(self) -> list[Word]:
        """The rest of `[[ ... ]]`, in which operators are only words."""
        words: list[Word] = []
        while not words or bare_text(words[-1]) != "]]":
            self._budget.spend()
            self._take(_BLANKS)
            operator = self._take(_IN_A_TEST)
            words.append([Text(operator[0], True)] if operator else self._required_word())
        return words

    def _redirect(self, script: _TokenList, operator: str, descriptor: str) -> None:
        self._refuse_a_split_operator(operator)
        self._take(_BLANKS)
        # `>&-` closes the stream, and what follows it is the next word even with no space between.
        is_closing = operator[-1] == "&" and self._take(re.compile("-"))
        redirect = Redirect(operator, [Text("-", False)] if is_closing else self._required_word(), descriptor)
        script.add_redirect(redirect)
        if operator in ("<<", "<<-"):
            texts = [part for part in redirect.target if isinstance(part, Text)]
            if len(texts) < len(redirect.target):
                raise UnreadableError(AMBIGUOUS)
            expands = not any(part.quoted for part in texts)
            script.heredocs.append(_Heredoc(redirect, "".join(part.text for part in texts), expands))

    def _heredoc_bodies(self, script: _TokenList, in_parentheses: bool) -> None:
        for redirect, delimiter, expands in script.heredocs:
            lines = []
            while True:
                if not ((found := self._take(_CONTINUED_LINE if expands else _LINE)) and found[0]):
                    raise UnreadableError("a heredoc does not end")
                self._budget.spend(found[0].count("\\") // 10 if expands else 0)
                line = _ESCAPE.sub(r"\1", found[0]) if expands and "\\\n" in found[0] else found[0]
                line = line.lstrip("\t") if redirect.operator == "<<-" else line
                if line.removesuffix("\n") == delimiter:
                    break
                if in_parentheses and line.startswith(delimiter) and ")" in line:  # To bash, this ends it too.
                    raise UnreadableError(AMBIGUOUS)
                lines.append(line)
                self._budget.spend(len(lines) % 10 == 0)
            body = "".join(lines)
            redirect.target = self._scanner_for(body)._in_quotes("") if expands else [Text(body, True)]
        script.heredocs.clear()
