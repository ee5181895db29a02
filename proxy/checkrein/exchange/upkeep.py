"""What time alone brings about: idle runs end, and turns whose process died are charged."""

import asyncio
import logging
import time

from checkrein.core.conversation import Reply
from checkrein.core.errors import StoreError
from checkrein.exchange.endings import end_if_idle
from checkrein.exchange.outcomes import Ending, Outcome
from checkrein.exchange.parties import Services
from checkrein.exchange.settlement import charge
from checkrein.store.ledger import Ledger

INTERVAL = 1.0
LOST_AFTER = 15.0
BATCH = 100  # In one transaction, during which agents wait.
MAX_BATCHES = 50

log = logging.getLogger("checkrein")


async def keep_up(services: Services) -> None:
    failing = False
    while True:
        await asyncio.sleep(INTERVAL)
        try:
            for _ in range(MAX_BATCHES):
                if not await services.store.write(
                    lambda ledger: sweep(ledger, services, time.time()), services.policy().record
                ):
                    break
                await asyncio.sleep(0.01)
            await services.store.checkpoint()
            failing = False
        except StoreError as error:
            if not failing:
                log.error("The store failed: %s", error)
            failing = True


def sweep(ledger: Ledger, services: Services, now: float) -> bool:
    """True if there may be more to do."""
    ledger.keep_alive(services.turns_in_flight, now)
    lost = ledger.turns_silent_since(now - LOST_AFTER, BATCH)
    for turn in lost:
        run = charge(ledger, turn, Ending(Outcome.LOST, 0, Reply()), services.prices, now, {})
        run.main_is_busy &= turn.thread != run.main_thread
        ledger.save_turn(turn)
    idle = services.policy().limits.idle
    idle_runs = ledger.idle_runs(now - idle, BATCH)
    for run in idle_runs:
        end_if_idle(ledger, run, idle, now)
    return BATCH in (len(lost), len(idle_runs))
