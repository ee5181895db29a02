"""A warm-up that holds no prompt at all only opens the way. It is no turn, and starts no run."""

from checkrein.gateway.agent import Agent
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.relay import Relay
from checkrein.wire.frames import unreadable


async def relay_blank_warm_up(context: RequestContext, agent: Agent, gateway: Gateway) -> None:
    delivery = Delivery(context, agent)
    relay = Relay(context, delivery, gateway, run_id="", holds_answer=True)
    result, failure = await relay.stream_text_and_hold_calls()
    if failure:
        raise failure
    if result.reply.calls or result.reply.alternative_readings or result.reply.text:
        raise unreadable("it has output, though none was asked for")
    await delivery.finish(delivery.rest(""))
