"""An agent's wait for a person. It sleeps until its run changes, a keep-alive is due, or time is up."""

import asyncio
import time

from checkrein.exchange.delivery import Delivery
from checkrein.exchange.holds import leave_hold
from checkrein.exchange.outcomes import Ending, Ruling
from checkrein.exchange.parties import Arrival, Services
from checkrein.exchange.settlement import reconsider
from checkrein.runs.approvals import Hold


async def await_decision(
    hold: Hold, ending: Ending | None, arrival: Arrival, delivery: Delivery, services: Services
) -> Ruling:
    """`ending` is None for a retry, which gets the stored reply from its start."""
    try:
        # A release is committed only in here, so an agent that has left cannot use it up.
        async with delivery.agent.while_connected():
            return await _wait(hold, ending or await delivery.replay(hold), arrival, delivery, services)
    except BaseException:
        await services.commit(lambda tx: leave_hold(tx, hold))
        raise


async def _wait(hold: Hold, ending: Ending, arrival: Arrival, delivery: Delivery, services: Services) -> Ruling:
    changed, has_said_so = asyncio.Event(), False

    with services.signals.listening(hold.run, lambda run: changed.set()):
        while True:
            await delivery.wait_for(services.signals.unpaused)
            changed.clear()
            ruling = await services.commit(lambda tx: reconsider(tx, arrival, ending, hold))
            if ruling.hold is None:
                return ruling
            if ruling.notice and not has_said_so:
                await delivery.interject(ruling.notice)
                has_said_so = True
            await delivery.wait_for(changed, hold.deadline - time.time())
