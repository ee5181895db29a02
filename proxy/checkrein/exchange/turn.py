"""One turn, from the agent's request to the last byte of its reply."""

import time

from checkrein.core.errors import RefusalError
from checkrein.exchange.admission import Admission, admit
from checkrein.exchange.parties import Agent, Arrival, Services
from checkrein.exchange.relay import Relay
from checkrein.exchange.settlement import settle
from checkrein.wire.dialect import Request


async def take_turn(arrival: Arrival, agent: Agent, services: Services) -> None:
    """Raises what the agent should be told, if its reply has not begun."""
    store, policy = services.store, services.policy()

    admission = await store.write(lambda ledger: admit(ledger, arrival, policy, time.time()), policy.record)
    agent.extra_headers["x-checkrein-run"] = admission.run_id
    if isinstance(admission.turn, RefusalError):
        raise admission.turn
    turn = admission.turn

    relay = Relay(arrival, agent, services)
    services.turns_in_flight.add((turn.run, turn.number))
    try:
        try:
            _apply_edits(arrival.request, admission)
            await relay.stream_text_and_hold_calls()
        finally:
            # Whatever became of the reply, the turn is charged. The verdicts are by the policy in force by now.
            services.turns_in_flight.discard((turn.run, turn.number))
            policy, ending = services.policy(), relay.ending()
            ruling = await store.write(
                lambda ledger: settle(ledger, arrival, turn, ending, policy, services.prices, time.time()),
                policy.record,
            )
        await relay.deliver(ruling)
    except Exception as error:
        await relay.break_off(error)


def _apply_edits(request: Request, admission: Admission) -> None:
    for result, edit in admission.edits:
        request.rewrite(result, edit.texts(result), edit.note)
    request.repair(admission.withheld)
