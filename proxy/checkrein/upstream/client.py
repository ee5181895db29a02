"""HTTP to the providers: no redirects, no cookies, and no retry of a request that they may have begun."""

import json
import os
import re
import ssl
from collections.abc import AsyncIterable, Iterable
from functools import cached_property

import aiohttp
import certifi
from aiohttp.http import HttpProcessingError
from yarl import URL

from checkrein.core.errors import Cause, ProxyError, SetupError
from checkrein.upstream.bedrock import Bedrock, is_at_aws, is_for_bedrock
from checkrein.upstream.connections import ReusingConnector, was_stale
from checkrein.upstream.credentials import (
    Headers,
    aws_secrets_in,
    header_for,
    scrubbed,
    without_aws_signature,
    without_keys,
)
from checkrein.upstream.tap import allow_taps
from checkrein.upstream.targets import RequestHead, Target
from checkrein.upstream.timeouts import Timeouts
from checkrein.upstream.translation import OPTIONS_HEADER, TOKEN_HEADER, Translator
from checkrein.wire.frames import unreadable

CONNECT_TIMEOUT = 30
MAX_ERROR_BYTES = 2**23
MAX_SIGNED_BYTES = 2**25  # Of a relayed body, which must be held to be signed. Bedrock takes less.

# These describe one connection and not the message.
_HOP_BY_HOP = frozenset(
    {"connection", "expect", "host", "http2-settings", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
)
# These stop being true of a body once it has been decompressed or edited.
BODY_HEADERS = frozenset(("accept-encoding", "content-encoding", "content-length", "content-md5", "content-digest"))

_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")

# What aiohttp raises when a provider cannot be reached or breaks off. The last comes from its pure-Python parser.
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, HttpProcessingError)


def end_to_end(headers: Iterable[tuple[str, str]], without: frozenset[str] = frozenset()) -> Headers:
    return [
        (name, value)
        for name, value in headers
        if (lower := name.lower()) not in _HOP_BY_HOP and lower not in without and not lower.startswith("x-checkrein-")
    ]


def reply_headers(response: aiohttp.ClientResponse, without: frozenset[str] = frozenset()) -> Headers:
    return end_to_end(
        ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers), without
    )


def provider_failure(target: Target, error: Exception) -> ProxyError:
    """Says what went wrong without the error's own text, which can hold a URL with a key in it."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = "its certificate was not accepted. For a private CA, set SSL_CERT_FILE"
    elif isinstance(error, aiohttp.ClientSSLError):
        cause = "the TLS handshake failed. If it speaks plain HTTP, start its address with http://"
    elif isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        cause = "the outbound proxy did not connect to it"
    elif isinstance(error, aiohttp.ClientConnectorError):
        cause = "it could not be reached"
    elif isinstance(error, TimeoutError):
        cause = "it did not answer in time"
    elif isinstance(error, aiohttp.ClientResponseError):
        cause = "its reply is not valid HTTP"
    else:
        cause = "its reply broke off"
    where = f"of {target.model}" if target.model else f"at {target.base.host_port_subcomponent}"
    return ProxyError(Cause.PROVIDER, f"The provider {where} failed: {cause}.")


async def read_error(response: aiohttp.ClientResponse, target: Target) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            raise unreadable("it is an error too large to hold")
    sent = response.request_info.headers
    ours = aws_secrets_in(sent.get("authorization", ""), sent.get("x-amz-security-token", ""))
    return scrubbed(bytes(body), [target.key, *ours])


class ProviderClient:
    def __init__(self, timeouts: Timeouts) -> None:
        self.timeouts, self.translator = timeouts, Translator()
        self._bedrock = Bedrock()
        self._private_cas = os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE")
        if self._private_cas and not os.access(self._private_cas, os.R_OK):
            raise SetupError(f"Cannot read the CA file {self._private_cas}.")

    async def forward(
        self, head: RequestHead, without: frozenset[str], body: bytes | AsyncIterable[bytes] | None, decompress: bool
    ) -> aiohttp.ClientResponse:
        """Send an agent's request with the right key. The agent's own never goes to a model that it did not choose."""
        target = head.target
        if is_for_bedrock(head):
            return await self._forward_to_bedrock(head, end_to_end(head.headers, without), body, decompress)
        if target.model and target.translates(head.dialect.name):
            options = {"model": str(target.model), "timeout": self.timeouts.longest} | target.model.options
            options |= {"api_key": target.key} if target.key else {}
            headers = [(OPTIONS_HEADER, json.dumps(options)), (TOKEN_HEADER, self.translator.token)]
            target = Target(target.name, await self.translator.url(), None)
            _, query = without_keys([], head.raw_query)
            url = target.url_for(head.raw_path, query, head.dialect.default_provider)
        else:
            url, headers = self.addressed(head, without)
        return await self.send(target, head.method, url, headers, body, decompress)

    def addressed(self, head: RequestHead, without: frozenset[str]) -> tuple[URL, Headers]:
        """The URL and the headers for a request that is neither translated nor signed."""
        target, headers, query = head.target, end_to_end(head.headers, without), head.raw_query
        if head.signing.was_signed and not is_at_aws(target):
            headers, query = without_aws_signature(headers, query)
        if target.key or target.model:
            headers, query = without_keys(headers, query)
        if target.key:
            headers.append(header_for(target.key, head.dialect.default_provider, target.base.host or ""))
        return target.url_for(head.raw_path, query, head.dialect.default_provider), headers

    def tls_for(self, target: Target) -> ssl.SSLContext | bool:
        return self._tls if target.base.scheme == "https" else True

    async def _forward_to_bedrock(
        self, head: RequestHead, headers: Headers, body: bytes | AsyncIterable[bytes] | None, decompress: bool
    ) -> aiohttp.ClientResponse:
        """With a bearer key that we hold, else with the agent's, else signed."""
        target = await self._bedrock.target_for(head)
        headers, query = without_aws_signature(headers, head.raw_query)
        if target.key:
            headers, query = without_keys(headers, query)
            headers.append(("authorization", f"Bearer {target.key}"))
        url = target.url_for(head.raw_path, query, head.dialect.default_provider)
        has_key = any(name == "authorization" for name, _ in headers)
        if not has_key and (credentials := await self._bedrock.credentials_for(head)):
            body = body if body is None or isinstance(body, bytes) else await _whole(body)
            headers = await self._bedrock.signed(credentials, head, url, headers, body or b"")
        response = await self.send(target, head.method, url, headers, body, decompress)
        if response.status == 403 and not has_key:
            self._bedrock.note_refusal(response.headers.get("x-amzn-errortype", ""))
        return response

    async def send(
        self,
        target: Target,
        method: str,
        url: URL,
        headers: Headers,
        body: bytes | AsyncIterable[bytes] | None,
        decompress: bool,
    ) -> aiohttp.ClientResponse:
        """Return the response before its body is read. The caller releases it, and limits the time."""

        async def attempt(session: aiohttp.ClientSession) -> aiohttp.ClientResponse:
            response = await session.request(
                method,
                url,
                headers=headers,
                data=body,
                proxy=target.proxy,
                ssl=self.tls_for(target),
                allow_redirects=False,
                auto_decompress=decompress,
                skip_auto_headers=None if decompress else ["Accept-Encoding"],
            )
            if not _is_valid_http(response):
                response.close()
                raise aiohttp.ClientResponseError(response.request_info, ())
            return response

        try:
            # A body that is streamed cannot be sent again, so it never risks a kept-alive connection.
            if body is None or isinstance(body, bytes):
                try:
                    return await attempt(self._pooled_session)
                except aiohttp.ClientConnectionError as error:
                    if not was_stale(error):
                        raise
            return await attempt(self._unpooled_session)
        except NETWORK_ERRORS as error:
            raise provider_failure(target, error) from None

    async def close(self) -> None:
        await self.translator.close()
        await self._pooled_session.close()
        await self._unpooled_session.close()

    @cached_property
    def _pooled_session(self) -> aiohttp.ClientSession:
        return _session(ReusingConnector())

    @cached_property
    def _unpooled_session(self) -> aiohttp.ClientSession:
        return _session(aiohttp.TCPConnector(limit=0, force_close=True))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        # Some builds of Python come with no trusted certificates at all.
        context.load_verify_locations(self._private_cas or certifi.where())
        return context


async def _whole(chunks: AsyncIterable[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_SIGNED_BYTES:
            raise ProxyError(Cause.TOO_LARGE, f"A request to Bedrock may be at most {MAX_SIGNED_BYTES // 2**20} MiB.")
    return bytes(body)


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    allow_taps(connector)
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=["Accept", "Content-Type", "User-Agent"],
        max_field_size=2**16,
    )


def _is_valid_http(response: aiohttp.ClientResponse) -> bool:
    """aiohttp accepts more than can be passed on."""
    return 200 <= response.status <= 599 and all(
        _HEADER_NAME.fullmatch(name) and not _CONTROL_BYTE.search(value) for name, value in response.raw_headers
    )
