"""Whether a tool's result is a failure, by the markers that each client puts on one."""

import re

from checkrein.core import jsontext
from checkrein.core.conversation import Result, ResultStatus

# Markers stand at a result's edges, and its middle may be a file that merely mentions errors.
_EDGE = 300
_LARGEST_ENVELOPE = 100_000

_FAILURE = re.compile(
    r"\A\s*(?:error\b ?[:(!]|error (?:executing|calling)|an error occurred while running the tool|<tool_use_error>)"
    r"|\A\s*(?:script failed|traceback \(most recent call last\))"
    r"|^(?:process exited with code|exit code:?|<returncode>) ?-?[1-9]"
    r'|[{,]\s*"exit_code":\s*-?[1-9]',
    re.IGNORECASE | re.MULTILINE,
)
_TIMEOUT = re.compile(r"timed out|time-?out|deadline exceeded", re.IGNORECASE)
_TIMEOUT_ALONE = re.compile(
    r"\A\s*(?:the )?(?:command|tool|request|operation|execution)?\s*(?:'[^']*' |\"[^\"]*\" )?timed out\b"
    r"|\A\s*TimeoutError"
    r"|terminated command after exceeding timeout|cancelled because it exceeded the timeout",
    re.IGNORECASE,
)
_IN_EVERY_MARKER = ("error", "exit", "failed", "returncode", "timed out", "timeout", "traceback")
_NOTHING = re.compile(
    r"""|null|None|\[\]|\{\}|""|\((?:empty|no output|\w+ completed with no output)\)"""
    r"|Output: \(empty\)|No \w+ found\.?",
    re.IGNORECASE,
)


def classify(result: Result, beside_attachments: bool) -> ResultStatus:
    text, failed = _unwrap("\n".join(result.texts).strip())
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    is_suspect = _may_have_a_marker(edges)
    if is_suspect and _TIMEOUT_ALONE.search(edges):
        return ResultStatus.TIMEOUT
    if result.flagged or failed or (is_suspect and _FAILURE.search(edges)):
        return ResultStatus.TIMEOUT if _TIMEOUT.search(edges) else ResultStatus.ERROR
    return ResultStatus.EMPTY if _NOTHING.fullmatch(text) and not beside_attachments else ResultStatus.OK


def _may_have_a_marker(text: str) -> bool:
    """Much quicker than the patterns. Ignoring case, they take Turkish letters for an "i"."""
    folded = text.replace("\u0130", "i").lower().replace("\u0131", "i")
    return any(word in folded for word in _IN_EVERY_MARKER)


def _unwrap(text: str) -> tuple[str, bool]:
    """Gemini's clients and some others send `{"output": ...}` or `{"error": ...}`."""
    if not text.startswith("{") or len(text) > _LARGEST_ENVELOPE:
        return text, False
    try:
        envelope = jsontext.loads(text)
    except ValueError:
        return text, False
    if envelope.keys() in ({"output"}, {"result"}):
        (inner,) = envelope.values()
        text = inner.strip() if isinstance(inner, str) else jsontext.dumps(inner).decode()
    return text, bool(envelope.get("error"))
