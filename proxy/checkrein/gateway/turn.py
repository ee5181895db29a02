"""One request, from the agent's first byte to the last of its reply. It is one turn, unless the model is steered."""

from contextlib import suppress

from checkrein.core.errors import Cause, ProxyError, StoreError
from checkrein.gateway.agent import Agent, AgentGoneError
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.errors import as_proxy_error, denial_error, stop_error
from checkrein.gateway.exchange import Exchange
from checkrein.guard.decisions import Ask, Deny, Release, Retry, Stop, Undecided, Wait


async def take_turn(context: RequestContext, agent: Agent, gateway: Gateway) -> bool:
    """True if the model replied and what the agent got is the last word on it. Raises only AgentGoneError."""
    exchange = Exchange(context, agent, gateway)
    try:
        return await _follow_the_guard(exchange)
    except Exception as error:
        with suppress(StoreError):  # A client may keep the part of the reply that it got.
            await exchange.record_hidden_turns()
        if isinstance(error, AgentGoneError):
            raise
        await exchange.delivery.refuse(as_proxy_error(error))
        return False


async def _follow_the_guard(exchange: Exchange) -> bool:
    settlement, decision = await exchange.ask_the_model()
    while True:
        match decision:
            case Wait(hold=hold):
                decision = await exchange.wait_for_a_person(settlement, hold)
            case Ask(question=question):
                await exchange.deliver(question)
                return False
            case Retry():
                await exchange.steer(settlement, decision)
                settlement, decision = await exchange.ask_the_model()
            case Release():
                await exchange.deliver()
                return settlement.has_replied
            case Deny(notice=notice, may_be_approved=may_be_approved):
                if settlement.denies_with_an_error:
                    await exchange.refuse(denial_error(decision, exchange.notices))
                else:
                    await exchange.deliver(notice)
                return settlement.has_replied and not may_be_approved
            case Stop():
                await exchange.refuse(stop_error(decision, exchange.notices))
                return settlement.has_replied
            case Undecided(message=message):
                await exchange.refuse(ProxyError(Cause.UNAVAILABLE, message))
                return False
