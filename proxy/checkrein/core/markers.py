"""Recognising the text that checkrein leaves in a result where it has masked, cut or cleared something."""

import re
from typing import Any

from checkrein.core import jsontext

# A shell command may have a backslash before the closing bracket.
MARKER = re.compile(
    r"\[(?:checkrein: secret masked\\{0,4}\]"
    r"|checkrein cut \d[\d,]{0,20} (?:of \d|more (?:items|keys))"
    r"|\d{1,20} (?:cut; ask for less|more (?:items|keys) cut)\\{0,4}\]"
    r"|checkrein\\{0,4}\] Cleared to save space: .{1,100}? returned \d)"
)


def has_marker(value: Any) -> bool:
    """Whether a marker appears anywhere in a JSON value."""
    text = jsontext.dumps_unless_text(value)
    return ("[checkrein" in text or " cut" in text) and bool(MARKER.search(text))
