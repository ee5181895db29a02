"""An event in one readable line, for the log, webhooks and a run's story. Arguments and results stay out of it."""

import json
import logging
from functools import lru_cache

from checkrein.core.events import SIDE_REQUESTS, Event, EventType
from checkrein.core.figures import count
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.usage import Priced
from checkrein.runs.model import Run
from checkrein.telemetry.stop_wording import amount_in_words, limit_in_words, provider_failure_in_words

UNGUARDED_ADVICE = 'Describe its format under "text_calls" in the policy, or confine it with exec --sandbox.'

_WITH_A_COST = (EventType.TURN_COMPLETED, *SIDE_REQUESTS)
_NOT_LOGGED = frozenset(
    {EventType.FACT_CHANGED, EventType.REQUEST_EDITED, EventType.RUN_RESUMED, EventType.SESSION_LABELLED}
    | {EventType.SNAPSHOT_TAKEN, EventType.TASK_JUDGED, EventType.TOOLS_EDITED}
    # These have no words, and come with every turn.
    | {EventType.RUN_STARTED, EventType.TURN_STARTED, EventType.CALL_PROPOSED, EventType.CALL_RELEASED}
    | {EventType.CALL_RESULT_SEEN}
)
_MOST_CHARS = 600
_MOST_NAMES = 5
_SCOPES = {"run": " for the rest of the run", "similar": " and similar calls"}
_WITHHELD_BECAUSE = {
    "denied": "another call in its reply was refused",
    "unapproved": "nobody answered in time",
    "simulated": "another call in its reply was simulated",
    "undecided": "a check gave no verdict",
    "stopped": "the run was stopped",
}
_UNFINISHED_TURNS = {
    "hung_up": "the agent hung up before the reply ended",
    "cancelled": "the reply was cut off",
    "lost": "the proxy died before the reply ended",
}

log = logging.getLogger("checkrein")


def log_event(run: Run, event: Event) -> None:
    if event.type not in _NOT_LOGGED and (line := narrate(event.type, event.data)):
        log.log(logging.INFO if is_routine(event.type, event.data) else logging.WARNING, "%s %s", run.id, line)
    if event.type in _WITH_A_COST and event.data["priced"] is not Priced.EXACT:
        _warn_once_of_price(event.data.get("model", run.model), event.data["priced"], event.data.get("priced_like"))


def is_routine(type: EventType, data: Json) -> bool:
    """Whether the event changed nothing for the agent, and calls for nobody's attention."""
    match type:
        case EventType.CHECK_COMPLETED:
            return bool(data["outcome"] == "passed")
        case EventType.TURN_COMPLETED:
            return not data["failed"]
        case EventType.RUN_COMPLETED | EventType.SNAPSHOT_TAKEN | EventType.FACT_CHANGED:
            return True
        case _:
            return data.get("verdict") == "allow"


@lru_cache(maxsize=1024)
def _warn_once_of_price(model: str, priced: Priced, like: str | None) -> None:
    if priced is Priced.UNKNOWN:
        what = "has no price, so its cost is unknown"
    elif like:
        what = f"is not in the price table, so its cost is estimated at the rates of {like}"
    else:
        what = "used something that the price table has no rate for, so its cost is estimated"
    log.warning('The model "%s" %s. You can give it a price under "prices" in the policy.', model, what)


def narrate(type: EventType, data: Json) -> str:
    """Empty if the event needs no line."""
    would = "" if data.get("enforced", True) else "would "
    match type:
        case EventType.CALL_DECIDED:
            verdict = "allow" if data["verdict"] == "allow" else f"{would}{data['verdict']}"
            line = f"{verdict} {data['tool']} ({_rules_in_words(data)}) {data['reason']}".rstrip()
        case EventType.CALL_WITHHELD if data["verdict"] != "deny":
            line = f"withhold {data['tool']}: {why_withheld(data)}"
        case EventType.CALL_TIMED_OUT:
            line = f"{data['tool']} timed out: no result within tool_timeout"
        case EventType.APPROVAL_REQUESTED if not data["again"]:
            line = f"{data['tool']} waits for a person: checkrein approvals approve|reject {data['approval']}"
        case EventType.APPROVAL_DECIDED:
            what = f"{data['tool']}{_SCOPES.get(data['scope'], '')} ({data['approval']})"
            line = f"{data['by']} {data['state']} {what}" + (f": {data['note']}" if data["note"] else "")
        case EventType.APPROVAL_CLOSED:
            line = f"the approval of {data['tool']} is {data['state']} ({data['approval']})"
        case EventType.REQUEST_REFUSED:
            line = f"{would}refuse a request: {data['message']}"
            line += f" ({where})" if (where := deciding_file(data)) else ""
        case EventType.OUTPUT_CAPPED:
            line = f"{would}cap the result of {data['tool']}: {data['chars']:,} characters to {data['max_chars']:,}"
        case EventType.TURN_COMPLETED if data["failed"]:
            line = provider_failure_in_words(data)
        case EventType.TURN_COMPLETED:
            line = _UNFINISHED_TURNS.get(data["outcome"], "")
        case EventType.TURN_STEERED if data["cause"] == "answer_rejected":
            line = "the answer was rejected, and the model was asked again"
        case EventType.TURN_STEERED:
            line = "the model was told, and asked again"
        case EventType.REQUEST_EDITED:
            line = _edits_in_words(data)
        case EventType.OUTPUT_REDACTED:
            line = f"{would}mask secrets in the result of {data['tool']}: {data['secrets']}"
        case EventType.OUTPUT_WITHHELD:
            line = f"withhold the result of {data['tool']} ({_rules_in_words(data)}) {data['reason']}".rstrip()
        case EventType.CHECK_COMPLETED:
            line = _check_in_words(data)
        case EventType.CONTEXT_CLEARED:
            line = f"clear {data['results']} used results: {data['chars']:,} characters"
        case EventType.CONTEXT_SUMMARIZED:
            line = f"summarise {data['turns']} turns: {data['chars']:,} characters to {data['summary_chars']:,}"
        case EventType.SUMMARY_FAILED | EventType.SUMMARY_SKIPPED:
            line = f"no summary: {data['reason']}"
        case EventType.TOOLS_EDITED if data["hidden"]:
            line = f"hide tools from the model: {_first_names(data['hidden'])}"
        case EventType.SESSION_LABELLED:
            line = f"the session is labelled {data['label']}"
        case EventType.FACT_CHANGED:
            name = f"{data['fact']} {data['key']}".rstrip()
            line = f"{name}: {fact_in_words(data) if 'value' in data else 'forgotten'}"
        case EventType.TOOLS_CROWDED:
            line = f"the request offers {data['count']} tools, and models choose worse among so many"
        case EventType.DRIFT_DETECTED if data["what"] == "tools":
            changes = (f"{key} {', '.join(data[key])}" for key in ("added", "removed", "changed") if data[key])
            line = f"drift in the agent's tools: {'; '.join(changes)}"
        case EventType.DRIFT_DETECTED:
            before, after = (data[key] or "none" for key in ("before", "after"))
            line = f"drift in the {data['what'].replace('_', ' ')}: {before} became {after}"
        case EventType.BUDGET_WARNED:
            line = f"{would}warn the model: {data['limit']} is nearly reached"
        case EventType.BUDGET_NEARLY_SPENT:
            used, most = (amount_in_words(data["limit"], data[key]) for key in ("used", "maximum"))
            line = f"{data['limit']} is nearly spent: {used} of {most}"
        case EventType.REPEAT_WARNED:
            line = f"{would}warn the model: {data['tool']} repeated {data['count']} times"
        case EventType.SANDBOX_BLOCKED:  # Its reason names a path or a host, so only a stored event may have one.
            line = f"blocked: {data['reason']}" if "reason" in data else "the sandbox blocked something."
        case EventType.SNAPSHOT_TAKEN:
            line = f"snapshot before the calls of turn {data['turn']}" if data["turn"] else "snapshot at the end"
            line += f", without {_first_names(data['left_out'])}" if data["left_out"] else ""
        case EventType.SNAPSHOT_FAILED:
            line = f"no snapshot was taken: {data['reason']}"
        case EventType.RUN_UNGUARDED:
            line = f"unguarded: {data['reason'].rstrip('.')}. {UNGUARDED_ADVICE}"
        case EventType.TASK_JUDGED:
            line = f"the task's accept on this answer: {data['acceptance']}"
        case EventType.RUN_RESUMED:
            line = "the run went on after all"
        case EventType.RUN_COMPLETED:
            line = "succeeded: final_answer"
        case EventType.RUN_STOPPED | EventType.LIMIT_REPORTED:
            line = f"{'stopped' if type == EventType.RUN_STOPPED else 'would stop'}: {data['stop_reason']}"
            if "maximum" in data:
                line += f" ({limit_in_words(data)})"
            elif "limit" in data:
                line += f" ({data['limit']}) {data.get('fault', '')}".rstrip()
            line += f", set by {where}" if (where := deciding_file(data)) else ""
            line += f" by {data['by']}" if data.get("by") else ""
        case _:
            line = ""
    return printable(line, _MOST_CHARS)


def why_withheld(data: Json) -> str:
    """For a call that was not itself denied."""
    if data["cause"] == "unapproved" and data["verdict"] != "ask":
        return "another call in its reply was not approved"
    return _WITHHELD_BECAUSE.get(data["cause"], str(data["cause"]))


def fact_in_words(fact: Json) -> str:
    return json.dumps(fact["value"], ensure_ascii=False) + (" (sum)" if fact["is_sum"] else "")


def deciding_file(data: Json) -> str:
    """Empty unless there were two that could have decided."""
    if "baseline" not in data:
        return ""
    return f"the baseline {data['policy']}" if data["baseline"] else str(data["policy"])


def _rules_in_words(data: Json) -> str:
    where = deciding_file(data)
    return f"rule {', '.join(data['rules'])}" + (f" in {where}" if where else "")


def _check_in_words(data: Json) -> str:
    subject = f"the {data['of']} of {data['tool']}" if data["tool"] else f"the {data['of']}"
    line = f"check {data['check']} on {subject}: {data['outcome']}"
    if data["failure"]:
        line += f", which counts as a yes ({data['failure']})"
    is_only_reported = data["effect"] and data["outcome"] != "passed" and not data["enforced"]
    return f"{line}, and would {data['effect']}" if is_only_reported else line


def _edits_in_words(data: Json) -> str:
    """Bounds on the temperature and the output are left out, since they come with every turn."""
    edits = [
        "secrets_masked" in data and f"mask {count(data['secrets_masked'], 'secret')} in the user's text",
        "messages_left_out" in data and f"leave out {count(data['messages_left_out'], 'refused message')}",
        "final_turn" in data and f"turn tools off for the {data['final_turn']}'s last turn",
    ]
    return "; ".join(each for each in edits if each)


def _first_names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
