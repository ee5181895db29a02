"""What checkrein writes into a reply, and how to know it when a client sends it back."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from checkrein.core.calls import Call, Verdict
from checkrein.core.text import printable

# Conversations in progress hold these, so they must stay as they are.
_DENIED = "[checkrein] Denied: "
_NOT_APPROVED = "[checkrein] Not approved yet: "
QUESTION = "[checkrein] Approval needed for "
_CLOSING = " No tool call in this reply was run."
WAITING = "[checkrein] Waiting for a person to approve "
STEERED = "[checkrein] Blocked, and the model was asked to find another way: "

_OPENING = re.compile("|".join(map(re.escape, (_DENIED, _NOT_APPROVED, QUESTION))))
_APPROVAL_ID = re.compile(r"^\S.*\((apr_[0-9a-f]+)\)$", re.MULTILINE)
_STATUS_LINE = re.compile(rf"(?:\n\n)?{re.escape(WAITING)}.*\n?|(?:\A\n+)?{re.escape(STEERED)}.*\n*")
_MOST_CALLS_NAMED = 10


class AskedCall(NamedTuple):
    """A call that needs a person."""

    call: Call
    verdict: Verdict
    approval: str  # The approval's id.
    arguments: list[str]  # The arguments, as lines for that person to read.


def denial_notice(denied: Iterable[tuple[Call, Verdict]]) -> str:
    return _DENIED + _explain_all(denied) + _CLOSING


def unapproved_notice(asked: Iterable[tuple[Call, Verdict]]) -> str:
    return f"{_NOT_APPROVED}{_explain_all(asked)} Once a person approves, the same call will go through.{_CLOSING}"


def unreleased_notice() -> str:
    """For a call in a stored reply or history, of which there is no record that it was released."""
    return f"{_DENIED}a stored tool call that was not released to this agent.{_CLOSING}"


def waiting_line(asked: Sequence[AskedCall], names_rules: bool = True) -> str:
    if not names_rules:
        return f"{WAITING}this.\n"
    named = [
        f"{_explain(call, verdict)} ({printable(' '.join(arguments))}) "
        f"To decide: checkrein approvals approve {approval} (or reject)."
        for call, verdict, approval, arguments in asked[:_MOST_CALLS_NAMED]
    ]
    return WAITING + " ".join(" ".join(named).split()) + "\n"


def chat_question(asked: Sequence[AskedCall], names_rules: bool = True) -> str:
    """Arguments are indented, so that a client shows them as they are and not as Markdown."""
    paragraphs = [f"{QUESTION}{_names(each.call for each in asked)}."]
    for call, verdict, approval, arguments in asked:
        heading = _explain(call, verdict) if names_rules else _names([call])
        paragraphs.append(" ".join(f"{heading} ({approval})".split()))
        paragraphs.append("\n".join(f"    {line}" for line in arguments))
    # A word joiner keeps a call's own text from ending the question early.
    text = "\n\n".join(paragraphs).replace(_CLOSING, f" \u2060{_CLOSING[1:]}")
    return f'{text}\n\nReply "yes" to go ahead, or "no" with any reason.{_CLOSING}'


def approvals_asked_in(text: str) -> list[str]:
    """The ids of the approvals that a reply's closing question asks about, if it has one."""
    return _APPROVAL_ID.findall(text[text.find(QUESTION) :]) if QUESTION in text and _CLOSING in text else []


def without_question(text: str) -> str:
    """Replace our question with its outcome, so that the model knows that its call did not run."""
    before, _, question = text.partition(QUESTION)
    if _CLOSING not in question:
        return text
    names, after = question.partition("\n")[0].removesuffix("."), question.partition(_CLOSING)[2]
    return f"{before}(My call to {names} was not run. The user was asked about it and did not agree to it.){after}"


def steered_line(denied: Iterable[tuple[Call, Verdict]]) -> str:
    return STEERED + " ".join(_explain_all(denied).split())


def denial_result(verdict: Verdict) -> str:
    advice = "Do not repeat it or disguise it. Find a way that respects this, or tell the user what you need."
    return f"[checkrein] This call did not run. It was denied {by_rules(verdict)} {advice}"


def unanswered_result(verdict: Verdict) -> str:
    return (
        f"[checkrein] This call was not run. It needs a person's approval {by_rules(verdict)} Nobody has answered. "
        "Do not repeat it or work around it. Carry on with the rest of the task, and say at the end what is left."
    )


def not_run_result(beside_a_denial: bool) -> str:
    cause = "was denied" if beside_a_denial else "had to be handled first"
    return (
        f"[checkrein] This call did not run, because another in the same reply {cause}. Make it again if you need it."
    )


def hidden_tool_result(names: Iterable[str]) -> str:
    listed = ", ".join(f'"{printable(name, 100)}"' for name in names)
    return f"[checkrein] Not loaded, because the policy denies every call: {listed}."


def simulation_line(calls: Iterable[Call]) -> str:
    return f"[checkrein] Simulated, and not really run: {_names(calls)}."


def repair_request(fault: str, demand: str) -> str:
    return f"[checkrein] Your answer was not accepted: {fault}. {demand} Send the whole answer again, corrected."


def find_notice(text: str, worded: Sequence[str] = ()) -> str:
    """`worded` are notices in a policy's own words."""
    if worded and (found := next((each for each in worded if text.rstrip().endswith(each)), "")):
        return found
    opening = _OPENING.search(text)
    end = text.find(_CLOSING, opening.start()) if opening else -1
    return text[opening.start() : end + len(_CLOSING)] if opening and end >= 0 else ""


def has_status_line(text: str) -> bool:
    """A status line is for the person who reads the reply, and is never sent to the provider."""
    return WAITING in text or STEERED in text


def without_status_lines(text: str) -> str:
    return _STATUS_LINE.sub("", text)


def _names(calls: Iterable[Call]) -> str:
    return ", ".join(list(dict.fromkeys(f'"{printable(call.name, 100)}"' for call in calls))[:_MOST_CALLS_NAMED])


def _explain_all(judged: Iterable[tuple[Call, Verdict]]) -> str:
    return " ".join(list(dict.fromkeys(_explain(*each) for each in judged))[:_MOST_CALLS_NAMED])


def _explain(call: Call, verdict: Verdict) -> str:
    return f'"{printable(call.name, 100)}", {by_rules(verdict)}'


def by_rules(verdict: Verdict) -> str:
    where = f" in {printable(PurePath(verdict.policy).name, 100)}" if verdict.baseline_rules else ""
    rules = ", ".join(f'"{rule}"{where if rule in verdict.baseline_rules else ""}' for rule in verdict.rules)
    noun = "rules" if len(verdict.rules) > 1 else "rule"
    reason = verdict.reason if verdict.reason.endswith((".", "!", "?")) or not verdict.reason else f"{verdict.reason}."
    return f"by {noun} {rules}. {reason}".rstrip()
