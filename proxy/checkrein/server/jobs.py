"""Background jobs, about once a second: staying in touch with other replicas, expiry, retention and the index."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from checkrein.admin.indexing import index_runs
from checkrein.admin.keyring import Keyring
from checkrein.core.errors import ProxyError, StoreError
from checkrein.gateway.context import Gateway
from checkrein.gateway.idempotency import KEPT_FOR
from checkrein.guard.expiry import BATCH, charge_lost_turns, expire_approvals, time_out_calls_and_runs
from checkrein.guard.guard import Guard
from checkrein.guard.in_flight import TurnId
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.store.queries import RunsUnder
from checkrein.store.repository import Repository
from checkrein.store.switches import PAUSE

INTERVAL = 1.0
LOST_AFTER = 15.0
REPLICA_LOST_AFTER = 5.0
# After the store has been away, other replicas get this many rounds to say that they are alive.
ROUNDS_OF_GRACE = 3
RUNS_IN_A_BATCH = 20
MAX_BATCHES = 50
INDEXING_SECONDS = 0.5  # The most in one round.
RELOAD_EVERY = 60  # Rounds between attempts to load a key's policy that did not load.

log = logging.getLogger("checkrein")


class BackgroundJobs:
    def __init__(self, guard: Guard, gateway: Gateway, keyring: Keyring, retention: float | None) -> None:
        self._guard, self._gateway, self._keyring = guard, gateway, keyring
        self._retention = retention
        self._rounds_in_touch = 0
        self._unclaimed_holds: set[TurnId] = set()
        self._by_policy: dict[str, Guard] = {"": guard}
        self._hearing = asyncio.Lock()  # An older reading of the pause must not overwrite a newer one.

    async def start(self) -> None:
        """Free what proxies that are known to have ended had in hand."""
        self._guard.store.start_serving()
        await self._guard.commit(lambda tx: tx.repo.forget_replicas(silent_since=0))
        await self._keep_in_touch()

    async def run(self, with_chores: bool = True) -> None:
        """A worker looks after only what it has in hand, and leaves the chores to the main process."""
        is_failing = False
        for number in itertools.count():
            began = time.time()
            await asyncio.sleep(INTERVAL)
            try:
                await self._keep_in_touch()
                await self._keep_turns_alive()
                await self._charge_late()
                if with_chores:
                    await self._do_chores(number, began)
                await self._guard.store.checkpoint()
                is_failing = False
            except Exception as error:  # Whatever went wrong, the next round must still come.
                if not is_failing and (with_chores or not isinstance(error, StoreError)):
                    log.error("The store failed: %s", error, exc_info=not isinstance(error, StoreError))
                is_failing, self._rounds_in_touch = True, 0

    async def finish(self) -> None:
        with suppress(StoreError):
            await self._charge_late()

    async def catch_up(self) -> None:
        """Read the pause and the keys now, and not in the next round. Raises StoreError."""

        def read(repo: Repository) -> bool:
            self._keyring.refresh(repo)
            return repo.is_on(PAUSE)

        async with self._hearing:
            self._guard.signals.set_paused(await self._guard.store.look_up(read))

    async def hear_of(self, run_id: str) -> None:
        """Wake whoever waits here on a run that another process has just changed. Raises StoreError."""
        signals = self._guard.signals
        if run_id in signals.seen and (run := await self._guard.store.look_up(lambda repo: repo.find_run(run_id))):
            signals.on_commit(run)

    async def _do_chores(self, number: int, began: float) -> None:
        guard = self._guard
        if time.time() - began > REPLICA_LOST_AFTER / 2:  # The store hung, or the machine slept.
            self._rounds_in_touch = 0
        if self._rounds_in_touch >= ROUNDS_OF_GRACE:
            await _in_batches(guard, _give_up_on_the_silent)
        self._rounds_in_touch += 1
        await _in_batches(guard, _expire)
        await self._load_policies_of_keys(retry=number % RELOAD_EVERY == 0)
        for policy, its_guard in list(self._by_policy.items()):
            teams = [team.name for team in guard.policies.teams.values() if team.policy and policy in ("", team.policy)]
            await _in_batches(its_guard, partial(time_out_calls_and_runs, under=RunsUnder(policy, teams)))
        if number % 3600 == 0:
            await guard.commit(lambda tx: tx.repo.forget_past_periods(tx.now))
        if self._retention is not None:
            idle = max(each.policy.settings.limits.idle for each in self._by_policy.values())
            step = partial(_remove_old_runs, retention=self._retention, idle=idle, with_sums=number % 3600 == 0)
            await _in_batches(guard, step)
        await index_runs(guard, for_seconds=INDEXING_SECONDS)

    async def _load_policies_of_keys(self, retry: bool) -> None:
        """While a key's policy does not load, its runs go idle by the proxy's own."""
        known, found = self._by_policy, {"": self._guard}
        # Revoked keys too, since their runs may still be open.
        for key in sorted(self._keyring.agent_keys, key=lambda key: bool(key.revoked_at)):
            if (policy := self._guard.policies.reference_for(key)) not in found:
                found[policy] = known.get(policy, self._guard)
                if policy not in known or (retry and found[policy] is self._guard and not key.revoked_at):
                    with suppress(ProxyError):
                        found[policy] = await self._guard.for_key(replace(key, policy=policy, team=""))
        self._by_policy = found

    async def _keep_in_touch(self) -> None:
        """Say what we have in hand, and hear what other processes have done."""
        signals, holds, keyed = self._guard.signals, self._guard.in_flight.holds, self._gateway.keyed_requests
        seen, keys_before, holds_before = dict(signals.seen), list(keyed), set(holds)

        def exchange(tx: Transaction) -> tuple[bool, list[Run], set[TurnId]]:
            repo = tx.repo
            repo.report_alive(tx.replica, tx.now)
            repo.release_claims(tx.replica, keeping=[*keys_before, *keyed.copy()])
            self._keyring.refresh(repo)
            attended = repo.holds_attended_by(tx.replica)
            # If the store has us attending a hold twice running, and no request is, we failed to say that it left.
            unclaimed = attended - holds_before
            for run, turn in (holds_before - attended) | (unclaimed & self._unclaimed_holds):
                repo.set_waiting_replica(run, turn, tx.replica if (run, turn) in holds else "")
            moved = [repo.run(id) for id, seq in repo.latest_seqs(list(seen)).items() if seq != seen[id]]
            return repo.is_on(PAUSE), moved, unclaimed

        async with self._hearing:
            is_paused, moved, self._unclaimed_holds = await self._guard.commit(exchange)
            signals.set_paused(is_paused)
        for run in moved:
            signals.on_commit(run)

    async def _keep_turns_alive(self) -> None:
        """In batches, since on PostgreSQL a transaction starts again if any of its turns is settled meanwhile."""
        in_flight, now = self._guard.in_flight.turns, time.monotonic()
        due = [turn for turn, told_at in in_flight.items() if now - told_at > LOST_AFTER / 5]
        for at in range(0, len(due), BATCH):
            turns = due[at : at + BATCH]
            await self._guard.commit(partial(_keep_alive, turns=turns))
            in_flight.update((turn, now) for turn in turns if turn in in_flight)

    async def _charge_late(self) -> None:
        """Charge the turns that ended while the store was down, before they can be taken for lost."""
        waiting = self._guard.in_flight.uncharged
        for turn, commit in list(waiting.items()):
            try:
                await commit()
            except StoreError:
                raise
            except Exception:  # It would fail again, and the turn can still be charged as a lost one.
                log.exception("A turn could not be charged because of a fault in checkrein.")
            waiting.pop(turn, None)


async def _in_batches(guard: Guard, step: Callable[[Transaction], bool]) -> None:
    """`step` returns True if there may be more to do."""
    for _ in range(MAX_BATCHES):
        if not await guard.commit(step):
            return
        await asyncio.sleep(0.01)


def _keep_alive(tx: Transaction, turns: list[TurnId]) -> None:
    tx.repo.keep_alive(turns, tx.now, if_before=tx.now)


def _give_up_on_the_silent(tx: Transaction) -> bool:
    tx.repo.forget_replicas(tx.now - REPLICA_LOST_AFTER)
    return charge_lost_turns(tx, LOST_AFTER)


def _expire(tx: Transaction) -> bool:
    forgotten = tx.repo.forget_keyed_replies(tx.now - KEPT_FOR, BATCH)
    return expire_approvals(tx) or forgotten == BATCH


def _remove_old_runs(tx: Transaction, retention: float, idle: float, with_sums: bool) -> bool:
    if with_sums:
        tx.repo.remove_sums(tx.now - retention)
    live_since = tx.now - max(retention, idle)
    return tx.repo.remove_runs(tx.now - retention, live_since, RUNS_IN_A_BATCH) == RUNS_IN_A_BATCH
