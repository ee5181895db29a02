"""One readable line for each verdict, cut, failure and stop. Arguments and results stay out of it."""

import logging
from functools import lru_cache

from checkrein.core.events import SIDE_REQUESTS, Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.usage import Priced
from checkrein.runs.model import Run

UNGUARDED_ADVICE = 'Describe its format under "text_calls" in the policy, or confine it with exec --sandbox.'

_WITH_A_COST = (EventType.TURN_COMPLETED, *SIDE_REQUESTS)

log = logging.getLogger("checkrein")


def log_event(run: Run, event: Event) -> None:
    if line := narrate(event.type, event.data):
        is_routine = event.type is EventType.RUN_COMPLETED or event.data.get("verdict") == "allow"
        is_routine |= event.type is EventType.CHECK_COMPLETED and event.data["outcome"] == "passed"
        log.log(logging.INFO if is_routine else logging.WARNING, "%s %s", run.id, line)
    if event.type in _WITH_A_COST and event.data["priced"] is not Priced.EXACT:
        _warn_once_of_price(event.data.get("model", run.model), event.data["priced"], event.data.get("priced_like"))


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
    """The log line for an event, which is empty if the event needs none."""
    would = "" if data.get("enforced", True) else "would "
    match type:
        case EventType.CALL_DECIDED:
            verdict = "allow" if data["verdict"] == "allow" else f"{would}{data['verdict']}"
            line = f"{verdict} {data['tool']} ({_rules_in_words(data)}) {data['reason']}".rstrip()
        case EventType.CALL_WITHHELD if data["verdict"] != "deny":
            line = f"withhold {data['tool']}: its reply was {data['cause']}"
        case EventType.CALL_TIMED_OUT:
            line = f"{data['tool']} timed out: no result within tool_timeout"
        case EventType.APPROVAL_REQUESTED if not data["again"]:
            line = f"{data['tool']} waits for a person: checkrein approvals approve|reject {data['approval']}"
        case EventType.APPROVAL_DECIDED:
            line = f"{data['by']} {data['state']} {data['tool']} ({data['approval']}) {data['note']}".rstrip()
        case EventType.APPROVAL_CLOSED:
            line = f"the approval of {data['tool']} is {data['state']} ({data['approval']})"
        case EventType.REQUEST_REFUSED:
            line = f"{would}refuse a request: {data['message']}"
            line += f" ({where})" if (where := deciding_file(data)) else ""
        case EventType.OUTPUT_CAPPED:
            line = f"{would}cap the result of {data['tool']}: {data['chars']:,} characters to {data['max_chars']:,}"
        case EventType.TURN_COMPLETED if data["failed"]:
            line = _provider_failure(data["status"])
        case EventType.TURN_STEERED:
            line = f"ask the model again: {data['cause']}"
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
            line = f"{data['limit']} is nearly spent: {data['used']:,} of {data['maximum']:,}"
        case EventType.REPEAT_WARNED:
            line = f"{would}warn the model: {data['tool']} repeated {data['count']} times"
        case EventType.SANDBOX_BLOCKED:
            line = f"the sandbox blocked something. {data.get('reason', '')}".rstrip()
        case EventType.SNAPSHOT_FAILED:
            line = f"no snapshot was taken: {data['reason']}"
        case EventType.RUN_UNGUARDED:
            line = f"unguarded: {data['reason']} {UNGUARDED_ADVICE}"
        case EventType.RUN_COMPLETED:
            line = "succeeded: final_answer"
        case EventType.RUN_STOPPED | EventType.LIMIT_REPORTED:
            line = f"{'stopped' if type == EventType.RUN_STOPPED else 'would stop'}: {data['stop_reason']}"
            if "maximum" in data:
                line += f" ({data['limit']} is {data['maximum']:,}, with {data['used']:,} used)"
            elif "limit" in data:
                line += f" ({data['limit']}) {data.get('fault', '')}".rstrip()
            line += f", set by {where}" if (where := deciding_file(data)) else ""
        case _:
            line = ""
    return printable(line, 500)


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


def _provider_failure(status: int) -> str:
    if status < 300:
        return "the provider's reply failed" if status else "the provider did not answer"
    hint = ". Check the model's name, and whether the agent's base URL should end in /v1" if status == 404 else ""
    return f"the provider answered HTTP {status}{hint}"
