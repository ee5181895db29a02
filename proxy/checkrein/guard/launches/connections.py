"""Deciding on a connection that a sandboxed program asks the forward proxy for. It is judged as a call."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from checkrein.core.conversation import Caller
from checkrein.guard.approvals.waiting import Waiter, wait_for_a_person
from checkrein.guard.decisions import Decision, Deny, Wait
from checkrein.guard.guard import Guard
from checkrein.guard.launches.connection_verdicts import ConnectionState, RecordKey
from checkrein.guard.launches.destinations import Endpoint
from checkrein.guard.launches.model import find_launch, set_origin
from checkrein.guard.proposals import Proposal
from checkrein.guard.transactions import Transaction
from checkrein.policy.actions.hosts import canonical_host
from checkrein.policy.connections import LOOPBACK, connection_call, is_address, is_this_machine
from checkrein.runs.approvals import NO_TURN, Hold
from checkrein.runs.keys import Key, scoped_to_key
from checkrein.runs.model import Run, RunIdentity
from checkrein.runs.states import State
from checkrein.runs.turns import Turn

MOST_REMEMBERED = 10_000

Resolve = Callable[[str], Awaitable[Sequence[str]]]


class RefusedConnectionError(Exception):
    """Its message is one line, for the program that asked."""


class ConnectionGuard:
    def __init__(self, guard: Guard, upstreams: Iterable[tuple[str, int]], resolve: Resolve) -> None:
        """`upstreams` are the providers' hosts and ports. `resolve` gives a name's addresses, or raises OSError."""
        self._guard, self._resolve = guard, resolve
        self._upstreams = [Endpoint(host, port) for name, port in upstreams if (host := _canonical(name))]
        self._recorded: set[RecordKey] = set()

    async def addresses_for(self, session: str, host: str, port: int) -> list[str]:
        """What may be dialled, which is nothing if the name does not resolve. This may wait for a person.

        Raises RefusedConnectionError, or StoreError or ProxyError if no verdict can be had.
        """
        if not (name := _canonical(host)):
            raise RefusedConnectionError("That is not a host's name or address.")
        guard = await self._guard.for_agent(await self._guard.commit(lambda tx: _key_of(tx, session)))
        run = await guard.commit(lambda tx: _run_of(tx, session))
        state = ConnectionState(Endpoint(name, port), self._upstreams, self._recorded)
        if is_address(name):
            # A provider can be reached by its address too. By name, its neighbours on a shared address stay open.
            upstreams = self._upstreams if is_this_machine(name) else await self._upstreams_by_address()
            state = replace(state, addresses=[name], upstreams=upstreams)
        elif is_this_machine(name):
            state = replace(state, addresses=list(LOOPBACK))
        else:
            # A lookup carries the name to somebody's server, so it is made only once the name has passed.
            state = await self._decide(guard, run, state)
            state = replace(state, addresses=await self._look_up(name))
        return [address.strip("[]") for address in (await self._decide(guard, run, state)).addresses or []]

    async def _decide(self, guard: Guard, run: RunIdentity, state: ConnectionState) -> ConnectionState:
        call = connection_call(*state.target, state.addresses or ())
        proposal = Proposal(run, Turn(run.id, NO_TURN, NO_TURN, 0, None, 0, 0, 0, end_user=run.latest_user), [call])

        async def decide(hold: Hold | None = None) -> Decision:
            nonlocal state
            outcomes: list[ConnectionState] = []  # A step that is run again adds another.
            decision = await guard.decide(
                replace(proposal, hold=hold), lambda tx, checked: state.conclude(tx, checked, outcomes.append)
            )
            state = outcomes[-1]
            return decision

        async def is_cancelled() -> bool:
            return await guard.commit(lambda tx: tx.repo.run(run.id).state) is State.CANCELLED

        if isinstance(decision := await decide(), Wait):
            decision = await wait_for_a_person(decision.hold, decide, is_cancelled, guard.signals, Waiter())
        if state.record_key:
            if len(self._recorded) >= MOST_REMEMBERED:
                self._recorded.clear()
            self._recorded.add(state.record_key)
        if isinstance(decision, Deny):
            raise RefusedConnectionError(decision.notice)
        return state

    async def _look_up(self, name: str) -> list[str]:
        with suppress(OSError):
            return list(dict.fromkeys(filter(None, map(_canonical, await self._resolve(name)))))
        return []

    async def _upstreams_by_address(self) -> list[Endpoint]:
        named = [each for each in self._upstreams if not (is_address(each.host) or is_this_machine(each.host))]
        found = await asyncio.gather(*(self._look_up(each.host) for each in named))
        return [
            *self._upstreams,
            *(
                Endpoint(address, each.port)
                for each, addresses in zip(named, found, strict=True)
                for address in addresses
            ),
        ]


def _canonical(host: str) -> str:
    """Empty for what is no host. An IPv6 address loses its zone."""
    try:
        return canonical_host(host.strip("[]").partition("%")[0])
    except ValueError:
        return ""


def _key_of(tx: Transaction, session: str) -> Key | None:
    launch = find_launch(tx.repo, session)
    return tx.repo.find_key(launch.key) if launch and launch.key else None


def _run_of(tx: Transaction, session: str) -> RunIdentity:
    """The session's latest. If a program connects before its first request to a model, that begins the run."""
    if not (launch := find_launch(tx.repo, session)):
        raise RefusedConnectionError("The sandbox's session has ended.")
    if not (run := tx.repo.latest_run(scoped_to_key(launch.key, session))):
        key = _key_of(tx, session)
        caller = Caller(key=launch.key, team=key.team if key else "")
        run = tx.repo.add_run(Run.start(scoped_to_key(launch.key, session), tx.now, caller, "", session))
        set_origin(tx, run, caller, "")
    return run.identity
