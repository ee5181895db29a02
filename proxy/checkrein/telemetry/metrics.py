"""Prometheus metrics. docs/reference/telemetry.md lists them."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from checkrein.core.events import SIDE_REQUESTS, Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import BoundedNames
from checkrein.core.usage import Priced
from checkrein.runs.approvals import ApprovalState
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.telemetry.new_series import ZeroFirst
from checkrein.telemetry.store_gauges import StoreGauges
from checkrein.telemetry.worker_metrics import WorkerMetrics, adds_up

_SECONDS = [0.01 * 2**power for power in range(16)]
_MINUTES = [1.0, 5, 15, 30, 60, 120, 240, 600, 1800, 3600]
_MILLISECONDS = [0.00025 * 2**power for power in range(12)]
_DIALECTS = ("chat", "responses", "messages", "gemini", "invoke", "converse", "interactions", "ollama")
# Half of a plain turn's events.
_NOT_COUNTED = frozenset({EventType.TURN_STARTED, EventType.CALL_PROPOSED, EventType.CALL_RELEASED})
_OUTCOMES = ("replied", "provider_error", "broken", "hung_up", "cancelled", "lost", "unfetched", "not_sent")


class _WithoutEmptyOwners(Collector):
    """Leaves out an empty `team` or `key`. Prometheus does so itself, but other readers would see another series."""

    def __init__(self, source: Collector) -> None:
        self._source = source

    def collect(self) -> Iterator[Metric]:
        for family in self._source.collect():
            for sample, label in product(family.samples, ("team", "key")):
                if sample.labels.get(label) == "":
                    del sample.labels[label]
            yield family


class Metrics:
    content_type = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        self.of_workers = WorkerMetrics(registry)
        self._zero_first = ZeroFirst(_WithoutEmptyOwners(self.of_workers))
        ProcessCollector(registry=registry)
        self.store_gauges = StoreGauges()
        registry.register(self.store_gauges)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"checkrein_{name}", meaning, labels, registry=registry)

        def team_counter(name: str, meaning: str, *labels: str) -> Counter:
            return counter(name, meaning, "team", *labels)

        def histogram(name: str, meaning: str, buckets: list[float], *labels: str) -> Histogram:
            return Histogram(f"checkrein_{name}_seconds", meaning, labels, registry=registry, buckets=buckets)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"checkrein_{name}", meaning, labels, registry=registry)

        self._runs_started = team_counter("runs_started", "Runs that began.")
        self._runs = team_counter("runs", "Runs that ended.", "state", "stop_reason")
        self._turns = team_counter("turns", "Turns that ended.", "dialect", "outcome")
        self._tokens = team_counter("tokens", "Tokens used.", "model", "direction")
        self._cost = team_counter("cost_usd", "Dollars spent on models whose price is known or estimated.", "model")
        self._estimated_cost = team_counter("cost_estimated_usd", "The part of that cost which is estimated.", "model")
        self._priced = team_counter("turns_priced", "Turns that used tokens, by how well priced.", "model", "priced")
        self._verdicts = team_counter("verdicts", "Verdicts on calls.", "verdict", "rule", "tool", "enforced")
        self._capped = counter("outputs_capped", "Tool results that were cut.", "tool")
        self._cut = counter("output_chars_cut", "Characters that tool results had beyond their cap.", "tool")
        self._warnings = counter("repeat_warnings", "Warnings to a model that it is in a loop.")
        self._steered = counter("turns_steered", "Turns after which the model was asked again.", "cause")
        self._masked = counter("secrets_masked", "Secrets that were masked in tool results.", "tool")
        self._cleared = counter("context_chars_cleared", "Characters of used results that were cleared.")
        self._approvals = team_counter("approvals", "Approvals that reached each state.", "state")
        self._results = counter("tool_results", "Results of released calls.", "tool", "status")
        self._load_failures = counter("policy_load_failures", "Edits of the policy that did not load.")
        self._denials = team_counter("denials", "Calls that were denied, and not merely reported.")
        self._limits = team_counter("limits_reached", "Runs that a limit stopped.", "limit")
        self._provider_errors = counter("provider_errors", "Turns in which the provider failed.", "dialect", "status")
        self._drift = counter("drift", "Changes to an agent's tools, system prompt or served model.", "what")
        self._unguarded = team_counter("runs_unguarded", "Runs that seemed to act in a way that could not be read.")
        self._blocked = counter("sandbox_blocks", "Reads, writes and connections that a sandbox was seen to block.")
        self._snapshots = counter("snapshots", "Snapshots of a workspace.", "outcome")
        self._checks = counter("checks", "Texts that a check was asked about.", "check", "of", "outcome")
        self._summaries = counter("summaries", "Summaries of old turns, made or not.", "outcome")
        self._webhooks = team_counter("webhook_messages", "Posts to webhooks, and messages given up.", "outcome")
        self.policy_current = gauge("policy_current", "1 if each policy in force is the one on disk.")
        self._config_current = gauge("config_current", "1 if what is in force is what is on disk.", "what")
        self._config_failures = counter("config_load_failures", "Edits of teams or keys that did not load.", "what")
        self._duration = histogram("turn_duration", "From admission to verdict.", _SECONDS, "dialect")
        self._first_chunk = histogram("provider_first_chunk", "Until the provider's first byte.", _SECONDS, "dialect")
        self._approval_wait = histogram("approval_wait", "Until it was decided or lapsed.", _MINUTES, "state")
        self._check_duration = histogram("check_duration", "Until a check's judge had answered.", _SECONDS, "check")
        self.overhead = histogram("overhead", "The proxy's own time before and after the provider's.", _MILLISECONDS)
        for what in ("teams", "provider_keys"):
            self.note_reload(what, succeeded=True)
        self._limit, self._status, self._team = BoundedNames(), BoundedNames(), BoundedNames()
        self._model, self._tool, self._rule = BoundedNames(), BoundedNames(), BoundedNames()
        self._started_teams: set[str] = set()
        # The library checks and converts the labels each time, and ours are bounded.
        self._series = cache(lambda metric, *labels: metric.labels(*labels))
        self._start_known_series()

    def start_team_series(self, teams: Iterable[str]) -> None:
        """Those that alerts are likely to watch. A team's turns have too many combinations to list them all."""
        for team in {self._team(each) if each else "" for each in teams} - self._started_teams:
            self._started_teams.add(team)
            for each in (self._runs_started, self._denials, self._unguarded):
                each.labels(team)
            for reason in StopReason:
                self._runs.labels(team, reason.state, reason)
            for scope, unit in product(("run", "session"), ("turns", "tool_calls", "tokens", "usd", "time")):
                self._limits.labels(team, f"limits.{scope}.{unit}")
            for scope, unit in product(("key", "team", "user"), ("turns", "tokens", "usd")):
                self._limits.labels(team, f"limits.{scope}.{unit}")
            for state in ApprovalState:
                self._approvals.labels(team, state)
            for outcome in ("delivered", "failed", "dropped"):
                self._webhooks.labels(team, outcome)

    def _start_known_series(self) -> None:
        """Known series are at 0 from the start, so their first event shows at once and to every scraper."""
        self.start_team_series([""])
        for dialect, outcome in product(_DIALECTS, _OUTCOMES):
            self._turns.labels("", dialect, outcome)
        for cause in ("denied", "simulated", "answer_rejected"):
            self._steered.labels(cause)
        for what in ("tools", "system_prompt", "model"):
            self._drift.labels(what)
        for outcome in ("taken", "failed"):
            self._snapshots.labels(outcome)

    def observe(self, run: Run, event: Event) -> None:
        if event.type in _NOT_COUNTED:
            return
        data, team = event.data, self._team(run.team) if run.team else ""
        if event.type in SIDE_REQUESTS and data["input_tokens"]:
            self._observe_usage(team, self._model(data["model"]), data)
        match event.type:
            case EventType.RUN_STARTED:
                self._series(self._runs_started, team).inc()
            case EventType.RUN_COMPLETED | EventType.RUN_STOPPED:
                self._series(self._runs, team, data["stop_reason"].state, data["stop_reason"]).inc()
                if data.get("limit", "limits.idle") != "limits.idle":
                    self._series(self._limits, team, self._limit(data["limit"])).inc()
            case EventType.TURN_COMPLETED:
                model, dialect = self._model(data.get("model", run.model)), data.get("dialect", "")
                self._series(self._turns, team, dialect, data["outcome"]).inc()
                self._series(self._duration, dialect).observe(event.at - data["started_at"])
                self._observe_usage(team, model, data)
                if data["failed"]:
                    self._series(self._provider_errors, dialect, self._status(str(data["status"]))).inc()
                elif data["first_chunk_after"] is not None:
                    self._series(self._first_chunk, dialect).observe(data["first_chunk_after"])
            case EventType.CHECK_COMPLETED:
                check = self._rule(data["check"])
                self._series(self._checks, check, data["of"], data["outcome"]).inc()
                self._series(self._check_duration, check).observe(data["ended_at"] - data["started_at"])
            case EventType.CONTEXT_SUMMARIZED:
                self._series(self._summaries, "made").inc()
            case EventType.SUMMARY_FAILED | EventType.SUMMARY_SKIPPED:
                self._series(self._summaries, event.type.removeprefix("summary.")).inc()
            case EventType.CALL_DECIDED:
                rule, tool = self._rule(data["rules"][0]), self._tool(data["tool"])
                self._series(self._verdicts, team, data["verdict"], rule, tool, str(data["enforced"]).lower()).inc()
                if data["verdict"] == "deny" and data["enforced"]:
                    self._series(self._denials, team).inc()
            case EventType.CALL_RESULT_SEEN if not data["late"]:
                self._series(self._results, self._tool(data["tool"]), data["status"]).inc()
            case EventType.CALL_TIMED_OUT:
                self._series(self._results, self._tool(data["tool"]), "timeout").inc()
            case EventType.APPROVAL_REQUESTED if not data["again"]:
                self._series(self._approvals, team, "pending").inc()
            case EventType.APPROVAL_DECIDED | EventType.APPROVAL_CLOSED:
                self._series(self._approvals, team, data["state"]).inc()
                if data["requested_at"] is not None:
                    self._series(self._approval_wait, data["state"]).observe(event.at - data["requested_at"])
            case EventType.DRIFT_DETECTED:
                self._series(self._drift, data["what"]).inc()
            case EventType.OUTPUT_CAPPED if data["enforced"]:
                tool = self._tool(data["tool"])
                self._series(self._capped, tool).inc()
                self._series(self._cut, tool).inc(data["chars"] - data["max_chars"])
            case EventType.REPEAT_WARNED if data["enforced"]:
                self._warnings.inc()
            case EventType.TURN_STEERED:
                self._series(self._steered, data["cause"]).inc()
            case EventType.OUTPUT_REDACTED if data["enforced"]:
                self._series(self._masked, self._tool(data["tool"])).inc(data["secrets"])
            case EventType.CONTEXT_CLEARED:
                self._cleared.inc(data["chars"])
            case EventType.RUN_UNGUARDED:
                self._series(self._unguarded, team).inc()
            case EventType.SANDBOX_BLOCKED:
                self._blocked.inc()
            case EventType.SNAPSHOT_TAKEN | EventType.SNAPSHOT_FAILED:
                self._series(self._snapshots, event.type.removeprefix("snapshot.")).inc()

    def _observe_usage(self, team: str, model: str, turn: Json) -> None:
        """A model with no price gets no cost series, which would read as $0."""
        self._series(self._tokens, team, model, "input").inc(turn["input_tokens"])
        self._series(self._tokens, team, model, "output").inc(turn["output_tokens"])
        if turn["input_tokens"] or turn["output_tokens"]:
            self._series(self._priced, team, model, turn["priced"]).inc()
        if turn["priced"] is not Priced.UNKNOWN:
            self._series(self._cost, team, model).inc(turn["usd"])
        if turn["priced"] is Priced.ESTIMATED:
            self._series(self._estimated_cost, team, model).inc(turn["usd"])

    def note_policy_load(self, succeeded: bool) -> None:
        self._load_failures.inc(not succeeded)

    def note_reload(self, what: str, succeeded: bool) -> None:
        self._config_current.labels(what).set(succeeded)
        self._config_failures.labels(what).inc(not succeeded)

    def note_webhook(self, team: str, outcome: str, count: int) -> None:
        self._webhooks.labels(self._team(team) if team else "", outcome).inc(count)

    def own_counts(self) -> list[Metric]:
        """What a worker reports to the main process."""
        return list(filter(adds_up, self._registry.collect()))

    def render(self, will_return: bool = False) -> bytes:
        """A first scrape may be a person's only look, so it gets every count unless it is known that more follow."""
        self._zero_first.is_on |= will_return
        text = generate_latest(self._zero_first)
        self._zero_first.is_on = True
        return text
