"""Keeping the teams and the provider keys in step with their files. A file that does not load changes nothing."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from checkrein.core.errors import SetupError, StoreError
from checkrein.core.held_keys import HeldKeys
from checkrein.core.yamlfile import read_source
from checkrein.guard.guard import Guard
from checkrein.guard.transactions import Transaction
from checkrein.policy.patterns.paths import Site
from checkrein.runs.audit import THE_PROXY, AuditAction
from checkrein.runs.teams import Team
from checkrein.server.config_checks import check_teams
from checkrein.server.settings import ConfigFile, Settings, read_config
from checkrein.upstream.credentials import KeySource, read_provider_keys
from checkrein.upstream.targets import Target

INTERVAL = 0.5
RETRY_EVERY = 6  # Rounds. What is wrong may be in a file that this one names.

log = logging.getLogger("checkrein")

OnLoad = Callable[[str, bool], None]  # What was to be loaded, and whether it was.


class Reloader(ABC):
    """Compares the files' bytes by their paths, which holds however an editor or Kubernetes swaps them."""

    subject: ClassVar[str]

    def __init__(self, paths: Sequence[Path]) -> None:
        # A pipe, as from a shell's <(...), can be read only once.
        self._paths, self._problem = [path for path in paths if path.is_file()], ""

    async def watch(self, on_load: OnLoad) -> None:
        tried, before, rounds = None, None, 0
        while self._paths:
            now = await asyncio.to_thread(self._read)
            rounds += 1
            # Half a file can be a valid one with a budget missing, so a change must hold still first.
            if now == before and (now != tried or (self._problem and rounds % RETRY_EVERY == 0)):
                await self._try_to_load(on_load, is_edited=now != tried)
                tried = now
            before = now
            await asyncio.sleep(INTERVAL)

    @abstractmethod
    async def _load(self) -> None:
        """Raises SetupError."""

    async def _try_to_load(self, on_load: OnLoad, is_edited: bool) -> None:
        earlier, self._problem = self._problem, ""
        try:
            await self._load()
        except Exception as error:  # Whatever is wrong with this edit, the next one must still be seen.
            self._problem = str(error) if isinstance(error, SetupError) else repr(error)
        if is_edited or self._problem != earlier:
            for line in self._problem.splitlines():
                log.error("%s not reloaded, the last good ones stay in force: %s", self.subject.replace("_", " "), line)
            on_load(self.subject, not self._problem)

    def _read(self) -> list[bytes | None]:
        return list(map(_bytes_of, self._paths))


class TeamsReloader(Reloader):
    subject = "teams"

    def __init__(self, config: ConfigFile | None, guard: Guard, site: Site) -> None:
        super().__init__([config.path] if config else [])
        self._at_start, self._guard, self._site = config, guard, site
        self._need_a_restart: list[str] = []

    async def _load(self) -> None:
        assert self._at_start
        policies, before = self._guard.policies, self._guard.policies.teams
        config = await asyncio.to_thread(read_config, self._paths[0])
        if not config.document.value and self._at_start.document.value:  # As a deployment that failed may leave it.
            raise SetupError(f"{config.path}:1: the file is empty. To remove every team, write: teams: {{}}")
        # A policy that is in force already has its own last good revision.
        in_force = [team.policy for team in before.values()]
        await asyncio.to_thread(check_teams, config, config.settings, self._site, in_force)
        teams = config.settings.teams_by_name
        for reference in {team.policy for team in teams.values()} - {""}:
            await policies.named_by_a_key(reference)
        self._warn_of_other_changes(self._at_start.settings, config.settings)
        if teams != before:
            policies.teams = teams
            log.info("teams reloaded: %s", ", ".join(teams) or "there are none")
            with suppress(StoreError):  # The background jobs report a store that is down.
                await self._guard.commit(partial(_audit_changes, before=before, after=teams))

    def _warn_of_other_changes(self, before: Settings, after: Settings) -> None:
        changed = [name for name, value in after if name != "teams" and value != getattr(before, name)]
        if changed and changed != self._need_a_restart:
            log.warning("Only teams are reloaded. Restart the proxy for: %s.", ", ".join(changed))
        self._need_a_restart = changed


class ProviderKeysReloader(Reloader):
    subject = "provider_keys"

    def __init__(self, specs: Sequence[str], targets: dict[str, Target], held_keys: HeldKeys) -> None:
        latest = {source.name.strip().lower(): source for source in map(KeySource.parse, specs)}
        files = {name: Path(source.place).expanduser() for name, source in latest.items() if source.kind == "file"}
        super().__init__(list(files.values()))
        self._specs = [f"{name}=file:{path}" for name, path in files.items() if path in self._paths]
        self._targets, self._held_keys = targets, held_keys

    async def _load(self) -> None:
        """One upstream's bad file does not keep another from its new key."""
        problems: list[str] = []
        keys: dict[str, str] = {}
        for spec in self._specs:
            try:
                keys |= await asyncio.to_thread(read_provider_keys, [spec])
            except SetupError as error:
                problems.append(str(error))
        for name, key in keys.items():
            if use_provider_key(name, key, self._targets, self._held_keys):
                log.info("provider key reloaded: %s", name)
        if problems:
            raise SetupError("\n".join(problems))


def use_provider_key(name: str, key: str, targets: dict[str, Target], held_keys: HeldKeys) -> bool:
    """False if that upstream has this key already."""
    if key == targets[name].key:
        return False
    held_keys.add(name, key)  # It is masked before it is first sent.
    targets[name] = replace(targets[name], key=key)
    return True


def _bytes_of(path: Path) -> bytes | None:
    try:
        return read_source(path)
    except OSError:
        return None


def _audit_changes(tx: Transaction, before: Mapping[str, Team], after: Mapping[str, Team]) -> None:
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if not new:
            tx.repo.audit(tx.now, THE_PROXY, AuditAction.TEAM_REMOVED, name, name)
        elif new != old:
            tx.repo.audit(
                tx.now,
                THE_PROXY,
                AuditAction.TEAM_CHANGED if old else AuditAction.TEAM_ADDED,
                name,
                name,
                policy=new.policy or None,
                **new.budget,
                per=new.period,
                upstreams=new.upstreams,
                webhook_changed=new.webhook != (old.webhook if old else ""),
            )
