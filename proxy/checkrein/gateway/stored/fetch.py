"""One reading of a stored reply: by the request that begins it in the background, or by a later one that names it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from checkrein.core import jsontext
from checkrein.core.calls import Call, Source
from checkrein.core.conversation import Reply
from checkrein.core.errors import Cause, ProxyError, StoreError
from checkrein.core.notices import unreleased_notice
from checkrein.gateway.context import RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.stored.items import HistoryFilter
from checkrein.gateway.stored.judging import BackgroundSettlement
from checkrein.gateway.stored.records import ReplyRecord, note_fetch, signature
from checkrein.guard.usage import Outcome, UpstreamResult
from checkrein.wire.frames import Frame, unreadable
from checkrein.wire.stored import StoredFormat, StoredProgress


class Fetch:
    def __init__(
        self, context: RequestContext, delivery: Delivery, stored: StoredFormat, record: ReplyRecord | None
    ) -> None:
        """There is no record of a reply that this key was not given through the proxy."""
        self._context, self._guard, self._delivery, self._stored = context, context.guard, delivery, stored
        self.record = record

    @asynccontextmanager
    async def attending(self) -> AsyncIterator[None]:
        """A stream can last longer than `limits.idle`, and its agent has not gone meanwhile."""

        async def keep_noting() -> None:
            while True:
                await asyncio.sleep(self._guard.policy.settings.limits.idle / 3)
                if self.record and self.record.background and self.record.awaits_decision:
                    with suppress(StoreError):
                        await self._guard.commit(partial(note_fetch, reply=self.record.background.reply))

        task = asyncio.create_task(keep_noting())
        try:
            yield
        finally:
            task.cancel()

    def progress(self, result: UpstreamResult) -> StoredProgress:
        is_the_reply = result.outcome is Outcome.REPLIED and result.reply.id
        return self._stored.progress(result.reply) if is_the_reply else StoredProgress.RUNNING

    async def conclude(self, result: UpstreamResult, failure: Exception | None, progress: StoredProgress) -> None:
        """Have the reply judged if it has ended and nobody else has, and then give the agent what it may see."""
        gate = self._delivery.gate
        whole = gate.held[0] if result.outcome is Outcome.REPLIED and gate.held and not gate.is_stream else None
        if whole and self._stored.history_in(whole.data):
            result = await self._read_without_history(whole, result)
        if progress is StoredProgress.CANCELLED:
            result = replace(result, reply=replace(result.reply, calls=[], alternative_readings=[], unfinished=True))
        if progress is not StoredProgress.RUNNING:
            await self._judge(result)
        elif result.outcome is Outcome.CANCELLED:
            await self._read_record_again()
        if progress is not StoredProgress.CANCELLED and (refusal := self._refusal()):
            raise refusal
        if failure:
            raise failure
        shown = self._what_may_be_shown(progress)
        if whole and self._stored.history_in(whole.data):
            shown = await self._with_history(shown, whole)
        await self._delivery.finish(shown)

    async def _read_without_history(self, whole: Frame, result: UpstreamResult) -> UpstreamResult:
        """The calls of earlier turns have had their verdicts, and are no part of this one's."""
        if whole.repeats_a_key():
            raise unreadable("a key is repeated in it")
        delivery = self._delivery
        delivery.begin(self._context.request, delivery.status, delivery.headers)
        await delivery.feed(jsontext.dumps(self._stored.without_history(whole.data)))
        delivery.gate.finish()
        return replace(result, reply=replace(delivery.gate.reply(), usage=result.reply.usage))

    async def _with_history(self, shown: bytes, whole: Frame) -> bytes:
        context, session = self._context, self.record.run.session if self.record else ""
        history = HistoryFilter(self._stored, context.request, context.caller.key, session, written=[])
        is_changed = await history.withhold_calls(whole.data, self._guard.store)
        if not is_changed and shown == self._delivery.gate.whole():
            return whole.raw
        return jsontext.dumps(self._stored.with_history(jsontext.loads(shown), whole.data))

    async def _judge(self, result: UpstreamResult) -> None:
        delivery = self._delivery
        while self.record and self.record.awaits_decision:
            settlement = BackgroundSettlement(self._context, delivery, self.record, result)
            if self.record.hold:
                async with delivery.agent.while_connected():
                    await settlement.advance()
            else:
                await settlement.advance()
            await self._read_record_again()
            if self.record and self.record.hold and not delivery.gate.is_stream:
                return

    async def _read_record_again(self) -> None:
        if self.record and self.record.background:
            self.record = await self._guard.commit(partial(note_fetch, reply=self.record.background.reply))

    def _refusal(self) -> ProxyError | None:
        if not (record := self.record):
            return None
        has_more_to_give = record.awaits_decision or record.released
        return record.refusal or (record.cancellation if has_more_to_give else None)

    def _what_may_be_shown(self, progress: StoredProgress) -> bytes:
        delivery, record = self._delivery, self.record
        gate = delivery.gate
        calls = _to_be_on_record(gate.reply())
        is_pending = bool(record and record.awaits_decision) and delivery.status < 300
        if is_pending and (calls or delivery.has_checked_answer or progress is not StoredProgress.RUNNING):
            if gate.is_stream or not gate.held:
                raise unreadable("it was cut off")
            return jsontext.dumps(self._stored.as_running(gate.held[0].data))
        if record and record.has_withheld_text and gate.reply().text and not calls:
            raise ProxyError(Cause.DENIED, record.notice)  # The call is somewhere in the text, and was not found again.
        if all(record and signature(call) in record.released for call in calls):
            return delivery.rest("")
        return delivery.rest(record.notice if record else unreleased_notice())


def _to_be_on_record(reply: Reply) -> list[Call]:
    """The other readings of a text were judged with its calls, and are the same at every fetch."""
    is_all_text = reply.calls and all(call.source is Source.TEXT for call in reply.calls)
    return reply.calls if is_all_text else [*reply.calls, *reply.alternative_readings]
