"""Routes that carry no calls: models, token counts, embeddings, files. Bytes pass both ways unread."""

import time

from checkrein.exchange.parties import Agent, Services
from checkrein.upstream.client import BODY_HEADERS, NETWORK_ERRORS, provider_failure, read_error, reply_headers
from checkrein.upstream.targets import Envelope


async def pass_through(envelope: Envelope, agent: Agent, services: Services, body: bytes | None) -> None:
    """With a `body`, that is sent in place of the agent's."""
    has_body = any(name in ("content-length", "transfer-encoding") for name, _ in envelope.headers)
    # An error has to be read if it could quote a key of ours.
    is_read = bool(envelope.target.key)
    dropped = BODY_HEADERS if body else frozenset(["accept-encoding"] * is_read)
    providers, content = services.providers, body or (agent.body_chunks() if has_body else None)
    try:
        async with providers.patience.watching() as pulse:
            response = await providers.forward(envelope, dropped, content, is_read)
            async with response, agent.while_connected():
                await agent.start(response.status, reply_headers(response, BODY_HEADERS if is_read else frozenset()))
                if is_read and response.status >= 400:
                    await agent.send(await read_error(response, envelope.target))
                async for chunk in response.content.iter_any():
                    pulse.last = time.monotonic()
                    await agent.send(chunk)
    except NETWORK_ERRORS as error:
        raise provider_failure(envelope.target, error) from None
    await agent.send(b"", last=True)
