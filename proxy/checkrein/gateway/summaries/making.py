"""Writing a summary or waiting for one, and putting it into a request that has had every other edit."""

import asyncio
import time
from functools import partial

from checkrein.core.conversation import CHARS_PER_TOKEN
from checkrein.core.events import EventType
from checkrein.core.policy_keys import Context
from checkrein.core.text import printable
from checkrein.core.usage import Usage
from checkrein.gateway.context import RequestContext
from checkrein.gateway.summaries.asking import ask_for_summary
from checkrein.gateway.summaries.planning import SIGNED_THINKING, SummaryPlan, writer_of
from checkrein.guard.memory.shown import facts_to_show
from checkrein.guard.side_requests import SideReply, charge_side_requests
from checkrein.guard.signals import CancelledRunError
from checkrein.guard.transactions import Transaction
from checkrein.guard.usage import TurnUsage
from checkrein.runs.caps import cut
from checkrein.runs.summaries import MAX_SUMMARY_CHARS, Summary, chars_in, reply_count, request_for
from checkrein.runs.turns import Turn
from checkrein.upstream.client import ProviderClient
from checkrein.wire.request import Request
from checkrein.wire.summaries.history import removable_turns, with_summary

_POLL_SECONDS = 0.2
_CANCELLED = "the run was cancelled"


async def summarise(plan: SummaryPlan, context: RequestContext, providers: ProviderClient) -> None:
    """Raises CancelledRunError and StoreError. If a new summary cannot be had, the one before it stays."""
    edited, summary = context.request.as_edited(), None
    if plan.claim and plan.settings:
        summary = await _Writing(plan, plan.claim, plan.settings, context, edited).write(providers)
    elif plan.claim:
        summary = await _wait_for(plan.claim, plan.turn, context)
    if summary := summary or plan.standing:
        steering = context.head.dialect.steering
        context.request.replace_entries(with_summary(edited, summary.turns, summary.message, steering))


async def _wait_for(claim: Summary, turn: Turn, context: RequestContext) -> Summary | None:
    """Another request is writing it. To go on without it would give the provider two versions of one history."""
    async with context.guard.signals.until_cancelled(turn.run):
        while True:
            found = await context.guard.commit(partial(_look_again, claim=claim, turn=turn))
            if not (found and found.claimed_until):
                return found
            await asyncio.sleep(_POLL_SECONDS)


def _look_again(tx: Transaction, claim: Summary, turn: Turn) -> Summary | None:
    run = tx.repo.run(turn.run)
    found = tx.repo.find_summary(run.session, claim.history_key)
    if not (found and 0 < found.claimed_until < tx.now):
        return found
    tx.repo.delete_summary(run.session, claim.history_key)
    run.record(EventType.SUMMARY_SKIPPED, tx.now, None, turn=turn.number, reason="the proxy that asked for it stopped")
    return None


class _Writing:
    def __init__(
        self, plan: SummaryPlan, claim: Summary, settings: Context, context: RequestContext, edited: Request
    ) -> None:
        self._turn, self._earlier, self._claim, self._settings = plan.turn, plan.standing, claim, settings
        self._context, self._prompt, self._started_at = context, edited.prompt, time.time()
        self._model = writer_of(settings, edited.prompt)
        start, end = plan.standing.end if plan.standing else 0, reply_count(edited.prompt) - settings.keep_turns
        self._new_turns = removable_turns(edited.prompt, start, end, settings.keep_tools)
        self._new_chars = chars_in(edited.prompt, self._new_turns)

    async def write(self, providers: ProviderClient) -> Summary | None:
        guard = self._context.guard
        # Hidden turns can have thinking that the agent's own history has not.
        if self._prompt.binds_thinking or not self._new_turns:
            reason = SIGNED_THINKING if self._new_turns else "no turn can be taken out"
            return await guard.commit(partial(self._store, reply=SideReply(), failure=reason))
        instructions, message = request_for(self._prompt, self._new_turns, self._earlier)
        try:
            async with guard.signals.until_cancelled(self._turn.run):
                reply = await ask_for_summary(
                    self._context, providers, self._turn, self._settings, instructions, message
                )
        except CancelledRunError:
            used = TurnUsage(Usage(len(instructions + message) // CHARS_PER_TOKEN), True, self._model)
            await guard.commit(partial(self._store, reply=SideReply(used=used), failure=_CANCELLED))
            raise
        return await guard.commit(partial(self._store, reply=reply, failure=self._failure_of(reply)))

    def _failure_of(self, reply: SideReply) -> str:
        if reply.is_cut_off:
            return "the model failed: its reply was cut off"
        if reply.failure:
            return f"the model failed: {reply.failure}"
        replaced = self._new_chars + (len(self._earlier.summary) if self._earlier else 0)
        is_shorter = min(len(reply.text), MAX_SUMMARY_CHARS) < replaced
        return "" if is_shorter else "it was no shorter than the turns that it would replace"

    def _store(self, tx: Transaction, reply: SideReply, failure: str) -> Summary | None:
        run, key = tx.repo.run(self._turn.run), self._claim.history_key
        fields = charge_side_requests(tx, run, [reply.used])
        fields |= {"turn": self._turn.number, "model": printable(self._model), "started_at": self._started_at}
        if tx.repo.find_summary(run.session, key) != self._claim:  # Another request has gone on without it.
            run.record(EventType.SUMMARY_FAILED, tx.now, None, **fields, reason="it came too late")
            return None
        if failure:
            tx.repo.delete_summary(run.session, key)
            run.record(EventType.SUMMARY_FAILED, tx.now, None, **fields, reason=failure)
            return None
        text = "".join(cut([tx.policy.masker.mask(reply.text.strip())], MAX_SUMMARY_CHARS))
        summary = self._claim.written(
            text, facts_to_show(tx, run.session), self._prompt, self._new_turns, self._earlier
        )
        tx.repo.save_summary(run.session, summary)
        sizes = {"turns": len(self._new_turns), "chars": self._new_chars, "summary_chars": len(text)}
        run.record(EventType.CONTEXT_SUMMARIZED, tx.now, {"summary": text}, **fields, **sizes)
        return summary
