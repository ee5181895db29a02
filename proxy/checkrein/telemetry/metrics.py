"""Prometheus metrics. docs/telemetry.md lists them."""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from checkrein.core.events import Event, EventType
from checkrein.runs.model import Run

MAX_LABEL_VALUES = 200
_SECONDS = [0.01 * 2**power for power in range(16)]


class _BoundedLabel:
    """Names come from agents and models, and each new one would be a new series for ever."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, value: str) -> str:
        if len(self._seen) < MAX_LABEL_VALUES - 1:
            self._seen.add(value)
        return value if value in self._seen else "other"


class Metrics:
    content_type = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"checkrein_{name}", meaning, labels, registry=registry)

        self._runs_started = counter("runs_started", "Runs that began.")
        self._runs = counter("runs", "Runs that ended.", "state", "stop_reason")
        self._turns = counter("turns", "Turns that ended.", "dialect", "outcome")
        self._tokens = counter("tokens", "Tokens used.", "model", "direction")
        self._cost = counter("cost_usd", "Dollars spent on models that have a price.", "model")
        self._verdicts = counter("verdicts", "Verdicts on calls.", "verdict", "rule", "tool", "enforced")
        self._capped = counter("outputs_capped", "Tool results that were cut.", "tool")
        self._cut = counter("output_chars_cut", "Characters that tool results had beyond their cap.", "tool")
        self._warnings = counter("repeat_warnings", "Warnings to a model that it is in a loop.")
        self._steered = counter("turns_steered", "Turns after which the model was asked again.", "cause")
        self._masked = counter("secrets_masked", "Secrets that were masked in tool results.", "tool")
        self._cleared = counter("context_chars_cleared", "Characters of used results that were cleared.")
        self._approvals = counter("approvals", "Approvals that reached each state.", "state")
        self._results = counter("tool_results", "Results of released calls.", "tool", "status")
        self._load_failures = counter("policy_load_failures", "Edits of the policy that did not load.")
        self._policy_current = Gauge(
            "checkrein_policy_current", "1 if the policy in force is the one on disk.", registry=registry
        )
        self._duration = Histogram(
            "checkrein_turn_duration_seconds",
            "From admission to verdict.",
            ["dialect"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._policy_current.set(1)
        self._model, self._tool, self._rule = _BoundedLabel(), _BoundedLabel(), _BoundedLabel()

    def observe(self, run: Run, event: Event) -> None:
        data = event.data
        match event.type:
            case EventType.RUN_STARTED:
                self._runs_started.inc()
            case EventType.RUN_COMPLETED | EventType.RUN_STOPPED:
                self._runs.labels(data["stop_reason"].state, data["stop_reason"]).inc()
            case EventType.TURN_COMPLETED:
                model, dialect = self._model(data.get("model", run.model)), data.get("dialect", "")
                self._turns.labels(dialect, data["outcome"]).inc()
                self._duration.labels(dialect).observe(event.at - data["started_at"])
                self._tokens.labels(model, "input").inc(data["input_tokens"])
                self._tokens.labels(model, "output").inc(data["output_tokens"])
                self._cost.labels(model).inc(data["usd"] or 0)
            case EventType.CALL_DECIDED:
                rule, tool = self._rule(data["rules"][0]), self._tool(data["tool"])
                self._verdicts.labels(data["verdict"], rule, tool, str(data["enforced"]).lower()).inc()
            case EventType.CALL_RESULT_SEEN if not data["late"]:
                self._results.labels(self._tool(data["tool"]), data["status"]).inc()
            case EventType.CALL_TIMED_OUT:
                self._results.labels(self._tool(data["tool"]), "timeout").inc()
            case EventType.APPROVAL_REQUESTED if not data["again"]:
                self._approvals.labels("pending").inc()
            case EventType.APPROVAL_DECIDED | EventType.APPROVAL_CLOSED:
                self._approvals.labels(data["state"]).inc()
            case EventType.OUTPUT_CAPPED if data["enforced"]:
                tool = self._tool(data["tool"])
                self._capped.labels(tool).inc()
                self._cut.labels(tool).inc(data["chars"] - data["max_chars"])
            case EventType.REPEAT_WARNED if data["enforced"]:
                self._warnings.inc()
            case EventType.TURN_STEERED:
                self._steered.labels(data["cause"]).inc()
            case EventType.OUTPUT_REDACTED if data["enforced"]:
                self._masked.labels(self._tool(data["tool"])).inc(data["secrets"])
            case EventType.CONTEXT_CLEARED:
                self._cleared.inc(data["chars"])

    def note_policy_load(self, succeeded: bool) -> None:
        self._policy_current.set(succeeded)
        self._load_failures.inc(not succeeded)

    def render(self) -> bytes:
        return generate_latest(self._registry)
