"""Sending checkrein's own requests: to a model over Chat Completions, or to a classifier."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import Any

import aiohttp

from checkrein.core import jsontext
from checkrein.core.conversation import CHARS_PER_TOKEN
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.core.usage import Usage
from checkrein.guard.side_requests import AgentKey, SideReply
from checkrein.guard.usage import TurnUsage
from checkrein.upstream.client import NETWORK_ERRORS, ProviderClient
from checkrein.upstream.credentials import header_for, presented_keys
from checkrein.upstream.targets import RequestHead, Target, parse_target
from checkrein.wire.chat import CHAT
from checkrein.wire.chat.usage import read_usage

MAX_REPLY_BYTES = 2**22
TOO_SLOW = "it did not answer in time"

_JSON = ("content-type", "application/json")


def agent_key_of(head: RequestHead) -> AgentKey:
    """An AWS signature is good for one request only, so it is no key."""
    keys = [] if head.signing.was_signed else presented_keys(head.headers, head.raw_query)
    return AgentKey(head.target.name, next(filter(None, keys), ""))


class SideClient:
    def __init__(self, providers: ProviderClient, targets: Mapping[str, Target], outbound_proxies: bool) -> None:
        self._providers, self._targets, self._outbound_proxies = providers, targets, outbound_proxies

    def name_sent_for(self, model: str) -> str:
        upstream, _, name = model.partition("/")
        target = self._targets.get(upstream.lower())
        return target.model.name if target and target.model else name

    async def ask_model(self, model: str, messages: list[Json], agent_key: AgentKey, seconds: float) -> SideReply:
        if not (target := self._targets.get(model.partition("/")[0].lower())):
            return SideReply(failure="its upstream is unknown")
        name, headers = self.name_sent_for(model), [_JSON]
        if agent_key.secret and agent_key.upstream == target.name:  # A key that we hold takes its place.
            headers.append(header_for(agent_key.secret, CHAT.default_provider, target.base.host or ""))
        head = RequestHead(CHAT, target, "POST", _chat_path(target), "", headers)
        # No temperature and no limit on tokens, since some models refuse each way of writing them.
        body = jsontext.dumps({"model": name, "messages": messages, "stream": False})
        reply = await _whole_reply(self._providers.forward(head, frozenset(), body, True), seconds)
        estimate = TurnUsage(Usage(len(body) // CHARS_PER_TOKEN), True, name)
        if reply.failure:  # A provider bills for a request that we gave up on.
            return replace(reply, used=estimate if reply.failure == TOO_SLOW else TurnUsage(asked_model=name))
        return _read_completion(reply.text, estimate)

    async def post(self, url: str, body: Json, seconds: float) -> SideReply:
        target = parse_target("a check", url, self._outbound_proxies)
        sending = self._providers.send(target, "POST", target.base, [_JSON], jsontext.dumps(body), True)
        return await _whole_reply(sending, seconds)


def _chat_path(target: Target) -> str:
    is_googles = target.base.host == "generativelanguage.googleapis.com" and target.base.path == "/"
    return "/v1beta/openai/chat/completions" if is_googles and not target.model else "/v1/chat/completions"


async def _whole_reply(sending: Awaitable[aiohttp.ClientResponse], seconds: float) -> SideReply:
    body = bytearray()
    try:
        async with asyncio.timeout(seconds), await sending as response:
            if response.status >= 300:
                return SideReply(failure=f"it answered HTTP {response.status}")
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    return SideReply(failure="its reply is too large")
    except TimeoutError:
        return SideReply(failure=TOO_SLOW)
    except (ProxyError, *NETWORK_ERRORS):
        return SideReply(failure="it could not be reached, or broke off")
    return SideReply(body.decode(errors="replace"))


def _read_completion(body: str, estimate: TurnUsage) -> SideReply:
    try:
        completion = as_object(jsontext.loads(body))
    except (ValueError, RecursionError):
        completion = {}
    choice = next(iter(as_objects(completion.get("choices"))), {})
    text = _text_of(as_object(choice.get("message")).get("content"))
    usage = read_usage(completion)
    tokens = usage or estimate.tokens._replace(output=-(-len(text) // CHARS_PER_TOKEN))
    used = TurnUsage(tokens, usage is None, estimate.asked_model, as_text(completion.get("model")))
    failure = "" if text.strip() else "its reply has no text"
    return SideReply(text, used, failure, is_cut_off=choice.get("finish_reason") == "length")


def _text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(as_text(part.get("text")) for part in as_objects(content))
