"""Getting a request admitted, which takes one transaction unless a check has to ask a judge or a person first."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from checkrein.core.errors import ProxyError, StoreError
from checkrein.gateway.admission import Admission, admit, expect_again
from checkrein.gateway.agent import Agent, AgentGoneError
from checkrein.gateway.context import RequestContext
from checkrein.gateway.held_replies import Collected
from checkrein.gateway.screening import ScreeningState, UnansweredError
from checkrein.gateway.side_requests import agent_key_of
from checkrein.guard.approvals.waiting import Waiter, wait_for_a_person
from checkrein.guard.checks.judges import Judges
from checkrein.guard.decisions import Decision, Release, Wait
from checkrein.runs.approvals import Hold
from checkrein.runs.states import State


class Admitting:
    _outcome: Admission | Collected | ProxyError | Wait

    def __init__(self, context: RequestContext, agent: Agent) -> None:
        self._context, self._guard, self._agent = context, context.guard, agent
        self._state = ScreeningState()
        self.seconds_waited = 0.0  # For judges and people, which is not the proxy's own time.

    async def run(self) -> Admission | Collected:
        """Raises the ProxyError that the agent is owed if it is refused."""
        began = time.monotonic()
        if isinstance(decision := await self._try(), Wait):
            await self._wait_for_a_person(decision.hold)
        if self._state.outcomes or self._state.hold:
            self.seconds_waited = time.monotonic() - began
        if isinstance(self._outcome, ProxyError):
            raise self._outcome
        assert not isinstance(self._outcome, Wait)
        return self._outcome

    async def _try(self, hold: Hold | None = None) -> Decision:
        """`Wait`, or else `Release`, which says only that there is an outcome."""
        guard, context = self._guard, self._context
        if hold:
            self._state = replace(self._state, hold=hold, unrecorded=())
        while True:
            try:
                run_id, self._outcome = await guard.commit(partial(admit, context=context, state=self._state))
            except UnansweredError as unanswered:
                judges = Judges(guard.side_requests, guard.policy.masker, agent_key_of(context.head))
                self._state = self._state.with_answers(await judges.ask(unanswered.questions))
            else:
                self._agent.extra_headers["x-checkrein-run"] = run_id
                return self._outcome if isinstance(self._outcome, Wait) else Release()

    async def _wait_for_a_person(self, hold: Hold) -> None:
        guard = self._guard

        async def is_cancelled() -> bool:
            return await guard.commit(lambda tx: tx.repo.run(hold.run).state) is State.CANCELLED

        try:
            async with self._agent.while_connected():
                await wait_for_a_person(hold, self._try, is_cancelled, guard.signals, Waiter())
        except AgentGoneError:
            with suppress(StoreError):
                await guard.commit(lambda tx: expect_again(tx, tx.repo.run(hold.run), self._context))
            raise
