"""Why an attempt failed, in words."""

import signal
from collections.abc import Iterator

from checkrein.cli.admin_client import AdminClient, Json
from checkrein.cli.eval.tasks import Task
from checkrein.cli.exec.summary import NO_REQUEST, failures_in, has_a_request
from checkrein.core.events import EventType
from checkrein.runs.states import State
from checkrein.runs.tasks import Acceptance
from checkrein.telemetry.narration import narrate


def exit_failure(code: int | None, timeout: float) -> str:
    """`code` is None if the agent had to be ended."""
    if code is None:
        return f"timed out after {timeout:g}s, and was ended"
    if code < 0:
        return f"the agent crashed: signal {-code} ({signal.strsignal(-code)})"
    return f"the agent exited with code {code}" if code else ""


def run_failures(admin: AdminClient, runs: list[Json]) -> Iterator[str]:
    """What `exec` takes for a failure, and a provider that the agent gave up on. `runs` has the newest first."""
    if not (runs := list(filter(has_a_request, runs))):
        yield NO_REQUEST
        return
    for reason in failures_in(runs):
        run = next((run for run in runs if reason in failures_in([run])), runs[0])
        yield _with_its_cause(reason, list(admin.items("runs", run["id"], "events")))
    if runs[0]["state"] == State.RETRY_SCHEDULED:
        yield "the last request failed at the provider"


def answer_failure(task: Task, acceptance: str) -> str:
    condition = " ".join(task.condition.split())
    match Acceptance(acceptance):
        case Acceptance.ACCEPTED:
            return ""
        case Acceptance.REJECTED:
            return f"accept is not met: {condition}"
        case Acceptance.UNDECIDED:
            return f"accept could not be evaluated: {condition}"
        case Acceptance.NO_ANSWER:
            return "the agent ended before the model gave a final answer"


def _with_its_cause(reason: str, events: list[Json]) -> str:
    for event in reversed(events):
        if reason == "denied" and event["type"] == EventType.CALL_WITHHELD and event["verdict"] == "deny":
            return f"denied: {event['tool']} (rule {', '.join(event['rules'])})"
        # A stop for a denied call names no limit, and the call before it says more.
        names_its_cause = reason != "denied" or "limit" in event
        if event["type"] == EventType.RUN_STOPPED and event["stop_reason"] == reason and names_its_cause:
            return narrate(EventType.RUN_STOPPED, event)
    return f"stopped: {reason}"
