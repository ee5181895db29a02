"""Asking for a summary: of the model that the policy names, or of the agent's own."""

import asyncio
from dataclasses import replace

from checkrein.core.conversation import Reply
from checkrein.core.errors import ProxyError
from checkrein.core.policy_keys import Context
from checkrein.gateway.context import RequestContext
from checkrein.gateway.side_requests import TOO_SLOW, agent_key_of
from checkrein.gateway.sources import HttpSource
from checkrein.guard.side_requests import SideReply
from checkrein.guard.usage import Outcome, TurnUsage, UpstreamResult
from checkrein.runs.turns import Turn
from checkrein.upstream.client import NETWORK_ERRORS, ProviderClient
from checkrein.upstream.targets import RequestHead
from checkrein.wire.gate import Gate
from checkrein.wire.routes import find_route
from checkrein.wire.summaries.requests import asking_the_same_model, is_cut_off, was_declined

# These belong to the agent's own request, or to its WebSocket.
_NOT_REPEATED = ("idempotency-key", "x-idempotency-key", "content-type", "sec-websocket-", "amz-sdk-")


async def ask_for_summary(
    context: RequestContext, providers: ProviderClient, turn: Turn, settings: Context, instructions: str, message: str
) -> SideReply:
    """A failure is returned, not raised."""
    if not settings.summary_model:
        return await _ask_the_agents_model(context, providers, turn, instructions, message, settings.summary_timeout)
    # It may be another provider's, and a summary is stored masked anyway.
    message = await asyncio.to_thread(context.guard.policy.masker.mask, message)
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": message}]
    side_requests, key = context.guard.side_requests, agent_key_of(context.head)
    assert side_requests, "a guard that serves agents has one"
    return await side_requests.ask_model(settings.summary_model, messages, key, settings.summary_timeout)


async def _ask_the_agents_model(
    context: RequestContext, providers: ProviderClient, turn: Turn, instructions: str, message: str, seconds: float
) -> SideReply:
    head = _head_for(context)
    request = asking_the_same_model(context.request, head.dialect, instructions, message)
    gate, endpoint = Gate(head.dialect, request), ""
    outcome, failure = Outcome.PROVIDER_ERROR, ""
    try:
        async with asyncio.timeout(seconds), HttpSource(providers).ask(head, request.encode()) as incoming:
            if incoming.status >= 300:
                return SideReply(failure=f"it answered HTTP {incoming.status}")
            outcome, endpoint = Outcome.BROKEN, incoming.endpoint
            while not gate.ended and (chunk := await incoming.read()):
                gate.feed(chunk)
            gate.finish()
            outcome = Outcome.REPLIED
    except TimeoutError:
        outcome, failure = Outcome.BROKEN, TOO_SLOW  # A provider bills for a request that we gave up on.
    except (ProxyError, *NETWORK_ERRORS):
        failure = "it could not be reached, or its reply could not be read"
    reply = gate.reply()
    if reply.usage and endpoint:
        reply.usage = reply.usage._replace(endpoint=endpoint)
    as_if_a_turn = replace(turn, estimated_input=request.prompt.estimated_tokens)
    used = TurnUsage.of(as_if_a_turn, UpstreamResult(outcome, reply), request.prompt.model)
    return SideReply(reply.text, used, failure or _fault_in(reply), is_cut_off(reply.finish_reason))


def _head_for(context: RequestContext) -> RequestHead:
    """An agent on a WebSocket gets its summary over HTTP, at the same address."""
    head = context.head
    headers = [(name, value) for name, value in head.headers if not name.lower().startswith(_NOT_REPEATED)]
    dialect = find_route("POST", head.raw_path, {}).dialect if context.source else head.dialect
    return head._replace(dialect=dialect, method="POST", headers=[*headers, ("content-type", "application/json")])


def _fault_in(reply: Reply) -> str:
    if reply.failed or not reply.complete:
        return "its reply broke off"
    if was_declined(reply.finish_reason):
        return "it declined"
    return "" if reply.text.strip() else "its reply has no text"
