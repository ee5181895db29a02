"""Posting stored deliveries until their hooks accept them. Each hook has a task, so a dead one holds up no other."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from checkrein.core import jsontext
from checkrein.core.errors import StoreError
from checkrein.core.masking import Masker
from checkrein.guard.guard import Guard
from checkrein.guard.transactions import Transaction
from checkrein.runs.deliveries import PROXYS_HOOK, WebhookDelivery
from checkrein.runs.model import Run
from checkrein.server.webhooks.hooks import PostFailure, Webhooks
from checkrein.server.webhooks.messages import is_announced
from checkrein.store.queries import batches

POLL = 1.0
FIRST_DELAY, GROWTH, LONGEST_DELAY = 1.0, 1.5, 60.0
MAX_REFUSALS = 3
MAX_AGE, MAX_WAITING = 24 * 3600, 10_000
SWEEP_EVERY = 60.0
FINISH_WITHIN = 2.0

log = logging.getLogger("checkrein")

OnOutcome = Callable[[str, str, int], None]  # The hook's team, if any; delivered, failed or dropped; and how many.


def has_messages(hooks: Webhooks, run: Run) -> bool:
    return bool(hooks.told_of(run.team)) and any(map(is_announced, run.new_events))


class WebhookSender:
    def __init__(self, hooks: Webhooks, on_outcome: OnOutcome) -> None:
        self._hooks, self._on_outcome = hooks, on_outcome
        self._has_news = asyncio.Event()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._resting_until: dict[str, float] = {}

    def on_commit(self, run: Run, masker: Masker) -> None:
        if has_messages(self._hooks, run):
            self.wake()

    def wake(self) -> None:
        self._has_news.set()

    async def run(self, guard: Guard) -> None:
        """With no hook set, the store is asked once, for what an earlier configuration left behind."""
        sweep_at = 0.0
        while True:
            self._has_news.clear()
            with suppress(StoreError):  # The background jobs log it.
                if (self._hooks.exist or not sweep_at) and time.monotonic() >= sweep_at:
                    await self._sweep(guard)
                    sweep_at = time.monotonic() + SWEEP_EVERY
                await self._start_tasks(guard)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL):
                    await self._has_news.wait()

    async def finish(self, guard: Guard) -> None:
        """Call it once `run` is cancelled. What is left stays in the store, for another replica or the next start."""
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(FINISH_WITHIN):
                await self._start_tasks(guard)
                await asyncio.gather(*self._tasks.values())
        for task in self._tasks.values():
            task.cancel()

    async def _start_tasks(self, guard: Guard) -> None:
        if not self._hooks.exist:
            return
        for hook in await guard.store.look_up(lambda repo: repo.hooks_with_deliveries()):
            is_busy = hook in self._tasks and not self._tasks[hook].done()
            if self._hooks.url_of(hook) and not is_busy and time.monotonic() >= self._resting_until.get(hook, 0):
                self._tasks[hook] = asyncio.create_task(self._send_all(guard, hook))

    async def _send_all(self, guard: Guard, hook: str) -> None:
        """Until none is due, or one fails. The hook then rests, so that a long queue does not hammer it."""
        with suppress(StoreError):
            while delivery := await _take_next(guard, hook):
                failure = await self._post(delivery)
                self._count(hook, "failed" if failure else "delivered")
                if failure and _is_hopeless(delivery, failure):
                    self._count(hook, "dropped")
                await _commit_when_possible(guard, delivery, failure)
                if failure:
                    _log_failure(delivery, failure)
                    self._resting_until[hook] = time.monotonic() + max(failure.retry_after, FIRST_DELAY / 2)
                    return

    async def _post(self, delivery: WebhookDelivery) -> PostFailure | None:
        try:
            return await self._hooks.post(delivery)
        except Exception as error:  # Its text and its traceback may hold the URL.
            return PostFailure(f"the request could not be made ({type(error).__name__})")

    async def _sweep(self, guard: Guard) -> None:
        for hook in await guard.store.look_up(lambda repo: repo.hooks_with_deliveries()):
            self._count(hook, "dropped", await _drop_surplus(guard, hook))

    def _count(self, hook: str, outcome: str, count: int = 1) -> None:
        self._on_outcome("" if hook == PROXYS_HOOK else hook, outcome, count)


async def _take_next(guard: Guard, hook: str) -> WebhookDelivery | None:
    """The search is a read in a thread, since a long queue would hold up the agents' transactions."""
    replica = guard.store.replica
    found = await guard.store.read(lambda repo: repo.next_delivery(hook, replica, time.time()))
    if found is None or found.replica == replica:
        return found
    return found if await guard.commit(lambda tx: tx.repo.adopt_delivery(found, replica)) else None


async def _drop_surplus(guard: Guard, hook: str) -> int:
    ids = await guard.store.read(lambda repo: repo.surplus_deliveries(hook, time.time() - MAX_AGE, MAX_WAITING))
    for _, batch in batches(ids, 100):
        await guard.commit(partial(_remove, hook=hook, ids=batch))
    if ids:
        cause = f"they waited for a day, or more than {MAX_WAITING:,} were waiting"
        log.error("%s will never be told of %d events: %s.", _name_of(hook), len(ids), cause)
    return len(ids)


async def _commit_when_possible(guard: Guard, delivery: WebhookDelivery, failure: PostFailure | None) -> None:
    """If this gave up while the store was away, a message that has arrived would be sent again."""
    while True:
        with suppress(StoreError):
            return await guard.commit(partial(_record_attempt, delivery=delivery, failure=failure))
        await asyncio.sleep(POLL)


def _record_attempt(tx: Transaction, delivery: WebhookDelivery, failure: PostFailure | None) -> None:
    if failure is None or _is_hopeless(delivery, failure):
        _remove(tx, delivery.hook, [delivery.id])
        return
    delay = min(FIRST_DELAY * GROWTH ** min(delivery.attempts, 20), LONGEST_DELAY)
    tx.repo.retry_delivery(delivery, tx.now + max(delay, failure.retry_after))


def _is_hopeless(delivery: WebhookDelivery, failure: PostFailure) -> bool:
    return failure.is_refusal and delivery.attempts + 1 >= MAX_REFUSALS


def _remove(tx: Transaction, hook: str, ids: Sequence[str]) -> None:
    tx.repo.remove_deliveries(hook, ids)


def _log_failure(delivery: WebhookDelivery, failure: PostFailure) -> None:
    about = (_name_of(delivery.hook), jsontext.loads(delivery.body)["event"]["type"], delivery.run, failure.cause)
    if _is_hopeless(delivery, failure):
        log.error("%s will never be told of %s in %s: %s.", *about)
    elif not delivery.attempts:
        log.warning("%s was not told of %s in %s: %s. It will be tried again.", *about)


def _name_of(hook: str) -> str:
    return "The webhook" if hook == PROXYS_HOOK else f'The webhook of the team "{hook}"'
