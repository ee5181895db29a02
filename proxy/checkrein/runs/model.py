"""A run, as the store keeps it. It changes only through its own methods, and is stored whenever one has been called."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

from checkrein.core.conversation import Caller
from checkrein.core.events import Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import digest, printable
from checkrein.core.usage import Priced, Usage
from checkrein.runs.costs import Spent, least_known
from checkrein.runs.states import RESUMABLE, TRANSITIONS, IllegalTransitionError, State, StopReason
from checkrein.runs.turns import Turn

MAX_SUB_THREADS = 500
REFUSALS_REMEMBERED = 16

P = ParamSpec("P")
T = TypeVar("T")


def new_id(kind: str, now: float, after: str = "") -> str:
    """Ids sort by age. This one sorts after the id `after`, even if the clock has been set back since."""
    microseconds = int(now * 1e6)
    if after:
        microseconds = max(microseconds, int(after.removeprefix(f"{kind}_")[:13], 16) + 1)
    return f"{kind}_{microseconds:013x}{secrets.token_hex(4)}"


def _marks_changed(method: Callable[Concatenate["Run", P], T]) -> Callable[Concatenate["Run", P], T]:
    @wraps(method)
    def change(run: "Run", /, *arguments: P.args, **named: P.kwargs) -> T:
        run.is_changed = True
        return method(run, *arguments, **named)

    return change


class RunIdentity(NamedTuple):
    """What never changes about a run that has a turn, and so can be used outside a transaction."""

    id: str
    name: str
    session: str
    conversation: str
    workspace: str = ""
    is_launched: bool = False
    sandboxed: bool = False
    key: str = ""
    team: str = ""
    latest_user: str = ""  # As it was when this was read.


@dataclass(slots=True)
class Run:
    id: str
    session: str
    started_at: float
    updated_at: float
    name: str | None = None
    conversation: str = ""  # The session's id if the client chose it, and empty if we made it up.
    agent: str = ""
    model: str = ""
    key: str = ""  # The name of the agent's key.
    team: str = ""  # That key's, when the run began.
    end_user: str = ""  # Whom the agent first said that it acts for.
    latest_user: str = ""  # Whom its latest request named, if anyone.
    traceparent: str = ""  # The header of its first request.
    workspace: str = ""  # Where `exec` was run, unless the policy names a folder.
    is_launched: bool = False  # `exec` started its agent, so its workspace is on this machine.
    sandboxed: bool = False

    state: State = State.RUNNING
    stop_reason: StopReason | None = None
    ended_at: float | None = None
    resumed_at: float | None = None
    last_outcome: StopReason | None = None  # How the run ends if nothing more comes.
    refusal: str = ""  # The message for every later request, once we have stopped the run for good.
    refused: list[str] = field(default_factory=list)  # The latest requests that got that message.

    main_thread: int | None = None  # A thread is known by the number of its first turn.
    main_is_busy: bool = False  # It waits on the model or on a tool, which may be a sub-agent.
    sub_threads: list[int] = field(default_factory=list)  # The threads of sub-agents.
    open_turns: list[int] = field(default_factory=list)
    held_turns: list[int] = field(default_factory=list)  # The turns that wait for a person.

    turns: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reserved_tokens: int = 0
    estimated: bool = False  # Some turn came with no count of its tokens.
    micro_usd: int = 0
    reserved_micro_usd: int = 0
    priced: Priced = Priced.EXACT  # How well the cost of its least known turn is known.
    seconds: float = 0.0  # Its running time up to `updated_at`, less waits for a person.
    denials: int = 0
    steered: int = 0  # The denials after which the model was asked again.
    unanswered: int = 0  # The denials that were questions which nobody answered in time.
    is_unattended: bool = False  # Nobody has decided on an approval since a question last went unanswered.
    provider_errors: int = 0  # How many have come in a row.
    blocked: int = 0  # How many times the sandbox was seen to block something.
    unguarded: bool = False  # It seems to act in a way that we cannot read.

    first_snapshot: str = ""
    has_unsaved_calls: bool = False  # Calls that may write were released after its last snapshot.
    files_changed: int | None = None  # Between its first snapshot and the one at its end, if it has both.

    reported: list[str] = field(default_factory=list)  # Topics that are mentioned only once in a run.
    served_model: str = ""
    drift: list[str] = field(default_factory=list)
    seq: int = 0  # The number of its last event.
    new_events: list[Event] = field(default_factory=list, metadata={"stored": False})
    is_changed: bool = field(default=False, metadata={"stored": False})

    @classmethod
    def start(
        cls, session: str, now: float, caller: Caller, model: str, conversation: str = "", after: str = ""
    ) -> Self:
        """A new run, whose id sorts after the id `after`."""
        run = cls(
            id=new_id("run", now, after),
            session=session,
            started_at=now,
            updated_at=now,
            name=caller.run_name or None,
            conversation=conversation,
            agent=caller.agent_name,
            model=printable(model),
            key=caller.key,
            team=caller.team,
            end_user=caller.end_user,
            latest_user=caller.end_user,
            traceparent=caller.traceparent,
        )
        run.record(EventType.RUN_STARTED, now, session=session, name=run.name)
        return run

    @property
    def identity(self) -> RunIdentity:
        return RunIdentity(
            self.id,
            self.name or "",
            self.session,
            self.conversation,
            self.workspace,
            self.is_launched,
            self.sandboxed,
            self.key,
            self.team,
            self.latest_user,
        )

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def usd(self) -> float:
        return self.micro_usd / 1e6

    @property
    def trace_id(self) -> str:
        return digest("trace", self.id)

    @property
    def spent(self) -> Spent:
        money = self.micro_usd + self.reserved_micro_usd
        return Spent(self.turns, self.tool_calls, self.tokens + self.reserved_tokens, money, self.seconds)

    @property
    def can_resume(self) -> bool:
        return not self.refusal and self.stop_reason in RESUMABLE

    @property
    def can_be_joined(self) -> bool:
        """False if it was turned away for something that may since have been put right, which takes a new run."""
        return self.is_open or self.can_resume or bool(self.refusal)

    def is_idle(self, now: float, idle: float) -> bool:
        return not (self.open_turns or self.held_turns) and now - self.updated_at > idle

    def is_main_turn(self, turn: Turn, caller: Caller) -> bool:
        """Whether the turn's answer or denial is the run's. A named run has as many main threads as it likes."""
        return caller.may_be_main if self.name else turn.thread == self.main_thread and not caller.is_side_request

    @_marks_changed
    def touch(self, now: float) -> None:
        if self.is_open and not self.held_turns:
            self.seconds += max(0, now - self.updated_at)
        self.updated_at = now

    def record(self, /, type: EventType, now: float, content: Json | None = None, **data: Any) -> None:
        self.is_changed = True  # The decorator would copy `data` once more.
        self.seq += 1
        self.new_events.append(Event(self.seq, type, now, data, content or {}))

    @_marks_changed
    def update_state(self, retrying: bool = False) -> None:
        """Give an open run the state that its turns call for."""
        if self.is_open:
            self._move_to(State.RUNNING)
            if self.held_turns:
                self._move_to(State.WAITING_FOR_APPROVAL)
            elif retrying:
                self._move_to(State.RETRY_SCHEDULED)

    @_marks_changed
    def hold_turns(self, numbers: Iterable[int], now: float) -> None:
        """Say which turns now wait for a person. The run's clock stands still while any does."""
        self.touch(now)
        self.held_turns = sorted(set(numbers)) if self.is_open else []
        self.update_state()

    @_marks_changed
    def end(
        self, /, reason: StopReason, now: float, refusal: str = "", content: Json | None = None, **cause: Any
    ) -> None:
        """With a `refusal` the run is stopped for good."""
        if reason is StopReason.FINAL_ANSWER and self.is_open:
            self._move_to(State.RUNNING)
        self._move_to(reason.state)
        self.stop_reason, self.ended_at, self.refusal, self.held_turns = reason, now, refusal, []
        event_type = EventType.RUN_COMPLETED if reason is StopReason.FINAL_ANSWER else EventType.RUN_STOPPED
        self.record(event_type, now, content, stop_reason=reason, **cause)

    @_marks_changed
    def resume(self, now: float, main_thread: int | None = None) -> None:
        if not self.can_resume:
            raise IllegalTransitionError(f"The run is {self.state} and cannot resume.")
        self._move_to(State.RUNNING)
        self.stop_reason = self.ended_at = None
        self.resumed_at, self.main_thread = now, main_thread
        self.record(EventType.RUN_RESUMED, now)

    @_marks_changed
    def open_turn(self, turn: Turn) -> None:
        self.update_state()
        self.turns = turn.number
        self.open_turns.append(turn.number)
        self.reserved_tokens += turn.reserved_tokens
        self.reserved_micro_usd += turn.reserved_micro_usd

    @_marks_changed
    def close_turn(self, turn: Turn, usage: Usage, micro_usd: int, priced: Priced, is_estimated: bool) -> None:
        self.open_turns.remove(turn.number)
        self.reserved_tokens -= turn.reserved_tokens
        self.reserved_micro_usd -= turn.reserved_micro_usd
        self.input_tokens += usage.input
        self.output_tokens += usage.output
        self.micro_usd += micro_usd
        self.estimated |= is_estimated
        if priced is not Priced.EXACT:
            self.priced = least_known([self.priced, priced])

    @_marks_changed
    def correct_charge(self, input_tokens: int, output_tokens: int, micro_usd: int, priced: Priced) -> None:
        """Add the difference between what a turn used and the estimate that it was charged."""
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.micro_usd += micro_usd
        self.priced = least_known([self.priced, priced])

    @_marks_changed
    def add_side_usage(self, usage: Usage, micro_usd: int, priced: Priced, is_estimated: bool) -> None:
        """Add what a request of our own used. It is no turn."""
        self.correct_charge(usage.input, usage.output, micro_usd, priced)
        self.estimated |= is_estimated

    @_marks_changed
    def enter_thread(self, turn: Turn, caller: Caller) -> None:
        """Record the turn's thread as the main one or as a sub-agent's."""
        is_fresh = turn.thread == turn.number
        # A fresh history is a sub-agent if the main thread is waiting, and otherwise replaces it, as in a compaction.
        takes_over = self.main_thread is None or (is_fresh and not self.main_is_busy) or caller.is_subagent is False
        if caller.may_be_main and takes_over:
            self.main_thread = turn.thread
        if turn.thread == self.main_thread:
            self.main_is_busy = True
        elif is_fresh and not caller.is_side_request:
            self.sub_threads = [*self.sub_threads, turn.thread][:MAX_SUB_THREADS]

    @_marks_changed
    def set_thread_busy(self, thread: int, is_busy: bool) -> None:
        """Only the main thread's state is kept."""
        if thread == self.main_thread:
            self.main_is_busy = is_busy

    @_marks_changed
    def set_last_outcome(self, outcome: StopReason | None) -> None:
        self.last_outcome = outcome

    @_marks_changed
    def count_release(self) -> None:
        self.tool_calls += 1

    @_marks_changed
    def count_denial(self, steered: bool = False) -> None:
        self.denials += 1
        if steered:
            self.steered += 1

    @_marks_changed
    def count_unanswered(self) -> None:
        self.denials += 1
        self.unanswered += 1
        self.is_unattended = True

    @_marks_changed
    def set_unattended(self, is_unattended: bool) -> None:
        self.is_unattended = is_unattended

    @_marks_changed
    def count_provider_reply(self, failed: bool) -> None:
        self.provider_errors = self.provider_errors + 1 if failed else 0

    @_marks_changed
    def remember_refused(self, request: str) -> None:
        if request not in self.refused:
            self.refused = [*self.refused, request][-REFUSALS_REMEMBERED:]

    @_marks_changed
    def is_first_mention(self, topic: str) -> bool:
        """True the first time that it is called with this topic."""
        if topic in self.reported:
            return False
        self.reported.append(topic)
        return True

    @_marks_changed
    def set_served_model(self, model: str) -> None:
        self.served_model = model

    @_marks_changed
    def record_drift(self, /, what: str, now: float, **details: object) -> None:
        self.drift = sorted({*self.drift, what})
        self.record(EventType.DRIFT_DETECTED, now, None, what=what, **details)

    @_marks_changed
    def introduce(self, caller: Caller, model: str) -> None:
        """For a run that a sandbox's connection began, before its first request."""
        self.agent, self.model, self.traceparent = caller.agent_name, printable(model), caller.traceparent

    @_marks_changed
    def act_for(self, user: str) -> None:
        self.end_user, self.latest_user = self.end_user or user, user

    @_marks_changed
    def set_origin(self, workspace: str, program: str = "", sandboxed: bool = False) -> None:
        """`program` is what `exec` launched, if it launched anything."""
        self.workspace, self.is_launched, self.sandboxed = workspace, bool(program), sandboxed
        self.agent = self.agent or program

    @_marks_changed
    def record_block(self, /, now: float, reason: str, **details: object) -> None:
        """The reason names a path or a host, so it is stored only if arguments are."""
        self.blocked += 1
        self.record(EventType.SANDBOX_BLOCKED, now, {"reason": reason}, **details)

    @_marks_changed
    def record_snapshot(
        self, now: float, id: str, left_out: list[str], turn: int | None, files_changed: int | None = None
    ) -> None:
        """One from before the calls of `turn`, or with no turn one from the run's end."""
        self.first_snapshot, self.has_unsaved_calls = self.first_snapshot or id, turn is not None
        self.files_changed = files_changed
        self.record(
            EventType.SNAPSHOT_TAKEN, now, None, snapshot=id, workspace=self.workspace, turn=turn, left_out=left_out
        )

    @_marks_changed
    def record_failed_snapshot(self, now: float, reason: str, turn: int | None) -> None:
        self.has_unsaved_calls, self.files_changed = turn is not None and bool(self.first_snapshot), None
        self.record(EventType.SNAPSHOT_FAILED, now, None, turn=turn, reason=reason)

    @_marks_changed
    def mark_unguarded(self, now: float, reason: str) -> None:
        """`reason` is stored whatever `record` says, so it quotes nothing from the conversation."""
        if not self.unguarded:
            self.unguarded = True
            self.record(EventType.RUN_UNGUARDED, now, None, reason=reason)

    def _move_to(self, state: State) -> None:
        if state not in TRANSITIONS[self.state] and not (state is self.state and self.is_open):
            raise IllegalTransitionError(f"The run is {self.state} and cannot become {state}.")
        self.state = state
