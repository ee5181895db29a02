"""Finding secrets by their shape, and masking them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import re2

from checkrein.core import jsontext
from checkrein.core.held_keys import HeldKeys
from checkrein.core.personal_data import DataKind, find_personal_data
from checkrein.core.text import digest

# Results in conversations under way hold this, so it must stay as it is.
MASK = "[checkrein: secret masked]"

Span = tuple[int, int]

# These could be the middle of a word or of some base64, so they count only at the start of one.
_AT_A_BOUNDARY = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{32,}",
    r"AIza[\w-]{35}",  # Google
    r"ya29\.[\w-]{30,}",
    r"GOCSPX-[\w-]{20,}",
    r"gh[pousr]_[A-Za-z0-9]{30,}",  # GitHub
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",  # GitLab
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    r"xapp-\d-[A-Za-z0-9-]{10,}",
    r"hooks\.slack\.com/services/[\w/]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"whsec_[A-Za-z0-9+/=]{20,}",
    r"(?:npm|hf|gsk|dop_v1|shpat|ckr)_[A-Za-z0-9]{30,}",  # npm, Hugging Face, Groq, DigitalOcean, Shopify, our own
    r"pypi-AgE[\w-]{40,}",
    r"xai-[A-Za-z0-9]{40,}",
    # A first part with no bound would have each search read on to the end of the text.
    r"SG\.[\w-]{20,30}\.[\w-]{20,}",  # SendGrid
    r"eyJ[\w-]{8,200}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # A signed JSON Web Token
)
# An escape in JSON text or a URL, and a terminal's colour code, all end in a letter or a digit.
_BOUNDARY = r"^|[^A-Za-z0-9]|\\[a-z]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]{0,20}[mK]"
_PEM_OPENING = "-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
# Each pattern has one group, which captures the secret.
_SHAPES = (
    f"(?:{_BOUNDARY})({'|'.join(_AT_A_BOUNDARY)})",
    f"({_PEM_OPENING})",
    r"""://[\w.%@+-]{0,64}:([^\s/@"'\\$`<>{};|&][^\s/@"'\\`<>{};|&(]{2,128})@\w""",
    r"""(?i:aws_?secret_?(?:access_?)?key)[\\"' ]{0,9}[=:][\\"' ]{0,9}([A-Za-z0-9+/]{40})""",
    r"""(?i:authorization[\\"' ]{0,9}:[\\"' ]{0,9}(?:bearer|basic|token)) ([\w.~+/=-]{16,})""",
    r"AccountKey=([A-Za-z0-9+/=]{40,})",  # Azure
)
# A key's lines may be numbered, commented, quoted or in a diff. Only its base64 is masked, so that a command cannot
# hide from an approver between two markers.
_PEM_LINE = re.compile(r"(?:(?!-----)[\s\S]){0,150}?(?:\\+[nrt])?((?:[A-Za-z0-9+/=]|\\/){32,}+)")
_ONLY_SPACE = re.compile(r"(?:\s|\\+[nrt]?)*+")
SHORTEST_SECRET = 9  # A shorter key, such as "ollama", is an ordinary word too.
_TEXTS_REMEMBERED = 8192


def compile_pattern(expression: str) -> Any:
    """Raises ValueError, with the cause, for what RE2 cannot read."""
    quiet = re2.Options()
    quiet.log_errors = False
    try:
        return re2.compile(expression, quiet)
    except re2.error as error:
        raise ValueError(f"this is not a valid RE2 pattern: {error.args[0].decode(errors='replace')}.") from None


@cache
def _builtin_patterns() -> tuple[Any, Any]:
    """The known shapes, compiled once for text and once for bytes."""
    expression = "|".join(_SHAPES)
    return compile_pattern(expression), re2.compile(expression.encode())


class Masker:
    def __init__(
        self, own_patterns: Iterable[str] = (), secrets: Iterable[str] = (), kinds: Iterable[DataKind] = ()
    ) -> None:
        """`kinds` are the kinds of personal data that count as secrets."""
        self._own_patterns, self._kinds = list(map(compile_pattern, own_patterns)), tuple(kinds)
        self._held = secrets if isinstance(secrets, HeldKeys) else None
        self._learn(self._held.current if self._held else tuple(secrets))

    def _learn(self, secrets: tuple[str, ...]) -> None:
        unknown = [each for each in secrets if len(each) >= SHORTEST_SECRET and Masker().mask(each) != MASK]
        self._custom = [*self._own_patterns, *(compile_pattern(re2.escape(each)) for each in unknown)]
        self._finds_more = bool(self._custom or self._kinds)
        self._found: dict[str, list[Span]] = {}
        self._secrets = secrets

    def _follow_held_keys(self) -> None:
        if self._held and self._held.current is not self._secrets:
            self._learn(self._held.current)

    def find(self, text: str) -> list[Span]:
        """The spans of the secrets, in order and with no overlap."""
        self._follow_held_keys()
        if len(text) < SHORTEST_SECRET and not self._finds_more:
            return []
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # A lone surrogate becomes one question mark.
        spans: list[Span] = []
        for match in _builtin_patterns()[0].finditer(text):
            if match[0].startswith("-----BEGIN"):
                spans += _pem_body_spans(text, match.end())
            else:
                spans.append(match.span(match.lastindex))
        spans += [match.span() for pattern in self._custom for match in pattern.finditer(text) if match[0]]
        for kind in self._kinds:
            spans += find_personal_data(text, kind)
        return merge_spans(spans)

    def find_again(self, text: str) -> list[Span]:
        """`find`, for a text that comes with every request of a conversation."""
        self._follow_held_keys()
        if (spans := self._found.get(key := digest(text))) is None:
            if len(self._found) >= _TEXTS_REMEMBERED:
                self._found.clear()
            spans = self._found[key] = self.find(text)
        return spans

    def mask(self, value: Any) -> Any:
        """Mask every string in a JSON value. The same object is returned if there is nothing to mask."""
        if isinstance(value, str):
            return mask_spans(value, self.find(value))
        if self._kinds and isinstance(value, int):
            return MASK if self.find(str(value)) else value
        self._follow_held_keys()
        if not (
            isinstance(value, dict | list)
            and (self._finds_more or _builtin_patterns()[1].search(jsontext.dumps(value)))
        ):
            return value
        return self._mask_within(value)

    def _mask_within(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._mask_within, value))
        if not isinstance(value, dict):
            return self.mask(value)
        return {self.mask(key): self._mask_member(key, each) for key, each in value.items()}

    def _mask_member(self, key: str, value: Any) -> Any:
        """Some secrets are known only by the name beside them."""
        if self._kinds and isinstance(value, int):
            return value if self._mask_member(key, str(value)) == str(value) else MASK
        if not isinstance(value, str):
            return self._mask_within(value)
        before = len(key) + 2
        named = [(start - before, end - before) for start, end in self.find(f"{key}: {value}") if start >= before]
        return self.mask(mask_spans(value, named))


def _pem_body_spans(text: str, opening_end: int) -> list[Span]:
    spans: list[Span] = []
    at = opening_end + len(text[opening_end : opening_end + 20].partition("-----")[0]) + len("-----")
    while line := _PEM_LINE.match(text, at):
        start = line.start(1)
        if spans and _ONLY_SPACE.fullmatch(text, at, start):  # Adjacent lines become one span.
            start = spans.pop()[0]
        at = line.end()
        spans.append((start, at))
    return spans


def merge_spans(spans: list[Span]) -> list[Span]:
    """In order, with those that overlap or touch joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    if not spans:
        return text
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], MASK]
        at = end
    return "".join(pieces) + text[at:]
