"""What happened in a run, in a sentence or two."""

from collections.abc import Sequence

from checkrein.core.events import EventType
from checkrein.core.figures import count, duration_in_words
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words
from checkrein.runs.states import State, StopReason
from checkrein.telemetry.stop_wording import limit_in_words, provider_failure_in_words
from checkrein.telemetry.story.lines import Line, WhyRefused, tell_story

_MOST_CHARS = 900
_MOST_CHARS_OF_A_CALL = 120


def summarise(run: Json, events: Sequence[Json], lines: Sequence[Line]) -> tuple[str, str]:
    """How the run stands or ended, and what it has come to. `run` is as the admin API gives it."""
    standing = _ending(run, events, lines) if run["ended_at"] else _progress(run, events, lines)
    return printable(standing, _MOST_CHARS), _totals(run)


def _progress(run: Json, events: Sequence[Json], lines: Sequence[Line]) -> str:
    if run.get("orphaned"):
        return "It did not end, because its proxy was stopped or killed."
    if run["state"] == State.WAITING_FOR_APPROVAL:
        held = [line for line in lines if line.is_held]
        what = f"{_call(held[-1])} ({_rules(held[-1])})" if held else "its reply"
        others = f", and {count(len(held) - 1, 'more call')}" if len(held) > 1 else ""
        return f"Waiting for a person to approve {what}{others}."
    if run["state"] == State.RETRY_SCHEDULED:
        return f"Waiting for the agent to try again, since {_provider_failure(events)}."
    if run["open_turns"]:
        return f"Waiting for the model's reply in turn {run['open_turns'][-1]}."
    if awaited := [line for line in lines if line.is_awaited]:
        return f"Waiting for the result of {_call(awaited[-1])}."
    return "Waiting for the agent's next request."


def _ending(run: Json, events: Sequence[Json], lines: Sequence[Line]) -> str:
    stop = _last(events, EventType.RUN_STOPPED)
    limit = limit_in_words(stop) if "maximum" in stop else ""
    match StopReason(run["stop_reason"]):
        case StopReason.FINAL_ANSWER:
            return "Finished with an answer."
        case StopReason.DENIED | StopReason.UNPRICED:
            if stop and stop is not events[-1]:  # An approval can be rejected later, but that stopped nothing.
                events = [each for each in events if each["seq"] <= stop["seq"]]
                lines = tell_story(events)
            return _refusal(events, lines)
        case StopReason.BUDGET_EXHAUSTED:
            return f"Out of budget: {limit}."
        case StopReason.REPEATED:
            return f"Stopped in a loop: {limit}."
        case StopReason.ANSWER_REJECTED:
            return f"Its answer was rejected ({stop.get('limit')}): {stop.get('fault', '').rstrip('.')}."
        case StopReason.PROVIDER_ERROR:
            failures = f" after {count(stop['used'], 'failure')} in a row" if limit else ""
            return f"Stopped{failures} because {_provider_failure(events)}."
        case StopReason.CANCELLED:
            return f"Cancelled by {stop['by']}." if stop.get("by") else "Cancelled."
        case StopReason.ABANDONED:
            return "Abandoned: the agent did not come back within limits.idle."


def _refusal(events: Sequence[Json], lines: Sequence[Line]) -> str:
    """The last request or reply that was refused. Of a reply's calls, the one that kept the others back."""
    refused = [line for line in lines if line.refusal and line.turn]
    request = _last([each for each in events if each.get("enforced", True)], EventType.REQUEST_REFUSED)
    if request and (not refused or request["seq"] > refused[-1].seq):
        return str(request["message"])
    if not refused:
        return "Denied."
    line = min((each for each in refused if each.turn == refused[-1].turn), key=lambda each: each.refusal or 0)
    if line.refusal is WhyRefused.UNANSWERED:
        return f"Not approved in time: {_call(line)} ({_rules(line)})."
    if line.refusal is WhyRefused.REJECTED:
        return f"Rejected by {line.decided_by}: {_call(line)} ({_rules(line)})."
    return f"Denied by {_rules(line)}: {_call(line)}. {line.reason}".rstrip()


def _totals(run: Json) -> str:
    if not run["turns"]:
        return "Nothing was sent to the model."
    work = f"{count(run['turns'], 'turn')} and {count(run['tool_calls'], 'call')}"
    cost = cost_in_words(run["usd"], run.get("priced", "exact"))
    money = "at an unknown cost" if cost == "unknown" else f"for {cost}"
    others = [
        run.get("sub_threads") and count(len(run["sub_threads"]), "sub-agent"),
        run["denials"] and count(run["denials"], "denial"),
        run.get("blocked") and f"{count(run['blocked'], 'block')} by the sandbox",
        run.get("files_changed") and f"{count(run['files_changed'], 'file')} changed",
    ]
    *first, last = [each for each in others if each] or [""]
    also = last and f", with {', '.join(first)}{' and ' if first else ''}{last}"
    time = f"in {duration_in_words(run['seconds'])}" if run["ended_at"] else "so far"
    return f"{work} {time}, {money}{also}."


def _provider_failure(events: Sequence[Json]) -> str:
    failed = _last([each for each in events if each.get("failed")], EventType.TURN_COMPLETED)
    return provider_failure_in_words(failed) if failed else "the provider failed"


def _last(events: Sequence[Json], type: EventType) -> Json:
    return next((event for event in reversed(events) if event["type"] == type), {})


def _call(line: Line) -> str:
    return f"`{printable(line.text, _MOST_CHARS_OF_A_CALL)}`"


def _rules(line: Line) -> str:
    return f"rule{'s' if len(line.rules) > 1 else ''} {', '.join(line.rules)}"
