"""Requests to Bedrock: which region they go to, and which of them the proxy signs.

A SigV4 signature covers the host and the body, so the agent's cannot survive a proxy. The proxy signs again as itself.
"""

import asyncio
import logging
from dataclasses import replace
from functools import lru_cache

from yarl import URL

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.regexes import lazy_regex
from checkrein.upstream.aws import AwsAccount, AwsCredentials
from checkrein.upstream.credentials import Headers
from checkrein.upstream.targets import RequestHead, Target, parse_target

log = logging.getLogger("checkrein")

# The default upstream's host. It has no region, because each request brings its own.
_ANY_REGION = "bedrock-runtime.amazonaws.com"
# What AWS's SDKs assume. It is only ever put in a signature for a gateway, and never chooses where a prompt goes.
_GATEWAY_REGION = "us-east-1"
# Strict, since anyone can own a name such as bedrock-runtime.s3-us-west-1.amazonaws.com, which is a bucket.
_REGION = lazy_regex(r"[a-z]{2,4}(?:-[a-z]{2,12}){1,2}-[0-9]{1,2}")
_BEDROCK_HOST = lazy_regex(
    rf"(?:vpce-[a-z0-9-]+\.)?bedrock-runtime(?:-fips)?\.({_REGION.pattern})\.(?:vpce\.)?(?:amazonaws\.(?:com|eu)|api\.aws)"
)
_AWS_DOMAINS = (".amazonaws.com", ".amazonaws.eu", ".api.aws")
_PROFILES = "/inference-profiles"
# Our role may allow much more than this, such as deleting a model.
_SIGNED_ROUTES = {
    "POST": lazy_regex(
        r"/model/.+/(converse|converse-stream|invoke|invoke-with-response-stream|count-tokens)"
        r"|/guardrail/[^/]+/version/[^/]+/apply"
    ),
    "GET": lazy_regex(rf"{_PROFILES}(/[^/]+)?"),
}
_STALE_CREDENTIALS = ("ExpiredToken", "UnrecognizedClient", "InvalidSignature")
_HASHED_IN_A_THREAD = 2**20


def is_for_bedrock(head: RequestHead) -> bool:
    """Whether it is on one of Bedrock's own routes, and goes to the upstream for Bedrock or to another of its hosts."""
    if head.dialect.default_provider != "bedrock" or head.target.model:
        return False
    route = _SIGNED_ROUTES.get(head.method)
    is_bedrock = head.target.name == "bedrock" or _BEDROCK_HOST.fullmatch(head.target.base.host or "")
    return bool(is_bedrock and route and route.fullmatch(head.raw_path))


def lacks_region(target: Target) -> bool:
    return target.base.host == _ANY_REGION


def is_at_aws(target: Target) -> bool:
    return (target.base.host or "").endswith(_AWS_DOMAINS)


class Bedrock:
    def __init__(self) -> None:
        self._account = AwsAccount()
        self._logged_fault = ""

    async def target_for(self, head: RequestHead) -> Target:
        """The request's upstream, with a region in its host if that had none."""
        if not lacks_region(head.target):
            return head.target
        if not (region := await self._region(head)):
            raise ProxyError(
                Cause.BAD_REQUEST, "The request names no AWS region, and the proxy has none. Start it with AWS_REGION."
            )
        service = "bedrock" if head.raw_path.startswith(_PROFILES) else "bedrock-runtime"
        return _in_region(head.target, service, region)

    async def credentials_for(self, head: RequestHead) -> AwsCredentials | None:
        """None if the request goes unsigned, as it came, to a gateway that may want no signature."""
        are_optional = not (head.signing.was_signed or is_at_aws(head.target))
        if not head.signing.is_allowed:
            if are_optional:
                return None
            raise ProxyError(
                Cause.UNAUTHENTICATED,
                "This proxy is open to other machines, so it signs for AWS only with a checkrein key. "
                "Give one as AWS_ACCESS_KEY_ID: see `checkrein keys`.",
            )
        try:
            credentials = await self._account.credentials(are_optional)
        except TimeoutError:
            raise ProxyError(Cause.UNAVAILABLE, "The proxy is still waiting for its AWS credentials.") from None
        if not credentials.fault:
            self._logged_fault = ""
            return credentials
        if are_optional:
            return None
        message = (
            f"The proxy {credentials.fault}, and it must sign each request to Bedrock itself. "
            "Give it a profile, a role or AWS_ACCESS_KEY_ID, or give the agent a Bedrock API key."
        )
        if message != self._logged_fault:
            self._logged_fault = message
            log.warning("%s", message)
        raise ProxyError(Cause.UNAUTHENTICATED, message)

    async def signed(
        self, credentials: AwsCredentials, head: RequestHead, url: URL, headers: Headers, body: bytes
    ) -> Headers:
        region = await self._region(head) or _GATEWAY_REGION
        # AWS wants every x-amz- header signed. The agent's belong to its own signature, and Bedrock's begin x-amzn-.
        headers = [(name, value) for name, value in headers if not name.startswith("x-amz-")]
        covered = [each for each in headers if each[0] == "content-type" or each[0].startswith("x-amzn-bedrock-")]
        if len(body) < _HASHED_IN_A_THREAD:
            return headers + credentials.sign(head.method, url, covered, body, region)
        return headers + await asyncio.to_thread(credentials.sign, head.method, url, covered, body, region)

    def note_refusal(self, error_type: str) -> None:
        if error_type.startswith(_STALE_CREDENTIALS):
            self._account.forget_credentials()

    async def _region(self, head: RequestHead) -> str:
        """That of the upstream's host, else of the agent's signature, else the proxy's own. Empty if none has one."""
        if host := _BEDROCK_HOST.fullmatch(head.target.base.host or ""):
            return host[1]
        region = head.signing.region or await self._account.region()
        if region and not _REGION.fullmatch(region):
            whose = "request's signature" if head.signing.region else "proxy's AWS settings"
            raise ProxyError(Cause.BAD_REQUEST, f"The region in the {whose} is not an AWS region, such as us-east-1.")
        return region


@lru_cache(maxsize=64)
def _in_region(target: Target, service: str, region: str) -> Target:
    domain = "amazonaws.eu" if region.startswith("eusc-") else "amazonaws.com"
    address = target.base.with_host(f"{service}.{region}.{domain}")
    # Parsed again, since NO_PROXY may name this host.
    return replace(parse_target(target.name, str(address), outbound_proxies=bool(target.proxy)), key=target.key)
