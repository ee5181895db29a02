"""Finding secrets by their shape, and masking them."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import re2

from checkrein.core import jsontext

# Results in conversations under way hold this, so it must stay as it is.
MASK = "[checkrein: secret masked]"

Span = tuple[int, int]

_TOKENS = (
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
    r"SG\.[\w-]{20,}\.[\w-]{20,}",  # SendGrid
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # A signed JSON Web Token
)
# A result may be JSON text, in which a line ends with the two characters \n. It may also number its lines.
_NEW_LINE = r"(?:\s|\\+[rnt])+(?:\d+(?:[→:|\t ]|\\+t)\s*)?"
# Only what looks like a key's body, so that a command cannot hide from an approver between the two markers.
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{_NEW_LINE}(?:[A-Za-z0-9+/=]{{20,}}|[A-Z][\w-]+: [\w,.-]+))+"
    rf"(?:(?:{_NEW_LINE}[A-Za-z0-9+/=]+){{0,2}}{_NEW_LINE}-----END [A-Z ]*-----)?"
)
# The one group of each is the secret.
_SHAPES = (
    rf"(?:^|[^A-Za-z0-9]|\\[nrt])({'|'.join(_TOKENS)})",
    f"({_PRIVATE_KEY})",
    r"""://[\w.%-]{0,64}:([^\s/@"'\\$`<>{};|&]{3,128})@\w""",
    r"""(?i:aws_?secret_?(?:access_?)?key)[\\"' ]*[=:][\\"' ]*([A-Za-z0-9+/]{40})""",
    r"""(?i:authorization[\\"' ]*:[\\"' ]*(?:bearer|basic|token)) ([\w.~+/=-]{16,})""",
    r"AccountKey=([A-Za-z0-9+/=]{40,})",  # Azure
)
_SHORTEST = 9


def compile_pattern(expression: str) -> Any:
    """Raises ValueError, with the cause, for what RE2 cannot read."""
    quiet = re2.Options()
    quiet.log_errors = False
    try:
        return re2.compile(expression, quiet)
    except re2.error as error:
        raise ValueError(f"this is not a valid RE2 pattern: {error.args[0].decode(errors='replace')}.") from None


@cache
def _known() -> tuple[Any, Any]:
    """For text, and for bytes."""
    expression = "|".join(_SHAPES)
    return compile_pattern(expression), re2.compile(expression.encode())


class Masker:
    def __init__(self, own_patterns: Iterable[str] = ()) -> None:
        self._own = list(map(compile_pattern, own_patterns))

    def find(self, text: str) -> list[Span]:
        """In order, and with no overlap."""
        if len(text) < _SHORTEST and not self._own:
            return []
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # A lone surrogate becomes one question mark.
        spans = [found.span(found.lastindex) for found in _known()[0].finditer(text)]
        spans += [found.span() for pattern in self._own for found in pattern.finditer(text) if found[0]]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def mask(self, value: Any) -> Any:
        """Every text in a JSON value. It is the same object if there is nothing to mask."""
        if isinstance(value, str):
            return mask_spans(value, self.find(value))
        if not (isinstance(value, dict | list) and (self._own or _known()[1].search(jsontext.dumps(value)))):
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
        if not isinstance(value, str):
            return self._mask_within(value)
        before = len(key) + 2
        named = [(start - before, end - before) for start, end in self.find(f"{key}: {value}") if start >= before]
        return self.mask(mask_spans(value, named))


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    if not spans:
        return text
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], MASK]
        at = end
    return "".join(pieces) + text[at:]
