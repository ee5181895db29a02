"""Text as a sequence of hashed words, in which a value can be found only whole.

A word runs on through the marks inside an address, an id or a number, so `bob@example.com` is not in
`notbob@example.com.evil.test`, and 12 is not in 12.50.
"""

import hashlib
import string
import unicodedata
from collections.abc import Iterator
from typing import Any

from checkrein.core import jsontext
from checkrein.core.regexes import lazy_regex
from checkrein.policy.memory.results import parsed_if_json

WORD_BYTES = 8
# Of a longer text, only this much of its start and of its end is kept.
HEAD_CHARS, TAIL_CHARS = 100_000, 30_000
MAX_TEXT_CHARS = HEAD_CHARS + TAIL_CHARS

_WORD_CHARACTERS = string.ascii_letters + string.digits + "_.@+-/:"
_GAP = "\0"  # No value is found across one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Scripts in which an id is not set off by spaces.
_LETTERS = rf"[^\W{_UNSPACED}]++"
_JOINED = rf"{_LETTERS}(?:(?:[.@+-]++|'(?=[\w.+-]{{1,64}}@)){_LETTERS})*+"
_PLACE = r"""(?:\b[a-z][a-z0-9]{1,15}://|(?<![\w./<])[~.]{0,2}/)[^\s"'<>`]*[\w/=]"""
_WORD = lazy_regex(rf"(?P<place>{_PLACE})|{_JOINED}|\S")
_PART = lazy_regex(_JOINED)
_ESCAPED_SPACE = lazy_regex(r"\\[nrt]")
_MARKS_ALONE = lazy_regex(r"""(?<![^\s"'`\0])[^\w\s"'`\0]++(?![^\s"'`\0])""")
_DECIMAL = lazy_regex(r"\d+\.\d+")
_GROUPED_NUMBER = lazy_regex(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?:\.\d+)?\b")


def words_in_source(text: str) -> bytes:
    """JSON is read as its keys and values. The parts of a URL or a path count too, as the id in /orders/7 does."""
    parsed = parsed_if_json(text) if text.lstrip()[:1] in ("{", "[", '"') else text
    plain = _cut(_folded(_cut(_GAP.join(leaves_of(parsed, with_keys=True)))))  # Folding can lengthen a text.
    found = list(_WORD.finditer(plain))
    parts = [part for each in found if each.lastgroup for part in _PART.findall(each[0])]
    parts += [number.replace(",", "") for number in _GROUPED_NUMBER.findall(plain)]
    parts += map(_as_one_word, _MARKS_ALONE.findall(plain))
    return _hashed([*(each[0] for each in found), *(word for part in parts for word in (_GAP, part))])


def words_in_arguments(args: Any) -> bytes | None:
    """What a tool may echo. None if that is too much to keep whole, so that its result can ground nothing."""
    text = jsontext.dumps(args).decode()
    return words_in_source(text) if max(len(text), len(_folded(text[:MAX_TEXT_CHARS]))) <= MAX_TEXT_CHARS else None


def words_of_value(value: str) -> bytes:
    plain = _folded(value.replace(_GAP, "\ufffd")).strip()
    if _MARKS_ALONE.fullmatch(plain):  # The path "." is not the end of a sentence, nor "/" the middle of "and/or".
        return _hash(_as_one_word(plain))
    return _hashed([each[0] for each in _WORD.finditer(plain.removeprefix("#"))])


def leaves_of(value: Any, with_keys: bool = False) -> Iterator[str]:
    """The texts and numbers in some JSON, in order."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            pending += reversed([part for pair in each.items() for part in pair] if with_keys else list(each.values()))
        elif isinstance(each, list):
            pending += reversed(each)
        elif each is not None and not isinstance(each, bool):
            yield str(each)


def _cut(text: str) -> str:
    """A word that is cut in two must not pass for a whole one."""
    if len(text) <= MAX_TEXT_CHARS:
        return text
    return f"{text[:HEAD_CHARS].rstrip(_WORD_CHARACTERS)}{_GAP}{text[-TAIL_CHARS:].lstrip(_WORD_CHARACTERS)}"


def _as_one_word(marks: str) -> str:
    return f" {marks} "


def _folded(text: str) -> str:
    return _ESCAPED_SPACE.sub(" ", unicodedata.normalize("NFKC", text)).lower()


def _hashed(words: list[str]) -> bytes:
    hashes = {word: _hash(word) for word in set(words)}
    return b"".join(map(hashes.__getitem__, words))


def _hash(word: str) -> bytes:
    if _DECIMAL.fullmatch(word):  # 20.50 is 20.5, and 20.0 is 20.
        word = word.rstrip("0").removesuffix(".")
    return hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=WORD_BYTES).digest()
