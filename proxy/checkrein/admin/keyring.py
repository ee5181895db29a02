"""The keys in the store, kept in memory so that a request can be authenticated before its body is read."""

from collections.abc import Iterable

from checkrein.runs.keys import Key, hash_of
from checkrein.store.repository import Repository


class Keyring:
    def __init__(self) -> None:
        self._version = (0, 0)
        self._by_hash: dict[str, Key] = {}
        self.with_policies: list[Key] = []  # Revoked ones too, since their runs may still be open.
        self.has_agent_keys = False  # Revoked ones count: revoking the last must not open the proxy to everyone.

    def refresh(self, repo: Repository) -> None:
        """The version counts keys made and keys revoked. Both only grow, so an older snapshot is ignored."""
        if sum(version := repo.keys_version()) > sum(self._version):
            keys = repo.all_keys()
            self._by_hash = {key.hash: key for key in keys if key.revoked_at is None}
            self.with_policies = [key for key in keys if key.policy]
            self._version, self.has_agent_keys = version, any(not key.is_approver for key in keys)

    def find(self, secret: str) -> Key | None:
        return self._by_hash.get(hash_of(secret))

    def only_agent_key(self, hashes: Iterable[str]) -> Key | None:
        """None unless exactly one of them is of an agent's key."""
        keys = [key for each in set(hashes) if (key := self._by_hash.get(each)) and not key.is_approver]
        return keys[0] if len(keys) == 1 else None

    def approver_named(self, name: str) -> Key | None:
        return next((key for key in self._by_hash.values() if key.is_approver and key.name == name), None)
