"""The routes to a stored history: a conversation, its items, and the input of a reply. No model is asked."""

from functools import partial

from checkrein.core import jsontext
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.gateway.agent import Agent
from checkrein.gateway.context import Gateway
from checkrein.gateway.sources import HttpSource, refuse_if_redirected
from checkrein.gateway.stored.access import StoredRequest
from checkrein.gateway.stored.items import HistoryFilter
from checkrein.gateway.stored.records import find_record, signature
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import Policy
from checkrein.runs.background import Conversation
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.upstream.client import NETWORK_ERRORS, provider_failure
from checkrein.upstream.credentials import Headers
from checkrein.upstream.targets import RequestHead
from checkrein.wire.body import parse_body
from checkrein.wire.frames import Frame, unreadable
from checkrein.wire.gate import MAX_HELD_BYTES
from checkrein.wire.stored import StoredAccess
from checkrein.wire.typed import is_the_users

WRITTEN_CALLS_REMEMBERED = 1000


async def relay_history(asked: StoredRequest, body: bytes, agent: Agent, gateway: Gateway) -> None:
    guard = asked.guard
    record, conversation = await guard.commit(lambda tx: (find_record(tx, asked.id), tx.repo.conversation(asked.id)))
    head, record = asked.address(record, is_own_conversation=conversation is not None)
    sent = parse_body(body) if body.strip() else {}
    asked.stored.refuse_if_uncheckable(sent)
    if (masked := _masked(sent, guard.policy)) != sent:
        sent, body = masked, jsontext.dumps(masked)
    async with agent.while_connected():
        status, headers, answer = await _exchange(head, body, gateway)
    if status < 300:
        document, request = Frame(answer, answer).data, asked.blank_request(head, record)
        history = HistoryFilter(asked.stored, request, asked.key, record.run.session if record else "", [])
        written = [signature(call) for _, calls in history.calls_by_item(sent) for call in calls]
        if written or asked.route.access is StoredAccess.CREATE:
            id = correlation_id_of_reply(asked.route.conversation or as_text(document.get("id")), asked.key)
            conversation = await guard.commit(partial(_remember, id=id, written=written))
        history = history._replace(written=conversation.written if conversation else [])
        if await history.withhold_calls(document, guard.store):
            answer = jsontext.dumps(document)
    await agent.start(status, [*headers, ("content-length", str(len(answer)))])
    await agent.send(answer, last=True)


def _masked(sent: Json, policy: Policy) -> Json:
    redact = policy.in_force.outputs.redact
    if redact.results:
        masked: Json = policy.masker.mask(sent)
        return masked
    if redact.messages and isinstance(items := sent.get("items"), list):
        return sent | {"items": [policy.masker.mask(each) if is_the_users(as_object(each)) else each for each in items]}
    return sent


async def _exchange(head: RequestHead, body: bytes, gateway: Gateway) -> tuple[int, Headers, bytes]:
    source, answer = HttpSource(gateway.providers, sends_body=bool(body)), bytearray()
    try:
        async with gateway.providers.timeouts.watching(), source.ask(head, body) as incoming:
            refuse_if_redirected(incoming.status)
            while piece := await incoming.read():
                answer += piece
                if len(answer) > MAX_HELD_BYTES:
                    raise unreadable("it is too large to hold")
    except NETWORK_ERRORS as error:
        raise provider_failure(head.target, error) from None
    return incoming.status, incoming.headers, bytes(answer)


def _remember(tx: Transaction, id: str, written: list[str]) -> Conversation:
    conversation = tx.repo.conversation(id) or Conversation(id, tx.now)
    conversation.used_at = tx.now
    conversation.written = [*conversation.written, *written][-WRITTEN_CALLS_REMEMBERED:]
    tx.repo.save_conversation(conversation)
    return conversation
