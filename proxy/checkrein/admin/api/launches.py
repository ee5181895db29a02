"""The routes with which `exec` starts and ends the session of its agent."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import ApiModel
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.core.errors import ProxyError, SetupError, StoreError
from checkrein.guard.launches.model import Launch
from checkrein.guard.launches.sessions import end_session, start_session
from checkrein.policy.actions.paths import normalise
from checkrein.policy.confinement import Confinement
from checkrein.policy.packs import PACK_PREFIX
from checkrein.sandbox.receiver import Receiver
from checkrein.sandbox.terms import Terms

_NOTICE_WAIT = 3600

SendLine = Callable[[object], Awaitable[None]]


class _LaunchRequest(OperatorRequest):
    workspace: str = Field(pattern="^[^\0]+$", max_length=4096)
    agent: str = Field(pattern="^[^\0]*$", max_length=200)
    confinement: Confinement | None = None
    key: str = Field("", pattern="^[^\0/]*$", max_length=200)


class _SandboxQuery(BaseModel, defer_build=True):
    key_hash: list[str] = []


class _EndReply(ApiModel):
    notices: list[str]


class _OpenSession(Response):
    """A line of JSON for each notice, for as long as the session lasts. If the client hangs up, the session ends."""

    def __init__(self, services: AdminServices, name: str, launch: Launch, temporary: bool) -> None:
        super().__init__()
        self._services, self._name, self._launch, self._temporary = services, name, launch, temporary
        self._is_over = asyncio.Event()
        self._has_ended = False

    def close(self) -> None:
        """Without ending the session, which is the caller's to do."""
        self._has_ended = True
        self._is_over.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_line(line: object) -> None:
            await send({"type": "http.response.body", "body": json.dumps(line).encode() + b"\n", "more_body": True})

        async def wait_for_hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self._is_over.set()

        guard = self._services.guard
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/jsonl")]})
        with guard.signals.waking_on_close(self._is_over):
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._serve(send_line)), group.create_task(wait_for_hang_up())]
                if not guard.signals.is_closing:
                    await self._is_over.wait()
                for task in tasks:
                    task.cancel()
        # An agent outlives a proxy that restarts. A temporary one stops only because its `exec` has gone.
        if not self._has_ended and (self._temporary or not guard.signals.is_closing):
            with suppress(StoreError):
                await end_session(guard, self._name)
        await send({"type": "http.response.body"})

    async def _serve(self, send_line: SendLine) -> None:
        if not (confinement := self._launch.confinement):
            await self._pass_on_notices(send_line)
            return
        with Receiver() as receiver:
            await send_line({"handover": receiver.address._asdict()})
            listeners = await receiver.receive()
        async with self._services.sandboxes.serving(self._name, confinement, listeners):
            await self._pass_on_notices(send_line)

    async def _pass_on_notices(self, send_line: SendLine) -> None:
        await send_line({"started": True})
        while True:
            for notice in await self._services.guard.notices.collect(self._name, _NOTICE_WAIT):
                await send_line({"notice": notice})


def launch_routes(services: AdminServices, temporary: bool) -> Endpoints:
    api, guard = Endpoints(), services.guard
    open_sessions: WeakValueDictionary[str, _OpenSession] = WeakValueDictionary()

    @api.get("/api/sandbox", Audience.ALL_TEAMS)
    async def sandbox_terms(query: _SandboxQuery) -> Terms:
        """What the policy says about sandboxes, and where the proxy's own files are."""
        terms = Terms.of(guard.policy)
        await guard.store.read(services.keyring.refresh)
        if agents_key := services.keyring.only_agent_key(query.key_hash):
            guard.team_of(agents_key)
            try:
                terms = terms.for_key(agents_key.name, (await guard.for_key(agents_key)).policy)
            except ProxyError:
                message = f'The policy of the key "{agents_key.name}" does not load. The proxy\'s log has the cause.'
                raise HTTPException(503, message) from None
        teams = guard.policies.teams.values()
        named = [*(key.policy for key in services.keyring.agent_keys), *(team.policy for team in teams)]
        for reference in dict.fromkeys(named):
            if reference and not reference.startswith(PACK_PREFIX):
                terms = terms.with_own_files(policy_files=[str(Path.cwd() / reference)])
                with suppress(SetupError):
                    policy = (await guard.policies.named_by_a_key(reference)).current()
                    terms = terms.with_own_files(policy_files=policy.site.policy_files)
        return services.sandboxes.with_own_files(terms, teams)

    @api.post("/api/sessions/{session:path}/launch", Audience.ADMIN, "application/jsonl")
    async def launch(session: str, body: _LaunchRequest) -> Response:
        """Start the session of an agent that `exec` launches. The reply lasts until it ends."""
        if body.confinement and sys.platform != "linux":
            raise HTTPException(400, "Only a proxy on Linux can serve a sandbox.")
        started = Launch(normalise(body.workspace, "/"), body.agent or "agent", body.confinement, body.key)
        if earlier := open_sessions.get(session):
            earlier.close()
        await start_session(guard, session, started)
        open_sessions[session] = opened = _OpenSession(services, session, started, temporary)
        return opened

    @api.post("/api/sessions/{session:path}/end", Audience.ADMIN)
    async def end(session: str, body: OperatorRequest) -> _EndReply:
        """End a launched session, and wait for its last snapshot."""
        if opened := open_sessions.get(session):
            opened.close()
        return _EndReply(notices=await end_session(guard, session))

    return api
