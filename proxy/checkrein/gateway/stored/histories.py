"""The routes to a stored history: a conversation, its items, and the input of a reply. No model is asked."""

from functools import partial

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.jsontext import Json, as_text
from checkrein.core.notices import unreleased_notice
from checkrein.gateway.agent import Agent
from checkrein.gateway.context import Gateway
from checkrein.gateway.sources import HttpSource, refuse_if_redirected
from checkrein.gateway.stored.access import StoredRequest
from checkrein.gateway.stored.records import signature, signatures_of_released
from checkrein.guard.transactions import Transaction
from checkrein.runs.background import Conversation
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.runs.turns import Turn
from checkrein.store.repository import Repository
from checkrein.upstream.client import NETWORK_ERRORS, provider_failure
from checkrein.upstream.credentials import Headers
from checkrein.upstream.targets import RequestHead
from checkrein.wire.body import parse_body
from checkrein.wire.frames import Frame, unreadable
from checkrein.wire.gate import MAX_HELD_BYTES
from checkrein.wire.stored import Access

WRITTEN_CALLS_REMEMBERED = 1000


async def relay_history(asked: StoredRequest, body: bytes, agent: Agent, gateway: Gateway) -> None:
    guard = asked.guard
    turn, is_known = await guard.store.look_up(partial(_latest_turn, asked=asked))
    head, is_ours = asked.address(turn, is_known)
    sent = parse_body(body) if body.strip() else {}
    asked.stored.refuse_if_uncheckable(sent)
    if guard.policy.in_force.outputs.redact and (masked := guard.policy.masker.mask(sent)) != sent:
        sent, body = masked, jsontext.dumps(masked)
    async with agent.while_connected():
        status, headers, answer = await _exchange(head, body, gateway)
    if status < 300:
        document = Frame(answer, answer).data
        written = [signature(call) for _, calls in _calls_by_item(asked, head, sent) for call in calls]
        if written or asked.route.access is Access.CREATE:
            name = asked.route.conversation or as_text(document.get("id"))
            await guard.commit(partial(_remember, id=correlation_id_of_reply(name, asked.key), written=written))
        if await _withhold_calls(asked, head, document, turn if is_ours else None):
            answer = jsontext.dumps(document)
    await agent.start(status, [*headers, ("content-length", str(len(answer)))])
    await agent.send(answer, last=True)


def _latest_turn(repo: Repository, asked: StoredRequest) -> tuple[Turn | None, bool]:
    """Also whether the key has made or used a conversation of that id, which may have no turn yet."""
    place = repo.find_correlation(asked.id)
    return repo.turn(place.run, place.turn) if place else None, repo.conversation(asked.id) is not None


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


def _remember(tx: Transaction, id: str, written: list[str]) -> None:
    conversation = tx.repo.conversation(id) or Conversation(id, tx.now)
    conversation.used_at = tx.now
    conversation.written = [*conversation.written, *written][-WRITTEN_CALLS_REMEMBERED:]
    tx.repo.save_conversation(conversation)


async def _withhold_calls(asked: StoredRequest, head: RequestHead, document: Json, turn: Turn | None) -> bool:
    """Put a notice in place of each item with a call that the agent has not had. True if there was one."""
    if not (found := _calls_by_item(asked, head, document)):
        return False
    every_call = [call for _, calls in found for call in calls]
    had = await asked.guard.store.read(partial(_calls_had, asked=asked, turn=turn, calls=every_call))
    withheld = [item for item, calls in found if not all(signature(call) in had for call in calls)]
    for item in withheld:
        notice = asked.stored.notice_for(item, unreleased_notice())
        item.clear()
        item.update(notice)
    return bool(withheld)


def _calls_by_item(asked: StoredRequest, head: RequestHead, document: Json) -> list[tuple[Json, list[Call]]]:
    request, found = head.dialect.request(asked.stored.blank_request, ""), []
    for item in asked.stored.items_in(document):
        reader, whole = request.reader(), jsontext.dumps(asked.stored.as_reply(item))
        reader.see_whole(Frame(whole, whole))
        if calls := reader.reply().calls:
            found.append((item, calls))
    return found


def _calls_had(repo: Repository, asked: StoredRequest, turn: Turn | None, calls: list[Call]) -> set[str]:
    """Those that were released in the history's session or under an id of their own, and those the agent wrote."""
    conversation = repo.conversation(asked.id)
    had = set(conversation.written if conversation else [])
    if turn:
        had |= signatures_of_released(repo.calls_surely_released(repo.run(turn.run).session))
    for call in calls:
        if signature(call) not in had and (place := repo.find_correlation(correlation_id_of_reply(call.id, asked.key))):
            had |= signatures_of_released(repo.calls_of_turn(repo.turn(place.run, place.turn)))
    return had
