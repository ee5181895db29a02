"""The lines of a text that say something."""

import re

# A label, a tag, a field's heading or a fence, with nothing after it.
_MARKUP = re.compile(r"[\w ]{1,30}:|</?[\w-]{1,40}>|\[\[ ## \w{1,40} ## \]\]|```\w{0,20}")


def lines_with_content(text: str) -> list[str]:
    """Clients add, move and drop the other lines as they rewrite a conversation."""
    return [line for line in map(str.strip, text.splitlines()) if line and not _MARKUP.fullmatch(line)]
