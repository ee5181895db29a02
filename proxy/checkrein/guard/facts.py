"""What the store knows that bears on a proposal. Only what some check can ask about is read."""

from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cache

from checkrein.core.conversation import ResultStatus
from checkrein.core.jsontext import Json
from checkrein.guard.launches.model import find_launch
from checkrein.guard.memory.texts import read_seen_texts
from checkrein.guard.proposals import Proposal
from checkrein.guard.transactions import Transaction
from checkrein.policy.conditions import RunFacts
from checkrein.policy.confinement import Confinement
from checkrein.policy.memory.facts import KeptFacts
from checkrein.policy.memory.grounding import SeenTexts
from checkrein.runs.model import Run
from checkrein.store.sessions import SessionNote


class Needs(Flag):
    """The kinds of fact that a check can ask for."""

    NOTHING = 0
    WORKSPACE = auto()
    LAUNCH = auto()
    LABELS = auto()
    EARLIER_CALLS = auto()
    KEPT_FACTS = auto()  # Those under the policy's `facts`.
    SEEN_TEXTS = auto()
    SCHEMAS = auto()
    RESULTS = auto()
    COUNTERS = auto()  # The run's turns, calls, tokens and dollars.
    EXACT_COUNTERS = auto()  # A verdict is out of date once they have moved.


@dataclass
class Facts:
    """Two are equal if every verdict that was given on one holds for the other."""

    run: RunFacts = field(compare=False)
    exact_counters: RunFacts | None = None
    workspace: str = ""
    confinement: Confinement | None = None
    has_unsaved_calls: bool = field(default=False, compare=False)
    labels: set[str] = field(default_factory=set)
    succeeded: set[str] = field(default_factory=set)
    runs_that_made: list[list[str]] = field(default_factory=list)  # For each reading.
    kept: KeptFacts = field(default_factory=dict)
    seen: SeenTexts = field(default=SeenTexts(), compare=False)  # What has been said stays said.
    stored_schemas: Json = field(default_factory=dict)
    results: dict[str, ResultStatus | None] = field(default_factory=dict)


@cache
def what_to_read(wanted: Needs, has_a_named_session: bool, uses_stored_schemas: bool) -> Needs:
    """Less what the store cannot have for a proposal. With nothing left, no read is made at all."""
    if not has_a_named_session:
        wanted &= ~Needs.WORKSPACE
    if not uses_stored_schemas:
        wanted &= ~Needs.SCHEMAS
    return wanted


def no_facts(proposal: Proposal) -> Facts:
    run = proposal.run
    return Facts(RunFacts(run.id, run.name, run.session, user=proposal.turn.end_user, key=run.key, team=run.team))


def read_facts(tx: Transaction, proposal: Proposal, needs: Needs) -> Facts:
    facts, repo, run = no_facts(proposal), tx.repo, proposal.run
    if Needs.WORKSPACE in needs:
        facts.workspace = repo.note(run.conversation, SessionNote.WORKSPACE) or ""
    if Needs.LAUNCH in needs:
        launch = find_launch(repo, run.conversation) if run.sandboxed else None
        facts.confinement = launch.confinement if launch else None
        facts.has_unsaved_calls = repo.run(run.id).has_unsaved_calls
    if Needs.LABELS in needs:
        facts.labels = repo.labels(run.session)
    if Needs.EARLIER_CALLS in needs:
        facts.succeeded = repo.tools_that_succeeded(run.session)
        facts.runs_that_made = repo.runs_that_made(run.session, proposal.readings)
    if Needs.KEPT_FACTS in needs:
        facts.kept = repo.facts(run.session)
    if Needs.SEEN_TEXTS in needs:
        facts.seen = read_seen_texts(repo, run.session)
    if Needs.SCHEMAS in needs:
        facts.stored_schemas = repo.note(run.session, SessionNote.SCHEMAS) or {}
    if Needs.RESULTS in needs:
        facts.results = repo.latest_statuses(run.id)
    if needs & (Needs.COUNTERS | Needs.EXACT_COUNTERS):
        # Another request of the run may since have named another user.
        facts.run = _counters_once_charged(tx, proposal)._replace(user=proposal.turn.end_user)
    if Needs.EXACT_COUNTERS in needs:
        facts.exact_counters = facts.run
    return facts


def counters_of(run: Run, more_tokens: int = 0, more_micro_usd: int = 0) -> RunFacts:
    usd = (run.micro_usd + more_micro_usd) / 1e6
    counters = run.turns, run.tool_calls, run.tokens + more_tokens, usd
    return RunFacts(run.id, run.name or "", run.session, *counters, run.latest_user, run.key, run.team)


def _counters_once_charged(tx: Transaction, proposal: Proposal) -> RunFacts:
    run, used = tx.repo.run(proposal.run.id), proposal.usage
    if proposal.turn.number not in run.open_turns:
        return counters_of(run)
    return counters_of(run, used.tokens.input + used.tokens.output, used.cost(tx).micro_usd)
