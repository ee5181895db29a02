"""checkrein's own keys."""

from checkrein.runs.keys import Key
from checkrein.store.tables import Table
from checkrein.store.usage import UsageQueries

_KEYS = Table("keys", Key, key=("name",))


class KeyQueries(UsageQueries):
    def all_keys(self) -> list[Key]:
        return self._select(_KEYS, "ORDER BY name")

    def keys_version(self) -> int:
        """It grows whenever a key is made or changed."""
        return int(self._rows("SELECT count(*) + count(revoked_at) + coalesce(sum(changes), 0) FROM keys")[0][0])

    def find_key(self, name: str) -> Key | None:
        return self._first(_KEYS, "WHERE name = ?", name)

    def key_to_change(self, name: str) -> Key | None:
        """Writing first locks its row, so that of two changes at once neither undoes the other."""
        self._db.execute("UPDATE keys SET changes = changes + 1 WHERE name = ?", (name,))
        return self.find_key(name)

    def save_key(self, key: Key) -> None:
        self._save(_KEYS, key)
