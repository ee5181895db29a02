"""A guard with one launched session, on a real store and real snapshots, with no HTTP and no sandbox."""

import asyncio
from contextlib import suppress

from checkrein.core.conversation import Caller, Prompt, Round
from checkrein.guard import operators
from checkrein.guard.guard import Guard
from checkrein.guard.launches.connections import ConnectionGuard, RefusedConnectionError
from checkrein.guard.launches.model import Launch, set_origin
from checkrein.guard.launches.sessions import start_session
from checkrein.guard.policies import Policies
from checkrein.guard.proposals import Proposal
from checkrein.guard.turn_start import TurnRequest, start_turn
from checkrein.policy.confinement import Access, Confinement, Mount
from checkrein.policy.patterns.paths import Site
from checkrein.runs.approvals import ApprovalScope, ApprovalState
from checkrein.runs.audit import Actor, ActorRole
from checkrein.runs.model import Run
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.store.opening import open_store
from checkrein.upstream.prices import Prices

SESSION = "exec-1"
PROMPT = Prompt("gpt-4o", [], [Round(["Go"])], ["Go"], "", False, True, False, 10, 0)
UPSTREAMS = [("api.provider.test", 443), ("127.0.0.1", 9000), ("bedrock-runtime.amazonaws.com", 443)]
NAMES = {
    "api.provider.test": ["203.0.113.9"],
    "neighbour.test": ["203.0.113.9"],
    "files.test": ["203.0.113.1"],
    "other.test": ["203.0.113.2"],
    "inner.test": ["10.0.0.7"],
    "rebound.test": ["127.0.0.1"],
    "mapped.test": ["::ffff:127.0.0.1"],
    "metadata.test": ["169.254.169.254"],
    "mixed.test": ["::1", "203.0.113.3"],
}


class Session:
    def __init__(self, guard, workspace):
        self.guard, self.workspace, self.looked_up = guard, workspace, []
        self._connections = ConnectionGuard(guard, UPSTREAMS, self._resolve)

    async def _resolve(self, name):
        self.looked_up.append(name)
        if name not in NAMES:
            raise OSError("unknown")
        return NAMES[name]

    async def connect(self, host, port=443):
        """The addresses to dial, or the reason for the refusal. Nothing is dialled."""
        try:
            return await self._connections.addresses_for(SESSION, host, port)
        except RefusedConnectionError as error:
            return str(error)

    async def propose(self, *calls):
        def start(tx):
            run = tx.repo.latest_run(SESSION) or tx.repo.add_run(Run.start(SESSION, tx.now, Caller(), "", SESSION))
            if not run.turns:
                set_origin(tx, run, Caller(), "gpt-4o")
            turn = start_turn(tx, run, TurnRequest(Caller(), PROMPT, input_tokens=10)).turn
            return Proposal(run.identity, turn, calls)

        return await self.guard.commit(start)

    async def decide(self, *calls):
        return await self.guard.decide(await self.propose(*calls))

    async def run(self):
        return await self.guard.commit(lambda tx: tx.repo.latest_run(SESSION))

    async def events(self, type):
        run = await self.run()
        events = await self.guard.commit(lambda tx: tx.repo.events(run.id, 0, 1000))
        return [event.data for event in events if event.type == type]

    async def pending(self):
        approvals = await self.guard.commit(lambda tx: tx.repo.open_approvals(SESSION))
        return [each for each in approvals if each.state is ApprovalState.PENDING]

    async def answer(self, state=ApprovalState.APPROVED, scope=ApprovalScope.CALL):
        while not (pending := await self.pending()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        (approval,) = pending
        await self.guard.commit(
            lambda tx: operators.decide(tx, approval, state, scope, by=Actor("me", ActorRole.ADMIN), note="")
        )


def in_a_session(tmp_path, policy, scenario, sandboxed=True, ports=(), workspace=None, baseline=""):
    workspace = workspace or tmp_path / "shop"
    with suppress(FileExistsError):
        workspace.mkdir()
    (path := tmp_path / "policy.yaml").write_text(f"version: 1\n{policy}")
    mounts = (
        Mount(str(workspace), Access.WRITABLE),
        Mount("/home/me/.aws", Access.HIDDEN),
        Mount("/srv/keys", Access.HIDDEN),
    )
    confinement = Confinement(workspace=str(workspace), home="/home/me", mounts=mounts, ports=ports)

    async def run():
        policies = Policies(str(path), Site("/elsewhere", "/home/me"), baseline=baseline)
        snapshots = GitSnapshots(tmp_path / "snapshots")
        guard = Guard(open_store(tmp_path / "db"), policies, Prices.load(), snapshots=snapshots)
        try:
            async with asyncio.timeout(60):
                await start_session(guard, SESSION, Launch(str(workspace), "bot", confinement if sandboxed else None))
                return await scenario(Session(guard, workspace))
        finally:
            guard.close()

    return asyncio.run(run())
