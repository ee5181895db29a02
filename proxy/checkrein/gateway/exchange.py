"""The steps that `turn.py` takes, and what they keep between them."""

import time
from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from checkrein.core.errors import ProxyError
from checkrein.gateway.admission import Admission
from checkrein.gateway.admitting import Admitting
from checkrein.gateway.agent import Agent
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.held_replies import Collected
from checkrein.gateway.relay import Relay
from checkrein.gateway.settlement import Settlement
from checkrein.gateway.steering import next_attempt, record_hidden_turns
from checkrein.guard.decisions import Decision, Retry, Stop, Wait
from checkrein.guard.signals import Signals
from checkrein.guard.turn_end import EndedTurn
from checkrein.policy.notice_schema import NoticeWordings
from checkrein.runs.approvals import Hold
from checkrein.runs.hidden_turns import Attempts

T = TypeVar("T")


class Exchange:
    def __init__(self, context: RequestContext, agent: Agent, gateway: Gateway) -> None:
        self.delivery = Delivery(context, agent)
        self._context, self._guard, self._agent, self._gateway = context, context.guard, agent, gateway
        self._turn_number, self._seconds_waited = 0, 0.0

    @property
    def notices(self) -> NoticeWordings:
        return self._guard.policy.settings.notices

    async def ask_the_model(self) -> tuple[Settlement, Decision]:
        """Admit the request, stream the reply's text, and have the guard decide on the rest."""
        await self._waiting(wait_while_paused(self._agent, self._guard.signals))
        admitting = Admitting(self._context, self._agent)
        try:
            admitted = await admitting.run()
        finally:
            self._seconds_waited += admitting.seconds_waited
        match admitted:
            case Admission():
                return await self._relay(admitted)
            case Collected():
                return await self._replay(admitted)

    async def wait_for_a_person(self, settlement: Settlement, hold: Hold) -> Decision:
        # A release is committed only in here, so an agent that has left cannot use it up.
        async with self._guard.attending(hold), self._agent.while_connected():
            return await self._waiting(self._guard.wait(settlement.proposal, hold, settlement.conclude, self.delivery))

    async def steer(self, settlement: Settlement, retry: Retry) -> None:
        self._context = await next_attempt(self._context, settlement.proposal.turn, retry, self.delivery)

    async def deliver(self, notice: str = "") -> None:
        """The rest of the reply, with any notice in place of its calls."""
        rest = self.delivery.rest(notice)
        await self.record_hidden_turns(notice)
        await self.delivery.finish(rest)
        self._observe_overhead()

    async def refuse(self, error: ProxyError) -> None:
        await self.record_hidden_turns()
        await self.delivery.refuse(error)
        self._observe_overhead()

    async def record_hidden_turns(self, notice: str = "") -> None:
        """Before the reply's end is sent, so that the agent's next request finds them."""
        if self._context.is_retry and self.delivery.has_shown_something:
            context, turn, delivery = self._context, self._turn_number, self.delivery
            await self._guard.commit(lambda tx: record_hidden_turns(tx, context, turn, delivery, notice))

    async def _relay(self, admission: Admission) -> tuple[Settlement, Decision]:
        context, turn = self._context, admission.turn
        self._turn_number = turn.number
        with self._guard.in_flight.keeping_alive(turn):
            relay = Relay(context, self.delivery, self._gateway, turn.run, admission.holds_answer)
            result, failure = await self._waiting(
                relay.stream_text_and_hold_calls(partial(admission.apply_to, context, self._gateway.providers))
            )
            ended = EndedTurn(turn, context.caller, result, admission.adjustments.final_turn or "")
            settlement = Settlement(context, self.delivery, admission.run, ended)
            decision = await settlement.decide()
        if failure and not isinstance(decision, Stop):
            raise failure
        return settlement, decision

    async def _replay(self, collected: Collected) -> tuple[Settlement, Decision]:
        """The request is a retry of one whose reply is waiting for a person, and gets that reply from its start."""
        self._turn_number = collected.turn.number
        self._context = context = self._context._replace(attempts=Attempts(**collected.reply.attempts))
        async with self._guard.attending(collected.hold):
            result = await self.delivery.replay(collected.reply, context)
        ended = EndedTurn(collected.turn, context.caller, result)
        return Settlement(context, self.delivery, collected.run, ended), Wait(collected.hold, notice="")

    async def _waiting(self, on_others: Awaitable[T]) -> T:
        """This time is not the proxy's own."""
        began = time.monotonic()
        outcome = await on_others
        self._seconds_waited += time.monotonic() - began
        return outcome

    def _observe_overhead(self) -> None:
        self._gateway.observe_overhead(time.monotonic() - self._context.read_at - self._seconds_waited)


async def wait_while_paused(agent: Agent, signals: Signals) -> None:
    if signals.is_paused:
        async with agent.while_connected():
            await signals.unpaused_or_closing.wait()
        signals.refuse_if_paused()
