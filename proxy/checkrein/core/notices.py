"""The notice that stands in a reply in place of its calls, and how to know one when a client sends it back."""

from collections.abc import Iterable

from checkrein.core.calls import Call, Verdict
from checkrein.core.text import printable

# Conversations in progress hold these two, so they must stay as they are.
_OPENING = "[checkrein] Denied: "
_CLOSING = " No tool call in this reply was run."


def denial_notice(denied: Iterable[tuple[Call, Verdict]]) -> str:
    sentences = dict.fromkeys(_explain(call, verdict) for call, verdict in denied)
    return _OPENING + " ".join(list(sentences)[:10]) + _CLOSING


def find_notice(text: str) -> str:
    start = text.find(_OPENING)
    end = text.find(_CLOSING, start) if start >= 0 else -1
    return text[start : end + len(_CLOSING)] if end >= 0 else ""


def _explain(call: Call, verdict: Verdict) -> str:
    rules = ", ".join(f'"{rule}"' for rule in verdict.rules)
    noun = "rules" if len(verdict.rules) > 1 else "rule"
    reason = verdict.reason if verdict.reason.endswith((".", "!", "?")) or not verdict.reason else f"{verdict.reason}."
    return f'"{printable(call.name, 100)}", by {noun} {rules}. {reason}'.rstrip()
