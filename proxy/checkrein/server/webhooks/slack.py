"""Slack's Block Kit. Whatever these are given stays text: it can mention nobody, make no link and format nothing."""

import html
import re

from checkrein.core.jsontext import Json

# Slack refuses a whole message if one text is empty, or longer than 3,000 characters in a section, 2,000 in a field or
# 150 in a header. These leave room for what is put around it.
_LONGEST_SECTION, _LONGEST_FIELD, _LONGEST_HEADER = 2800, 1800, 140


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def header(text: str) -> Json:
    return {"type": "header", "text": _plain(text, _LONGEST_HEADER)}


def paragraph(text: str) -> Json:
    return {"type": "section", "text": _plain(text, _LONGEST_SECTION)}


def fields(values: dict[str, str]) -> Json:
    """Two columns of up to ten values. Empty ones are left out."""
    shown = [_plain(f"{name}: {value}", _LONGEST_FIELD) for name, value in values.items() if value]
    return {"type": "section", "fields": shown}


def code(text: str, if_cut: str) -> Json:
    # Three backticks would end the block, so any that follows another is spelled out.
    fitted, is_cut = _fit(re.sub("(?<=`)`", r"\\x60", text), _LONGEST_SECTION)
    return {"type": "section", "text": _markup(f"```\n{fitted}\n```" + (f"\n{if_cut}" if is_cut else ""))}


def link(url: str, label: str) -> Json:
    """Not a button, for which Slack expects an app to answer."""
    return {"type": "section", "text": _markup(f"<{escape(url)}|{label}>")}


def _plain(text: str, limit: int) -> Json:
    return {"type": "plain_text", "text": _fit(text, limit)[0], "emoji": False}


def _markup(text: str) -> Json:
    """Without `verbatim`, Slack would make links and mentions of bare URLs and of @here."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _fit(text: str, limit: int) -> tuple[str, bool]:
    """The escaped text, and whether it was cut. It is counted in UTF-16, which gives the greater length."""
    units = escape(text[: limit + 1]).encode("utf-16-le", "replace")
    kept = units[: 2 * limit].decode("utf-16-le", "ignore")
    if len(units) <= 2 * limit:
        return kept, False
    return re.sub("&[a-z]*$", "", kept) + "…", True
