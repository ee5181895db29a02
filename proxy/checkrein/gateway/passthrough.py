"""Routes that carry no calls: models, token counts, embeddings, files. Bytes pass both ways unread."""

import time
from collections.abc import AsyncIterator

from checkrein.core.errors import Cause, ProxyError
from checkrein.gateway.agent import HttpAgent
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.store.base import Store
from checkrein.upstream.client import (
    BODY_HEADERS,
    NETWORK_ERRORS,
    ProviderClient,
    provider_failure,
    read_error,
    reply_headers,
)
from checkrein.upstream.targets import RequestHead
from checkrein.wire.counts import References

STORAGE_IS_CLOSED = "What is stored under the proxy's provider key is not open to agents."
# A body up to this size is read whole, so that it can be sent again if a kept-alive connection turns out closed.
MAX_BUFFERED_BYTES = 2**16


async def check_references(references: References, key: str, store: Store) -> None:
    """Under a key that we hold, what every agent has stored is in one account."""
    if references.names_other_storage:
        raise ProxyError(Cause.FORBIDDEN, STORAGE_IS_CLOSED)
    ids = [correlation_id_of_reply(reply_id, key) for reply_id in references.replies]
    if ids and not await store.read(lambda repo: all(map(repo.find_correlation, ids))):
        raise ProxyError(Cause.FORBIDDEN, "The request continues a reply that this key was not given.")


async def pass_through(head: RequestHead, agent: HttpAgent, providers: ProviderClient, body: bytes | None) -> None:
    """With a `body`, that is sent in place of the agent's."""
    # An error has to be read if it could quote a key of ours, as AWS's do a session token.
    is_read = bool(head.target.key) or head.dialect.default_provider == "bedrock"
    dropped = BODY_HEADERS if body else frozenset(["accept-encoding"] if is_read else [])
    try:
        async with providers.timeouts.watching() as activity:
            content = body or await _agents_body(head, agent)
            response = await providers.forward(head, dropped, content, is_read)
            async with response, agent.while_connected():
                await agent.start(response.status, reply_headers(response, BODY_HEADERS if is_read else frozenset()))
                if is_read and response.status >= 400:
                    await agent.send(await read_error(response, head.target))
                async for chunk in response.content.iter_any():
                    activity.last = time.monotonic()
                    await agent.send(chunk)
    except NETWORK_ERRORS as error:
        raise provider_failure(head.target, error) from None
    await agent.send(b"", last=True)


async def _agents_body(head: RequestHead, agent: HttpAgent) -> bytes | AsyncIterator[bytes] | None:
    headers = dict(head.headers)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BUFFERED_BYTES:
        return agent.body_chunks()
    return b"".join([chunk async for chunk in agent.body_chunks()]) or None
