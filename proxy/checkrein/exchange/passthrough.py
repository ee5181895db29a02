"""Routes that carry no calls: models, token counts, embeddings, files. Bytes pass both ways unread."""

from checkrein.exchange.parties import Agent, Envelope, Services
from checkrein.upstream.client import BODY_HEADERS, NETWORK_ERRORS, end_to_end, provider_failure, reply_headers


async def pass_through(envelope: Envelope, agent: Agent, services: Services, body: bytes | None) -> None:
    """With a `body`, that is sent in place of the agent's."""
    has_body = any(name in ("content-length", "transfer-encoding") for name, _ in envelope.headers)
    response = await services.providers.send(
        envelope.target,
        envelope.method,
        envelope.target.url_for(envelope.raw_path, envelope.raw_query),
        end_to_end(envelope.headers, without=BODY_HEADERS if body else frozenset()),
        body or (agent.body_chunks() if has_body else None),
        decompress=False,
    )
    async with response, agent.while_connected():
        await agent.start(response.status, reply_headers(response))
        try:
            async for chunk in response.content.iter_any():
                await agent.send(chunk)
        except NETWORK_ERRORS as error:
            raise provider_failure(envelope.target, error) from None
    await agent.send(b"", last=True)
