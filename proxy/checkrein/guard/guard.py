"""The guard itself: deciding on a proposal, waiting for a person, and committing any other step."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar
from weakref import WeakValueDictionary

from checkrein.core.errors import Cause, ProxyError, SetupError, StoreError
from checkrein.core.masking import Masker
from checkrein.guard.approvals.holds import leave_hold
from checkrein.guard.approvals.waiting import Waiter, wait_for_a_person
from checkrein.guard.checks.base import CallCheck, Worker
from checkrein.guard.checks.judges import Judges
from checkrein.guard.checks.replies import ReplyQuestions
from checkrein.guard.checks.rules import RulesCheck
from checkrein.guard.checks.running import Checked, Checks
from checkrein.guard.deciding import decide_on_calls
from checkrein.guard.decisions import Decision
from checkrein.guard.facts import no_facts, read_facts
from checkrein.guard.in_flight import InFlight
from checkrein.guard.launches.notices import SessionNotices
from checkrein.guard.launches.snapshots import WorkspaceSaver
from checkrein.guard.policies import Policies
from checkrein.guard.proposals import Proposal, Retries
from checkrein.guard.queues import KeyQueue
from checkrein.guard.side_requests import SideRequests
from checkrein.guard.signals import Signals
from checkrein.guard.snapshots import SnapshotStore
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import Policy
from checkrein.runs.approvals import Hold
from checkrein.runs.keys import Key
from checkrein.runs.model import Run
from checkrein.runs.states import State
from checkrein.runs.teams import Team
from checkrein.store.base import WRITERS, Store
from checkrein.store.repository import Repository
from checkrein.upstream.prices import Prices

# Threads share one interpreter lock, so more add no speed. A few keep one long check from holding up the short ones.
CHECK_THREADS = 4

T = TypeVar("T")
Conclude = Callable[[Transaction, Checked], Decision]
Observer = Callable[[Run, Masker], None]

log = logging.getLogger("checkrein")


class Guard:
    """As it is made, it serves operators and background jobs. `for_agent` gives the guard of an agent's requests."""

    def __init__(
        self,
        store: Store,
        policies: Policies,
        prices: Prices,
        check: CallCheck | None = None,
        observers: Sequence[Observer] = (),
        snapshots: SnapshotStore | None = None,
        side_requests: SideRequests | None = None,
    ) -> None:
        """`check` takes the place of the rules of the proxy's own policy. Observers get each run once it is stored."""
        self.store, self.policies, self.watcher = store, policies, policies.own
        self.signals, self.in_flight, self.check = Signals(), InFlight(), check or RulesCheck()
        self.saver, self.notices = WorkspaceSaver(snapshots, self.commit) if snapshots else None, SessionNotices()
        self.side_requests, self._prices, self._observers = side_requests, prices, observers
        self._threads = ThreadPoolExecutor(CHECK_THREADS)
        self._queue: KeyQueue | None = None  # Only the guard of an agent has one.
        self._recorded_policy: Policy | None = None
        self._of_agents: dict[str, tuple[tuple[str, str], Self]] = {}  # Each with its team and its policy.
        self._team_queues: dict[str, KeyQueue] = {}
        self._retrying: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def policy(self) -> Policy:
        return self.policies.in_force(self.watcher)

    async def decide(self, proposal: Proposal, conclude: Conclude = decide_on_calls) -> Decision:
        """`conclude` makes the decision, and can store more in the same transaction. Raises StoreError."""
        if decision := await self._try_to_decide(proposal, conclude):
            return decision
        # Proposals that have got in each other's way go one at a time, so that a crowd makes progress.
        async with self._retrying.setdefault(proposal.run.session, asyncio.Lock()):
            while not (decision := await self._try_to_decide(proposal, conclude)):
                pass
        return decision

    async def _try_to_decide(self, proposal: Proposal, conclude: Conclude) -> Decision | None:
        """Read the facts, run the checks with no lock held, and commit if the facts still hold."""
        policy = self.policy
        judged = await self._ask_the_judges(policy, proposal) if policy.checks else None
        checks = Checks(policy, self.check, proposal, self._threads, self.saver)
        read = partial(read_facts, proposal=proposal, needs=checks.needs)
        facts = await self._look_up(read) if checks.needs else no_facts(proposal)
        checked = await checks.run(facts, judged)

        def conclude_if_unchanged(tx: Transaction) -> Decision | None:
            is_unchanged = tx.policy is policy and (not checks.needs or read(tx) == facts)
            return conclude(tx, checked) if is_unchanged else None

        return await self.commit(conclude_if_unchanged)

    async def _ask_the_judges(self, policy: Policy, proposal: Proposal) -> ReplyQuestions | None:
        """Their answers are stored and charged at once, so that deciding again does not ask again."""
        if not ReplyQuestions.may_apply(policy, proposal):
            return None
        questions = await Worker(self._threads, is_heavy=True).run(ReplyQuestions, policy, proposal)
        if unanswered := await self._look_up(partial(questions.unanswered, side_requests=self.side_requests)):
            answers = await Judges(self.side_requests, policy.masker, proposal.agent_key).ask(unanswered)
            await self.commit(partial(questions.record, answers=answers))
        return questions

    async def wait(
        self, proposal: Proposal, hold: Hold, conclude: Conclude = decide_on_calls, waiter: Waiter | None = None
    ) -> Decision:
        """The decision that follows a `Wait`. Call it inside `attending`."""

        async def decide_again(hold: Hold) -> Decision:
            retries = Retries() if self.signals.is_closing else proposal.retries
            return await self.decide(replace(proposal, hold=hold, retries=retries), conclude)

        async def is_cancelled() -> bool:
            return await self.commit(lambda tx: tx.repo.run(hold.run).state) is State.CANCELLED

        return await wait_for_a_person(hold, decide_again, is_cancelled, self.signals, waiter or Waiter())

    @asynccontextmanager
    async def attending(self, hold: Hold) -> AsyncIterator[None]:
        """If the block fails or is interrupted, the hold is left for someone else to take over."""
        self.in_flight.holds.add((hold.run, hold.turn))
        try:
            yield
        except BaseException:
            with suppress(StoreError):  # A background job frees it once the store is back.
                await self.commit(partial(leave_hold, hold=hold))
            raise
        finally:
            self.in_flight.holds.discard((hold.run, hold.turn))

    async def commit(self, step: Callable[[Transaction], T]) -> T:
        """Run a step in one transaction, under the policy in force. Raises StoreError if it did not commit."""
        return await (self._queue.run(partial(self._commit, step)) if self._queue else self._commit(step))

    async def _commit(self, step: Callable[[Transaction], T]) -> T:
        # A verdict names its revision, so the files behind that are stored first.
        while (policy := self.policy) is not self._recorded_policy and self._queue and self.policies.record:
            await self.policies.record()
            self._recorded_policy = policy
        change, on_commit = partial(self._in_transaction, step, policy), partial(self._tell_observers, policy.masker)
        return await self.store.write(change, policy.settings.record, policy.masker, on_commit)

    async def for_key(self, key: Key | None) -> Self:
        """The guard under that key's policy. Raises ProxyError if its team is gone or the policy does not load."""
        self.team_of(key)
        guard = copy(self)
        if key and (reference := self.policies.reference_for(key)):
            try:
                guard.watcher, guard.check = await self.policies.named_by_a_key(reference), RulesCheck()
            except SetupError as error:
                log.error("The policy of a key does not load: %s", error)
                raise ProxyError(Cause.UNAVAILABLE, "This key's policy does not load. The log has the cause.") from None
        return guard

    async def for_agent(self, key: Key | None) -> Self:
        """The same, and its transactions wait behind those of their own key and not in front of other keys'."""
        name, team = key.name if key else "", self.team_of(key)
        terms = team.name if team else "", self.policies.reference_for(key) if key else ""
        if (known := self._of_agents.get(name)) and known[0] == terms:
            return known[1]
        guard = await self.for_key(key)
        if (known := self._of_agents.get(name)) and known[0] == terms:  # Another request was quicker.
            return known[1]
        at_once = self.store.writers_of_one_row if key else WRITERS  # Each of a key's turns writes its usage.
        within = self._team_queues.setdefault(team.name, KeyQueue(at_once)) if team else None
        guard._queue = KeyQueue(at_once, within)
        self._of_agents[name] = terms, guard
        return guard

    def team_of(self, key: Key | None) -> Team | None:
        """Raises ProxyError if it is gone, since the key would otherwise be rid of its team's policy and budget."""
        if not (key and key.team):
            return None
        if not (team := self.policies.teams.get(key.team)):
            raise ProxyError(
                Cause.FORBIDDEN,
                f'This key is of the team "{key.team}", which is not in the proxy\'s config file. '
                "Put the team back, or move the key with `checkrein keys update`.",
            )
        return team

    def close(self) -> None:
        self.policies.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.store.close()

    async def _look_up(self, query: Callable[[Transaction], T]) -> T:
        look_up = partial(self.store.look_up, partial(self._in_transaction, query, self.policy))
        return await (self._queue.run(look_up) if self._queue else look_up())

    def _in_transaction(self, step: Callable[[Transaction], T], policy: Policy, repo: Repository) -> T:
        return step(Transaction(repo, policy, self._prices, time.time(), self.store.replica, self.policies.teams))

    def _tell_observers(self, masker: Masker, run: Run) -> None:
        self.signals.on_commit(run)
        if run.is_launched:
            self.notices.on_commit(run, masker)
            if self.saver:
                self.saver.on_commit(run)
        for observer in self._observers:
            observer(run, masker)
