"""The keys in the store, kept in memory so that a request can be authenticated before its body is read."""

import time
from collections.abc import Iterable

from checkrein.runs.keys import Key, hash_of
from checkrein.store.repository import Repository


class Keyring:
    def __init__(self) -> None:
        self._version = 0
        self._by_hash: dict[str, Key] = {}
        self.agent_keys: list[Key] = []  # Revoked ones too: revoking the last must not open the proxy to everyone.

    def refresh(self, repo: Repository) -> None:
        """The version only grows, so an older snapshot is ignored."""
        if (version := repo.keys_version()) > self._version:
            keys = repo.all_keys()
            if version > self._version:  # Another thread may have read a newer one meanwhile.
                self._version, self.agent_keys = version, [key for key in keys if not key.is_approver]
                unrevoked = [key for key in keys if key.revoked_at is None]
                self._by_hash = {each: key for key in unrevoked for each in (key.hash, key.previous_hash) if each}

    def find(self, secret: str) -> Key | None:
        return self._find_by_hash(hash_of(secret))

    def has_expired(self, secret: str) -> bool:
        return hash_of(secret) in self._by_hash and not self.find(secret)

    def only_agent_key(self, hashes: Iterable[str]) -> Key | None:
        """None unless they are of exactly one agent's key."""
        keys = {key.name: key for each in hashes if (key := self._find_by_hash(each)) and not key.is_approver}
        return keys.popitem()[1] if len(keys) == 1 else None

    def approver_named(self, name: str) -> Key | None:
        key = next((key for key in self._by_hash.values() if key.is_approver and key.name == name), None)
        return key if key and key.is_live(time.time()) else None

    def _find_by_hash(self, hash: str) -> Key | None:
        key = self._by_hash.get(hash)
        return key if key and key.accepts(hash, time.time()) else None


def live_agent_keys(repo: Repository, now: float) -> list[Key]:
    return [key for key in repo.all_keys() if key.is_live(now) and not key.is_approver]
