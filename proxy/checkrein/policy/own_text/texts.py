"""Whether a patch or a program puts a marker somewhere, as opposed to looking for one."""

import re

from checkrein.core.markers import MARKER, has_marker
from checkrein.core.regexes import lazy_regex
from checkrein.policy.inline.functions import may_save_a_file

_KEPT_OR_REMOVED_LINE = lazy_regex(r"^(?:[- ]|@@).*", re.MULTILINE)
_SEARCH_OPENS = lazy_regex(r"^[<-]{3,9} SEARCH\b", re.MULTILINE)
# Escaped as in a regular expression, or the first thing in a string that is looked for or compared.
_LOOKED_FOR = lazy_regex(
    r"(?:\\|(?:\b(?:replace(?:All)?|g?sub|contains|includes|test|count|find|index(?:Of)?|split|search|escape)\("
    r"|[=!]=|-replace|-Pattern) ?r?\\?[\"'`][^\"'`\n]*)\Z"
)
_TESTED_WITH_IN = lazy_regex(r"[^\"'\n]{0,80}[\"'] (?:not )?in\b")
_REDIRECTS = lazy_regex(r">(?<![=>-]>)>?+(?![&=]| ?(?:/dev/|\$null))")


def patch_adds_marker(patch: str) -> bool:
    """For a diff, Codex's format, or SEARCH and REPLACE blocks."""
    _, *blocks = _SEARCH_OPENS.split(patch)
    if blocks:
        return any(has_marker(block.partition("\n=======")[2]) for block in blocks)
    return has_marker(_KEPT_OR_REMOVED_LINE.sub("", patch))


def code_uses_marker(code: str) -> bool:
    """Whether a marker is there other than to be searched for or compared. The code may be in any language."""
    for number, found in enumerate(MARKER.finditer(code)):
        is_looked_for = _LOOKED_FOR.search(code, max(0, found.start() - 80), found.start())
        if number > 100 or not (is_looked_for or _TESTED_WITH_IN.match(code, found.end())):
            return True
    return False


def code_writes_marker(code: str) -> bool:
    return code_uses_marker(code) and may_save_a_file(code)


def unread_command_writes_marker(command: str) -> bool:
    return code_uses_marker(command) and (bool(_REDIRECTS.search(command)) or may_save_a_file(command))
