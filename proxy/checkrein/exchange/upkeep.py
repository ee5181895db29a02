"""What time alone brings about: runs go idle, calls time out, approvals expire, and lost turns are charged."""

import asyncio
import logging

from checkrein.core.conversation import Reply
from checkrein.core.errors import StoreError
from checkrein.exchange.asking import close_approval
from checkrein.exchange.charging import charge
from checkrein.exchange.endings import end_if_idle, stop_awaiting
from checkrein.exchange.holds import expire_hold
from checkrein.exchange.idempotency import KEPT_FOR
from checkrein.exchange.outcomes import Ending, Outcome
from checkrein.exchange.parties import Services
from checkrein.exchange.transaction import Transaction
from checkrein.runs.approvals import ApprovalState
from checkrein.runs.model import CallState
from checkrein.store.switches import PAUSE

INTERVAL = 1.0
LOST_AFTER = 15.0
BATCH = 100  # In one transaction, during which agents wait.
MAX_BATCHES = 50

log = logging.getLogger("checkrein")


def start_afresh(tx: Transaction, services: Services, temporary: bool) -> None:
    # Whoever was waiting lost their connection with the last process. A temporary one may be sharing the store.
    if not temporary:
        tx.ledger.leave_all_holds()
    services.signals.set_paused(tx.ledger.is_on(PAUSE))


async def keep_up(services: Services) -> None:
    failing = False
    while True:
        await asyncio.sleep(INTERVAL)
        try:
            await services.commit(lambda tx: _keep_in_touch(tx, services))
            for _ in range(MAX_BATCHES):
                if not await services.commit(_sweep):
                    break
                await asyncio.sleep(0.01)
            await store_tallies(services)
            await services.store.checkpoint()
            failing = False
        except StoreError as error:
            if not failing:
                log.error("The store failed: %s", error)
            failing = True


async def store_tallies(services: Services) -> None:
    services.telemetry.catch_up()
    if not any(batch := services.telemetry.tallies.take()):
        return
    try:
        await services.commit(lambda tx: tx.ledger.add_tallies(batch))
    except StoreError:
        services.telemetry.tallies.give_back(batch)
        raise


def _keep_in_touch(tx: Transaction, services: Services) -> None:
    """Say that our turns are alive, and hear what another process on this store has done to them."""
    ledger, signals = tx.ledger, services.signals
    ledger.keep_alive(services.turns_in_flight, tx.now)
    signals.set_paused(ledger.is_on(PAUSE))
    for id, seq in ledger.latest_seqs(signals.seen).items():
        if seq != signals.seen[id]:
            signals.on_commit(ledger.run(id))


def _sweep(tx: Transaction) -> bool:
    """True if there may be more to do."""
    ledger, settings = tx.ledger, tx.settings
    ledger.forget_keyed_replies(tx.now - KEPT_FOR)
    ledger.forget_old_minutes(tx.now)
    for turn in (lost := ledger.turns_silent_since(tx.now - LOST_AFTER, BATCH)):
        run = charge(tx, turn, Ending(Outcome.LOST, 0, Reply()), None)
        run.main_is_busy &= turn.thread != run.main_thread
        ledger.save_turn(turn)
    for approval in (lapsed := ledger.lapsed_approvals(tx.now, BATCH)):
        close_approval(tx, approval, ApprovalState.EXPIRED)
    for hold in ledger.lapsed_holds(tx.now, BATCH):
        expire_hold(tx, hold)
    if ledger.is_on(PAUSE):
        return False
    for call in (overdue := ledger.overdue_calls(tx.now, BATCH)):
        stop_awaiting(tx, ledger.run(call.run), call, CallState.TIMED_OUT)
    for run in (idle := ledger.idle_runs(tx.now - settings.limits.idle, BATCH)):
        end_if_idle(tx, run)
    return BATCH in (len(lost), len(lapsed), len(overdue), len(idle))
