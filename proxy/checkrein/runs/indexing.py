"""A run's entry in the index: what it is found by, and what it adds to the totals.

An entry is worked out from what is stored and from nothing else, so it can be made at any time, by any process.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.events import SIDE_REQUESTS, EventType
from checkrein.core.jsontext import Json
from checkrein.runs.rollups import PRICE_TOPICS, Counts, Topic, add_counts, latency_band
from checkrein.runs.search import IndexedCall, VerdictName, arguments_as_text, call_tags, fold, model_tag, one_line
from checkrein.runs.states import State

INDEXED_EVENTS = (
    EventType.CALL_PROPOSED,
    EventType.CALL_DECIDED,
    EventType.REQUEST_REFUSED,
    EventType.TURN_COMPLETED,
    *SIDE_REQUESTS,
)
_USAGE = ("turns", "input_tokens", "output_tokens", "micro_usd")

StoredEvent = tuple[int, str, float, str]  # Its seq, type and time, and its data as JSON.


class RunFigures(NamedTuple):
    """The columns of a run that its entry is made from."""

    id: str
    seq: int
    started_at: float
    team: str
    model: str
    state: str
    stop_reason: str | None
    main_thread: int | None
    open_turns: str
    turns: int
    input_tokens: int
    output_tokens: int
    micro_usd: int
    estimated: bool
    priced: str
    tool_calls: int
    denials: int
    unanswered: int
    blocked: int
    unguarded: bool
    first_snapshot: str
    files_changed: int | None


class IndexEntry(NamedTuple):
    run: str
    seq: int = -1  # The last event that it covers.
    started_at: float = 0
    team: str = ""
    tags: str = ""  # Those of its models and of all its calls.
    prompt: str = ""
    first_call: str = ""
    of_events: str = "{}"  # Counts, as JSON.
    of_run: str = "{}"  # Counts of what the run's own columns have beyond those.

    @property
    def about(self) -> str:
        return self.prompt or self.first_call

    @property
    def exists(self) -> bool:
        return self.seq >= 0

    def add_to(self, total: Counts, sign: int = 1) -> None:
        if self.exists:
            add_counts(total, jsontext.loads(self.of_events), sign)
            add_counts(total, jsontext.loads(self.of_run), sign)


class IndexUpdate(NamedTuple):
    stored: IndexEntry
    entry: IndexEntry
    calls: list[IndexedCall]  # To add to those that are stored.
    replaces_calls: bool


class EarlierCallError(Exception):
    """A call that is already in the entry got another verdict, so the entry must be made again from the start."""


def updated_entry(
    run: RunFigures, earlier: IndexEntry, events: Iterable[StoredEvent], is_served: bool
) -> tuple[IndexEntry, list[IndexedCall]]:
    """`events` are those after `earlier`. Also returns their calls."""
    reader = _EventReader(run, earlier)
    for event in events:
        reader.read(*event)
    calls = reader.finish()
    entry = IndexEntry(
        *(run.id, run.seq, run.started_at, run.team, " ".join(sorted(reader.tags)), reader.prompt, reader.first_call),
        of_events=jsontext.dumps(reader.counts).decode(),
        of_run=jsontext.dumps(_beyond_events(run, reader.counts, is_served)).decode(),
    )
    return entry, calls


@dataclass(slots=True)
class _JudgedCall:
    seq: int
    tool: str
    text: str = ""
    is_request: bool = False
    verdicts: list[tuple[int, Json]] = field(default_factory=list)


class _EventReader:
    def __init__(self, run: RunFigures, earlier: IndexEntry) -> None:
        self._run, self._is_from_start = run, not earlier.exists
        self.counts: Counts = jsontext.loads(earlier.of_events)
        self.tags = {*earlier.tags.split(), model_tag(run.model)}
        self.prompt, self.first_call = earlier.prompt, earlier.first_call
        self._calls: list[_JudgedCall] = []
        self._latest: dict[tuple[object, ...], _JudgedCall] = {}

    def read(self, seq: int, type: str, at: float, stored: str) -> None:
        if type == "turn.started" and self.prompt:
            return
        try:
            data = jsontext.loads(stored)
        except ValueError:  # How deep a parser can go depends on its stack, and one run must not hold up the index.
            return
        match type:
            case "turn.completed":
                self._add_usage(data, is_turn=not data.get("late"))
                if not data.get("late"):
                    self._count(f"latency:{latency_band(at - data.get('started_at', at))}")
            case "call.proposed":
                call = _JudgedCall(seq, data.get("tool", ""), arguments_as_text(data.get("args")))
                self._calls.append(call)
                self._latest[_identity(data)] = call
                self.first_call = self.first_call or one_line(f"{call.tool} {call.text}")
            case "call.decided":
                self._call_of(seq, data).verdicts.append((seq, data))
            case "request.refused":
                self._calls.append(_JudgedCall(seq, "", is_request=True, verdicts=[(seq, data | {"verdict": "deny"})]))
                self.tags.add(model_tag(data.get("model", "")))
            case "turn.started":
                if data.get("thread") == self._run.main_thread:
                    self.prompt = _typed_by_the_user(data.get("prompt", []))
            case _ if data.get("input_tokens"):
                self._add_usage(data, is_turn=False)

    def finish(self) -> list[IndexedCall]:
        return [self._index(call) for call in self._calls if call.verdicts]

    def _call_of(self, seq: int, verdict: Json) -> _JudgedCall:
        if call := self._latest.get(_identity(verdict)):
            return call
        if not self._is_from_start:
            raise EarlierCallError
        self._calls.append(call := _JudgedCall(seq, verdict.get("tool", "")))
        return call

    def _index(self, call: _JudgedCall) -> IndexedCall:
        """It is found by each verdict that it had, and counted once, by the last."""
        tags: list[str] = []
        rules: set[str] = set()
        for _, data in call.verdicts:
            verdict, its_rules = data["verdict"], tuple(data.get("rules", ()))
            rules.update(its_rules)
            tags += call_tags(call.tool, verdict, its_rules)
            if verdict != VerdictName.ALLOW and not data.get("enforced", True):
                tags += call_tags(call.tool, verdict := VerdictName.REPORTED, its_rules)
        for rule in rules:
            self._count(f"rule:{rule}")
        if not call.is_request:
            self._count(f"verdict:{verdict}")
            self._count(f"tool:{call.tool}")
        self.tags.update(tags)
        return IndexedCall(self._run.id, call.seq, call.verdicts[-1][0], " ".join(tags), fold(call.text))

    def _add_usage(self, data: Json, is_turn: bool) -> None:
        # A turn that was lost with its proxy names no model, and was charged at the price of the run's.
        model, usd = data.get("model", self._run.model), data.get("usd")
        input_tokens, output_tokens = data.get("input_tokens", 0), data.get("output_tokens", 0)
        self.tags.add(model_tag(model))
        self._count(f"turns:{model}", int(is_turn))
        self._count(f"input_tokens:{model}", input_tokens)
        self._count(f"output_tokens:{model}", output_tokens)
        self._count(f"micro_usd:{model}", round((usd or 0) * 1e6))
        if data.get("estimated"):
            self._count(f"{Topic.ESTIMATED_TOKENS}:{model}")
        # The first release stored no `priced`. A turn that used nothing cost nothing, whatever its model.
        topic = Topic.UNKNOWN_PRICE if usd is None else PRICE_TOPICS.get(data.get("priced", ""))
        if topic and (input_tokens or output_tokens):
            self._count(f"{topic}:{model}")

    def _count(self, key: str, amount: int = 1) -> None:
        if amount:
            self.counts[key] = self.counts.get(key, 0) + amount


def _identity(call: Json) -> tuple[object, ...]:
    return call.get("turn"), call.get("position"), call.get("call_id")


def _typed_by_the_user(texts: list[str]) -> str:
    """Coding agents put their own context first, in tags or under a heading."""
    typed = [text for each in texts if (text := each.strip()) and not text.startswith(("<", "# AGENTS.md"))]
    return one_line(typed[-1] if typed else "".join(texts[-1:]).strip())


def _beyond_events(run: RunFigures, of_events: Counts, is_served: bool) -> Counts:
    """All that belongs to no one model goes to the one that took most turns, so a run's counts add up to the run."""
    charged: dict[str, int] = {}
    turns: dict[str, int] = {}
    for key, amount in of_events.items():
        topic, _, name = key.partition(":")
        charged[topic] = charged.get(topic, 0) + amount
        if topic == "turns":
            turns[name] = amount
    model = max(
        turns, key=lambda each: (turns[each], of_events.get(f"input_tokens:{each}", 0), each), default=run.model
    )
    is_orphaned = not (is_served or run.stop_reason)
    figures = {name: getattr(run, name) - charged.get(name, 0) for name in _USAGE} | {
        "runs": 1,
        "tool_calls": run.tool_calls,
        "denials": run.denials,
        "unanswered": run.unanswered,
        "blocked": run.blocked,
        "failed": run.state == State.FAILED,
        "waiting": run.state == State.WAITING_FOR_APPROVAL,
        "orphaned": is_orphaned,
        "unguarded": run.unguarded,
        "uncounted": bool(run.first_snapshot) and run.files_changed is None,
        Topic.FILES_CHANGED: run.files_changed,
        Topic.HAS_FILE_COUNT: run.files_changed is not None,
        Topic.ESTIMATED_TOKENS: run.estimated and Topic.ESTIMATED_TOKENS not in charged,
    }
    if (price := PRICE_TOPICS.get(run.priced)) and price not in charged:
        figures[price] = 1
    if is_orphaned and run.open_turns != "[]":  # The provider charges for a turn whose end nobody recorded.
        figures[Topic.UNKNOWN_PRICE] = 1
    counts = {f"{topic}:{model}": int(amount) for topic, amount in figures.items() if amount}
    if run.stop_reason:
        counts[f"{Topic.OUTCOME}:{run.stop_reason}"] = 1
    return counts
