"""Asking a sidecar, ours or OPA."""

import logging
from functools import cached_property

import aiohttp
from yarl import URL

from checkrein.core import jsontext
from checkrein.core.calls import Verdict
from checkrein.core.errors import SetupError
from checkrein.core.jsontext import Json
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.tools import Part
from checkrein.sidecar.messages import PATH, for_the_first_release, read_result, refuses_newer_fields, write_input

TIMEOUT = 2.0
MAX_BYTES = 2**20

log = logging.getLogger("checkrein")


class SidecarClient:
    def __init__(self, written: str) -> None:
        try:
            url = URL(written.strip())
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise SetupError("--sidecar must be a URL, such as http://127.0.0.1:8181.")
        self.url = url if url.path.strip("/") else url.with_path(PATH)

    async def ask(self, policy_input: PolicyInput, parts: list[Part]) -> Verdict | None:
        """The sidecar's verdict, or None if it gave none. `parts` has the call's actions."""
        written = write_input(policy_input, parts)
        try:
            status, answer = await self._post(written)
            if status == 400 and refuses_newer_fields(answer):  # Not remembered, since it may be upgraded at any time.
                status, answer = await self._post(for_the_first_release(written))
            if status != 200:
                raise ValueError(f"it answered with status {status}")
            return read_result(jsontext.as_object(jsontext.loads_strictly(answer.decode())).get("result"))
        except TimeoutError:
            cause = "it did not answer in time"
        except aiohttp.ClientError:
            cause = "it could not be reached"
        except ValueError as error:
            cause = f"its answer is no verdict ({error!s:.200})"
        log.error("The policy sidecar at %s failed: %s.", self.url.host_port_subcomponent, cause)
        return None

    async def close(self) -> None:
        await self._session.close()

    async def _post(self, written: Json) -> tuple[int, bytes]:
        body, answer = jsontext.dumps({"input": written}), bytearray()
        async with self._session.post(self.url, data=body, allow_redirects=False) as response:
            async for chunk in response.content.iter_any():
                answer += chunk
                if len(answer) > MAX_BYTES:
                    raise ValueError("its answer is too large")
        return response.status, bytes(answer)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            headers={"content-type": "application/json"},
            timeout=aiohttp.ClientTimeout(total=TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
