"""The proxy's own AWS credentials, from the standard chain, and signing with them. Only this file uses botocore.

botocore is slow to import, and a lookup may run a program or call a service, so both happen in a thread on first use.
"""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from yarl import URL

from checkrein.upstream.credentials import Headers

LOOKUP_TIMEOUT = 30
# A failed lookup can take seconds, and a client that retries should not start one each time.
RETRY_AFTER = 2.0

T = TypeVar("T")


@dataclass(frozen=True)
class AwsCredentials:
    """What a lookup found: keys that do not change, or the reason why there are none."""

    keys: Any = field(default=None, repr=False)
    fault: str = ""
    is_due: Callable[[], bool] = lambda: False  # Whether it is time to look again.

    def sign(self, method: str, url: URL, headers: Headers, body: bytes, region: str) -> Headers:
        """The headers to add to a request. `headers` are those of it that the signature must cover."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, str(url), data=body)
        for name, value in headers:
            request.headers[name] = value  # This appends, so a repeated header is signed as it is sent.
        SigV4Auth(self.keys, "bedrock", region).add_auth(request)
        return [(name.lower(), value) for name, value in request.headers.items()[len(headers) :]]


class AwsAccount:
    def __init__(self) -> None:
        self._region = _Lookup(_configured_region)
        self._credentials = _Lookup(self._find_credentials)
        self._source: Any = None  # botocore's credentials, which refresh themselves if they expire.
        self._latest: AwsCredentials | None = None

    async def region(self) -> str:
        """From AWS_REGION, AWS_DEFAULT_REGION or the profile. Empty if none has one."""
        if not (region := await self._region.result()):
            self._region.reset()
        return region

    async def credentials(self, are_optional: bool) -> AwsCredentials:
        """A request that can do without them does not wait for a lookup that failed the last time."""
        latest = self._latest
        if latest and not latest.is_due():
            return latest
        self._credentials.reset()
        if latest and latest.fault and are_optional:
            self._credentials.start()
            return latest
        return await self._credentials.result()

    def forget_credentials(self) -> None:
        """botocore reads a credentials file once, though a login tool may write new keys to it."""
        self._source = self._latest = None

    def _find_credentials(self) -> AwsCredentials:
        try:
            source = self._source or _session().get_credentials()
            keys = source.get_frozen_credentials() if source else None
        except Exception as error:
            # Its text may quote a credentials file, or what a credential process printed.
            found = _failed(f"could not get its AWS credentials ({type(error).__name__})")
            self._source = None
        else:
            is_due = getattr(source, "refresh_needed", lambda: False)
            found = AwsCredentials(keys, is_due=is_due) if keys else _failed("has no AWS credentials")
            self._source = source
        self._latest = found
        return found


class _Lookup(Generic[T]):
    """One blocking call that all requests share. It has a daemon thread, so that a hung one cannot hold up exit."""

    def __init__(self, find: Callable[[], T]) -> None:
        self._find = find
        self._future: Future[T] | None = None

    async def result(self) -> T:
        """Raises TimeoutError, and the call goes on for the next request to wait for."""
        future = self.start()
        if future.done():
            return future.result()
        return await asyncio.wait_for(asyncio.wrap_future(future), LOOKUP_TIMEOUT)

    def start(self) -> Future[T]:
        if self._future is None:
            self._future = Future()
            self._future.set_running_or_notify_cancel()  # From now on, a request that leaves cannot cancel it.
            threading.Thread(target=self._run, args=[self._future], name="aws-lookup", daemon=True).start()
        return self._future

    def reset(self) -> None:
        if self._future and self._future.done():
            self._future = None

    def _run(self, future: Future[T]) -> None:
        try:
            future.set_result(self._find())
        except Exception as error:
            future.set_exception(error)


def _failed(fault: str) -> AwsCredentials:
    retry_at = time.monotonic() + RETRY_AFTER
    return AwsCredentials(fault=fault, is_due=lambda: time.monotonic() >= retry_at)


def _configured_region() -> str:
    # botocore alone among AWS's SDKs does not read AWS_REGION.
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    from botocore.exceptions import BotoCoreError

    try:
        return str(_session().get_config_variable("region") or "")
    except BotoCoreError:
        return ""


def _session() -> Any:
    import botocore.session

    # It logs session tokens when debugging, and a credential process's output when that fails.
    logging.getLogger("botocore").setLevel(logging.CRITICAL)
    return botocore.session.Session()
