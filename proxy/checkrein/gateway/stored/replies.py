"""The routes that fetch or cancel a stored reply."""

import time
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from checkrein.core.conversation import Caller
from checkrein.core.jsontext import Json
from checkrein.gateway.agent import Agent, AgentGoneError, ForwardingAgent
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.errors import as_proxy_error
from checkrein.gateway.relay import Relay
from checkrein.gateway.sources import HttpSource
from checkrein.gateway.stored.access import StoredRequest
from checkrein.gateway.stored.fetch import Fetch
from checkrein.gateway.stored.outline import with_outline
from checkrein.gateway.stored.records import ReplyRecord, find_record, note_fetch
from checkrein.guard.approvals.holds import cancel_hold
from checkrein.guard.transactions import Transaction
from checkrein.runs.correlation import CorrelationIds
from checkrein.upstream.credentials import Headers
from checkrein.upstream.targets import RequestHead
from checkrein.wire.frames import EventStream
from checkrein.wire.stored import StoredAccess


async def fetch_reply(asked: StoredRequest, agent: Agent, gateway: Gateway) -> None:
    record = await asked.guard.commit(partial(_look_up, asked=asked))
    head, record = asked.address(record)
    if record:
        agent.extra_headers["x-checkrein-run"] = record.run.id
    # A stream that resumes could begin inside a call, so unless there is none it is read from its start.
    if not record or record.awaits_decision or record.released or record.turn.withheld:
        head, cursor = _without_parameter(head, asked.stored.cursor)
        agent = _Resumed(agent, asked.stored.already_seen(cursor)) if cursor else agent
    context = _context_for(asked, head, record, gateway)
    delivery = Delivery(context, agent)
    fetch = Fetch(context, delivery, asked.stored, record)
    try:
        relay = Relay(context, delivery, gateway, record.run.id if record else "", _holds_answer(context, record))
        async with fetch.attending():
            result, failure = await relay.stream_text_and_hold_calls()
            await fetch.conclude(result, failure, fetch.progress(result))
    except AgentGoneError:
        raise
    except Exception as error:
        await delivery.refuse(as_proxy_error(error))


def _look_up(tx: Transaction, asked: StoredRequest) -> ReplyRecord | None:
    record = note_fetch(tx, asked.id)
    if record and record.hold and asked.route.access is StoredAccess.CANCEL:
        cancel_hold(tx, record.hold)
        return find_record(tx, asked.id)
    return record


def _context_for(
    asked: StoredRequest, head: RequestHead, record: ReplyRecord | None, gateway: Gateway
) -> RequestContext:
    blank = asked.blank_request(head, record)
    caller, correlation = Caller(key=asked.key), CorrelationIds(blank.prompt, asked.key)
    source = HttpSource(gateway.providers, sends_body=False)
    context = RequestContext(asked.guard, head, blank, caller, correlation, time.monotonic(), source=source)
    outline = record and record.background and record.background.request
    return with_outline(context, outline) if outline else context


def _holds_answer(context: RequestContext, record: ReplyRecord | None) -> bool:
    """Whether the text has to wait: it is still to be checked, has failed its check, or has a withheld call in it."""
    if not record or not record.awaits_decision:
        return bool(record and (record.refusal or record.has_withheld_text))
    return context.guard.policy.holds_answers and record.run.is_main_turn(record.turn, context.caller)


def _without_parameter(head: RequestHead, name: str) -> tuple[RequestHead, str]:
    kept, value = [], ""
    for parameter in head.raw_query.split("&"):
        if unquote(parameter.partition("=")[0]) == name:
            value = unquote(parameter.partition("=")[2])
        else:
            kept.append(parameter)
    return head._replace(raw_query="&".join(kept)), value


class _Resumed(ForwardingAgent):
    """Leaves out the events that the agent has had. What it gets then fits them, even where calls were replaced."""

    def __init__(self, agent: Agent, is_seen: Callable[[Json], bool]) -> None:
        super().__init__(agent)
        self._is_seen = is_seen

    async def start(self, status: int, headers: Headers) -> None:
        await super().start(status, [(name, value) for name, value in headers if name != "content-length"])

    async def send(self, data: bytes, last: bool = False) -> None:
        if not data.lstrip().startswith(b"{"):
            framing = EventStream()
            frames = framing.feed(data) + framing.finish()
            data = b"".join(frame.raw for frame in frames if not self._is_seen(frame.data))
        await super().send(data, last)
