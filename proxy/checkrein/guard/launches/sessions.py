"""The start and the end of a launched agent's session."""

from contextlib import suppress
from dataclasses import replace

from checkrein.core.errors import ProxyError
from checkrein.guard.guard import Guard
from checkrein.guard.launches.model import Launch, find_launch, save_launch
from checkrein.guard.launches.notices import no_snapshot_notice
from checkrein.guard.transactions import Transaction
from checkrein.runs.keys import Key, scoped_to_key
from checkrein.runs.model import Run

_LATEST_RUNS = 20


async def start_session(guard: Guard, session: str, launch: Launch) -> None:
    """`exec` says it again to a proxy that has restarted, which must not forget whose policy applies."""

    def start(tx: Transaction) -> Key | None:
        earlier = find_launch(tx.repo, session)
        key = earlier.key if earlier and earlier.key else launch.key
        save_launch(tx.repo, session, replace(launch, key=key))
        return tx.repo.find_key(key) if key else None

    with suppress(ProxyError):  # The agent's requests are refused with the cause.
        guard = await guard.for_key(await guard.commit(start))
    settings = guard.policy.settings
    if guard.saver and settings.snapshots:
        guard.saver.warm_up(
            settings.workspace or launch.workspace,
            lambda reason: guard.notices.add(session, no_snapshot_notice(reason)),
        )
    elif guard.saver:
        guard.saver.prune_soon()


async def end_session(guard: Guard, session: str) -> list[str]:
    """Returns once the last snapshot is taken, with the notices that nobody has collected."""

    def end(tx: Transaction) -> list[Run]:
        launch = find_launch(tx.repo, session)
        save_launch(tx.repo, session, None)
        return tx.repo.runs(_LATEST_RUNS, None, None, scoped_to_key(launch.key if launch else "", session))

    runs = await guard.commit(end)
    if guard.saver:
        await guard.saver.close_runs(runs)
    return guard.notices.close(session)
