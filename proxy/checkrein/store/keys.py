"""Keys, and what each has used."""

from checkrein.runs.keys import DAY, Key
from checkrein.runs.limits import Spent
from checkrein.store.queries import Queries
from checkrein.store.tables import Table

_KEYS = Table("keys", Key, key=("name",))


class KeyQueries(Queries):
    def all_keys(self) -> list[Key]:
        return self._select(_KEYS, "ORDER BY name")

    def keys_version(self) -> tuple[int, int]:
        ((made, revoked),) = self._rows("SELECT count(*), count(revoked_at) FROM keys")
        return made, revoked

    def find_key(self, name: str) -> Key | None:
        return self._first(_KEYS, "WHERE name = ?", name)

    def save_key(self, key: Key) -> None:
        self._save(_KEYS, key)

    def spent_by_key(self, key: Key, now: float) -> Spent:
        sql = "SELECT sum(turns), sum(tokens), sum(micro_usd) FROM key_usage WHERE key = ? AND day >= ?"
        turns, tokens, micro_usd = (int(each or 0) for each in self._rows(sql, key.name, key.first_day(now))[0])
        return Spent(turns=turns, tokens=tokens, micro_usd=micro_usd)

    def add_to_key(self, key: str, at: float, turns: int, tokens: int, micro_usd: int) -> None:
        self.contended.add(f"key {key}")
        self._db.execute(
            "INSERT INTO key_usage (key, day, turns, tokens, micro_usd) VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, day) "
            "DO UPDATE SET turns = key_usage.turns + excluded.turns, tokens = key_usage.tokens + excluded.tokens, "
            "micro_usd = key_usage.micro_usd + excluded.micro_usd",
            (key, int(at // DAY), turns, tokens, micro_usd),
        )
