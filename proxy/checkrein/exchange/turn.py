"""One turn, from the agent's request to the last byte of its reply."""

from checkrein.core.errors import RefusalError
from checkrein.exchange.admission import Admission, admit
from checkrein.exchange.delivery import Delivery
from checkrein.exchange.outcomes import Ending, Outcome, Ruling, as_refusal
from checkrein.exchange.parties import Agent, AgentGoneError, Arrival, Services
from checkrein.exchange.relay import Relay
from checkrein.exchange.settlement import settle
from checkrein.exchange.waiting import await_decision


async def take_turn(arrival: Arrival, agent: Agent, services: Services) -> bool:
    """True if the model replied and what the agent got is the last word on it. Raises only AgentGoneError."""
    delivery, ending = Delivery(arrival, agent), None
    try:
        await wait_while_paused(agent, services)
        run_id, admitted = await services.commit(lambda tx: admit(tx, arrival))
        agent.extra_headers["x-checkrein-run"] = run_id
        if isinstance(admitted, RefusalError):
            raise admitted
        if isinstance(admitted, Admission):
            ending, ruling = await _ask_provider(arrival, admitted, delivery, services)
        else:
            ruling = Ruling(hold=admitted)
        if ruling.hold:
            ruling = await await_decision(ruling.hold, ending, arrival, delivery, services)
        await delivery.finish(ruling)
    except AgentGoneError:
        raise
    except Exception as error:
        await delivery.refuse(as_refusal(error))
        return False
    has_replied = ending is None or (ending.outcome is Outcome.REPLIED and not ending.provider_failed)
    return has_replied and not ruling.may_change


async def _ask_provider(
    arrival: Arrival, admission: Admission, delivery: Delivery, services: Services
) -> tuple[Ending, Ruling]:
    turn = admission.turn.run, admission.turn.number
    services.turns_in_flight.add(turn)
    try:
        ending, failure = await Relay(arrival, admission, delivery, services).stream_text_and_hold_calls()
    finally:
        services.turns_in_flight.discard(turn)
    ruling = await services.commit(lambda tx: settle(tx, arrival, admission, ending))
    if failure and not ruling.refusal:
        raise failure
    return ending, ruling


async def wait_while_paused(agent: Agent, services: Services) -> None:
    if not services.signals.unpaused.is_set():
        async with agent.while_connected():
            await services.signals.unpaused.wait()
