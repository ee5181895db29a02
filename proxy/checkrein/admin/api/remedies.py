"""The routes that say how to get another verdict on a call that an agent made."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, Self

from starlette.exceptions import HTTPException

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_approval, get_run, or_404
from checkrein.admin.api.models import ApiModel
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.core.calls import Call, Effect, Source
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.facts import counters_of
from checkrein.guard.memory.texts import read_seen_texts
from checkrein.policy.decider import SANDBOX_RULE, UNREADABLE_RULE, Policy
from checkrein.policy.inputs import PolicyInput, SessionFacts
from checkrein.policy.remedies.naming import with_stand_ins
from checkrein.policy.remedies.search import remedies_for
from checkrein.runs.approvals import Approval
from checkrein.runs.model import Run
from checkrein.store.repository import Repository
from checkrein.store.sessions import SessionNote

BY_A_SIDECAR = "Verdicts come from a sidecar, so no edit of the policy's rules changes them."


class _SnippetReply(ApiModel):
    instruction: str
    yaml: str


class _RemedyReply(ApiModel):
    effect: Effect
    edits: list[_SnippetReply]
    remarks: list[str]


class RemediesReply(ApiModel):
    note: str = ""
    remedies: list[_RemedyReply]

    @classmethod
    def none(cls, note: str) -> Self:
        return cls(note=note, remedies=[])

    @classmethod
    def of(cls, policy: Policy, policy_input: PolicyInput, note: str = "") -> Self:
        remedies = remedies_for(policy, policy_input)
        if not any(each.edits for each in remedies):
            return cls.none(" ".join(filter(None, dict.fromkeys([note, *(each.remarks[0] for each in remedies)]))))
        return cls(note=note, remedies=[_RemedyReply.model_validate(each) for each in remedies])


class _RecordedCall(NamedTuple):
    run: Run
    rules: Sequence[str]  # Those behind its verdict.
    policy_input: PolicyInput | None  # None if its arguments were not recorded.


def remedy_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/runs/{run}/calls/{seq}/remedies", Audience.TEAM)
    async def show_remedies_for_call(operator: Operator, run: str, seq: str) -> RemediesReply:
        """The edits of the policy that would give a call another verdict. `seq` is that of its call.proposed."""
        return await remedies(
            operator, await read(lambda repo: _proposed_call(repo, get_run(repo, run, operator.team), seq))
        )

    @api.get("/api/approvals/{approval}/remedies", Audience.TEAM)
    async def show_remedies_for_approval(operator: Operator, approval: str) -> RemediesReply:
        """The edits of the policy that would give a held call another verdict."""
        return await remedies(
            operator, await read(lambda repo: _held_call(repo, get_approval(repo, approval, operator.team)))
        )

    async def remedies(operator: Operator, recorded: _RecordedCall) -> RemediesReply:
        run = recorded.run
        key, is_mixed = await read(lambda repo: (repo.find_key(run.key), repo.has_other_teams(run.session, run.team)))
        if operator.team and (is_mixed or (key and key.team != run.team)):
            return RemediesReply.none("Its key has changed teams, so the answer would draw on what is another team's.")
        guard = await services.guard.for_key(key)
        if isinstance(guard.check, SidecarCheck):
            return RemediesReply.none(BY_A_SIDECAR)
        return await asyncio.to_thread(_remedies_for_recorded, guard.policy, recorded)

    return api


def _remedies_for_recorded(policy: Policy, recorded: _RecordedCall) -> RemediesReply:
    rules, policy_input = printable(", ".join(recorded.rules)), recorded.policy_input
    if {SANDBOX_RULE, UNREADABLE_RULE} & set(recorded.rules):
        return RemediesReply.none(f'It was denied by "{rules}", which is built in and cannot be overridden.')
    if check := next((each for each in policy.checks if each.id in recorded.rules), None):
        way_out = "no override reaches a baseline" if check.baseline else "change its question, or else its effect"
        whose = "the baseline's" if check.baseline else "the"
        return RemediesReply.none(f'It was {whose} check "{check.id}" that objected, and not a rule: {way_out}.')
    if policy_input is None:
        return RemediesReply.none("Its arguments were not recorded. Type the call in on the Policy page.")
    now, note = policy.decide(policy_input), ""
    if set(now.rules) != set(recorded.rules):
        note = (
            f"By the policy in force and the session as it stands, this call now gets {now.effect} "
            f"by {printable(', '.join(now.rules))}. At the time it was judged by {rules}."
        )
    return RemediesReply.of(policy, policy_input, note)


def _proposed_call(repo: Repository, run: Run, seq: str) -> _RecordedCall:
    if not (seq.isascii() and seq.isdigit() and len(seq) < 18):
        raise HTTPException(400, f'"{printable(seq, 40)}" is not the number of an event.')
    events = repo.events(run.id, int(seq) - 1, 2)  # A call's verdict comes right after it.
    is_a_call = [each.type for each in events] == [EventType.CALL_PROPOSED, EventType.CALL_DECIDED]
    proposed, decided = or_404(events if is_a_call else None, "call of this run", seq)
    return _RecordedCall(run, decided.data["rules"], _as_things_stand(repo, run, proposed.data))


def _held_call(repo: Repository, approval: Approval) -> _RecordedCall:
    run = repo.run(approval.run)
    place = EventType.CALL_PROPOSED, approval.turn, approval.position
    events = repo.events(run.id, 0, run.seq)
    proposals = (each.data for each in events if (each.type, each.data.get("turn"), each.data.get("position")) == place)
    proposed = next(proposals, {"tool": approval.tool, "namespace": approval.namespace})
    kept = {"args": approval.shown["args"]} if "args" in approval.shown else {}
    return _RecordedCall(run, approval.rules, _as_things_stand(repo, run, proposed | kept))


def _as_things_stand(repo: Repository, run: Run, proposed: Json) -> PolicyInput | None:
    """What the call would be judged by if the agent made it again now."""
    if "args" not in proposed:
        return None
    args, source = with_stand_ins(proposed["args"]), Source(proposed.get("source", Source.NATIVE))
    call = Call("", proposed["tool"], args, proposed.get("namespace", ""), proposed.get("kind", ""), source=source)
    (made_by,) = repo.runs_that_made(run.session, [call])
    session = SessionFacts(
        repo.note(run.conversation, SessionNote.WORKSPACE) or "",
        frozenset(repo.labels(run.session)),
        frozenset(repo.tools_that_succeeded(run.session)),
        repeats_in_run=run.id in made_by,
        repeats_in_session=bool(made_by),
    )
    kept, seen = repo.facts(run.session), read_seen_texts(repo, run.session)
    return PolicyInput(call, counters_of(run), session, facts=kept, seen=seen)
