"""Judging stored calls again, in the order in which they were made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call, Effect, Source, Verdict
from checkrein.core.conversation import ResultStatus
from checkrein.core.events import Event, EventType
from checkrein.policy.check_schema import Of
from checkrein.policy.checks import strictest
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import SANDBOX_RULE, UNREADABLE_RULE, Policy
from checkrein.policy.inputs import PolicyInput, SessionHistory
from checkrein.policy.memory.grounding import Speaker
from checkrein.policy.memory.imagined import ImaginedMemory


class StoredRun(NamedTuple):
    id: str
    name: str
    session: str
    workspace: str
    seconds: float
    events: list[Event]
    key: str = ""
    team: str = ""


class Replayed(NamedTuple):
    policy_input: PolicyInput
    before: Verdict
    after: Verdict | None  # None if the arguments, or what a rule compares them with, were not recorded.


@dataclass
class _Progress:
    facts: RunFacts
    users: dict[int, str] = field(default_factory=dict)  # By turn.
    proposed: dict[tuple[int, int], Event] = field(default_factory=dict)
    judged: dict[tuple[int, int], Replayed] = field(default_factory=dict)


def replay(policy: Policy, runs: Iterable[StoredRun]) -> Iterator[Replayed]:
    """Oldest first. A session is taken to have gone as it did: a call that was released still was."""
    histories: defaultdict[str, SessionHistory] = defaultdict(SessionHistory)
    memories: defaultdict[str, ImaginedMemory] = defaultdict(lambda: ImaginedMemory(policy))
    for run in runs:
        history = histories[run.session]
        progress = _Progress(RunFacts(run.id, run.name, run.session, key=run.key, team=run.team))
        history.workspace = run.workspace
        for event in run.events:
            if replayed := _follow(event, policy, history, memories[run.session], progress):
                yield replayed
            _remember(event, memories[run.session], progress)


def _follow(
    event: Event, policy: Policy, history: SessionHistory, memory: ImaginedMemory, progress: _Progress
) -> Replayed | None:
    data, facts = event.data, progress.facts
    key = data.get("turn", 0), data.get("position", 0)
    earlier = progress.judged.get(key)
    match event.type:
        case EventType.TURN_STARTED:
            progress.users[data["turn"]] = data.get("user", "")
            progress.facts = facts._replace(turns=data["turn"], user=data.get("user", ""))
        case EventType.SESSION_LABELLED if "of" in data and _is_given_by_a_check(policy, data["label"]):
            history.labels.add(data["label"])
        case EventType.TURN_COMPLETED | EventType.CHECK_COMPLETED:
            tokens = facts.tokens + data["input_tokens"] + data["output_tokens"]
            progress.facts = facts._replace(tokens=tokens, usd=facts.usd + (data["usd"] or 0))
        case EventType.CALL_PROPOSED:
            progress.proposed[key] = event
        # A sandbox's denial comes from no rule of the policy.
        case EventType.CALL_DECIDED if not earlier and data["rules"] != [SANDBOX_RULE]:
            proposal = progress.proposed.pop(key).data
            fault = data["reason"] if data["rules"] == [UNREADABLE_RULE] else ""
            source = Source(proposal.get("source", Source.NATIVE))
            call = Call(
                data["call_id"],
                data["tool"],
                proposal.get("args", {}),
                proposal["namespace"],
                proposal.get("kind", ""),
                fault,
                source=source,
            )
            calls_before = 0 if source is Source.SANDBOX else data["position"]
            user = progress.users.get(key[0], facts.user)
            policy_input = memory.given_to(
                history.input_for(call, facts._replace(tool_calls=facts.tool_calls + calls_before, user=user))
            )
            before = Verdict(Effect(data["verdict"]), tuple(data["rules"]), data["reason"], "", data["enforced"])
            after = policy.decide(policy_input) if "args" in proposal and memory.can_judge(call) else None
            after = after and _with_recorded_checks(policy, after, before)
            memory.add(policy_input)
            history.release(call, facts.id, after or before)
            return progress.judged.setdefault(key, Replayed(policy_input, before, after))
        case EventType.CALL_RELEASED if data.get("source") != Source.SANDBOX:
            progress.facts = facts._replace(tool_calls=facts.tool_calls + 1)
        case EventType.CALL_WITHHELD if earlier:
            history.answer(earlier.policy_input.call, facts.id, failed=True)
            history.labels.intersection_update(earlier.policy_input.session.labels)
        case EventType.CALL_RESULT_SEEN if earlier and data["status"] != ResultStatus.TIMEOUT:
            history.answer(earlier.policy_input.call, facts.id, failed=data["status"] == ResultStatus.ERROR)
    return None


def _is_given_by_a_check(policy: Policy, label: str) -> bool:
    return any(label in each.labels for each in policy.checks)


def _with_recorded_checks(policy: Policy, of_the_rules: Verdict, before: Verdict) -> Verdict:
    """No judge is asked again. A check that was behind the old verdict is taken to fire again."""
    fired = (each for each in policy.checks_of(Of.CALL) if each.id in before.rules)
    return strictest(of_the_rules, *(each.verdict(policy.revision) for each in fired))


def _remember(event: Event, memory: ImaginedMemory, progress: _Progress) -> None:
    data = event.data
    earlier = progress.judged.get((data.get("turn", 0), data.get("position", 0)))
    match event.type:
        case EventType.TURN_STARTED:
            memory.add_texts(Speaker.SYSTEM, data.get("instructions", ()))
            memory.add_texts(Speaker.USER, data.get("prompt"))
        case EventType.CALL_WITHHELD | EventType.CALL_SIMULATED if earlier:
            memory.add(earlier.policy_input, take_back=True)
        case EventType.CALL_RESULT_SEEN if earlier and data["status"] == ResultStatus.ERROR:
            memory.add(earlier.policy_input, take_back=True)
        case EventType.CALL_RESULT_SEEN if earlier and data["status"] != ResultStatus.TIMEOUT:
            memory.succeed(earlier.policy_input.call, data.get("result"))
        case EventType.FACT_CHANGED if not data["is_sum"]:
            memory.recall(data["fact"], data["key"], jsontext.dumps(data["value"]).decode() if "value" in data else "")
