"""Telling what a person wrote from what a known client has added to it."""

from collections.abc import Iterable

# Clients put files, the output of commands, results of background work and their own reminders inside these.
_TAGS = (
    *("system-reminder", "task-notification", "bash-stdout", "bash-stderr", "local-command-stdout"),  # Claude Code
    *("environment_context", "user_instructions", "user_shell_command", "skill", "subagent_notification"),  # Codex
    *("state_snapshot", "session_context"),  # Gemini CLI
    "tool_response",
)
_ADDITIONS = (
    *((f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    ("# AGENTS.md instructions", "</INSTRUCTIONS>"),
)
# A text that begins so is the client's throughout: a summary after a compaction, or a skill.
_OPENINGS = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "Base directory for this skill:",
)


def typed_by_the_user(text: str) -> str:
    text = _without(_ADDITIONS, text)
    return "" if text.lstrip().startswith(_OPENINGS) else text


def without_reminders(text: str) -> str:
    return _without([("<system-reminder>", "</system-reminder>")], text)


def _without(additions: Iterable[tuple[str, str]], text: str) -> str:
    """Each kind is taken from its first opening to its last closing, since a quoted file may hold a closing too."""
    spans = [(text.find(opening), text.rfind(closing), len(closing)) for opening, closing in additions]
    kept, position = [], 0
    for start, end, closing_chars in sorted(span for span in spans if 0 <= span[0] < span[1]):
        kept.append(text[position:start])
        position = max(position, end + closing_chars)
    return " ".join([*kept, text[position:]])
