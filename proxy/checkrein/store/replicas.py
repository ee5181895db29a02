"""The processes that share a store, and what each has in hand."""

from checkrein.runs.approvals import POLLING
from checkrein.store.queries import Queries


class ReplicaQueries(Queries):
    def report_alive(self, replica: str, now: float) -> None:
        sql = "INSERT INTO replicas (id, alive_at) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET alive_at = ?"
        self._db.execute(sql, (replica, now, now))

    def forget_replicas(self, silent_since: float) -> None:
        """Remove silent replicas, and free their holds and claims for a retry: their agents were disconnected too."""
        self._db.execute("DELETE FROM replicas WHERE alive_at < ?", (silent_since,))
        gone = "replica NOT IN (SELECT id FROM replicas)"
        self._db.execute(f"UPDATE holds SET attended = FALSE WHERE attended AND replica <> ? AND {gone}", (POLLING,))
        self._db.execute(f"DELETE FROM claims WHERE {gone}", ())

    def forget_replica(self, replica: str) -> None:
        """One that is known to have ended."""
        self._db.execute("DELETE FROM replicas WHERE id = ?", (replica,))
        self.forget_replicas(silent_since=0)

    def has_left(self, replica: str) -> bool:
        """Whether the engine knows that the replica has ended. A retry may ask before its silence is noticed."""
        return False

    def claim_key(self, key: str, fingerprint: str, replica: str) -> str | None:
        """None if the claim is ours. Else the fingerprint of the request that another replica has in flight."""
        if rows := self._rows("SELECT fingerprint, replica FROM claims WHERE key = ?", key):
            return None if rows[0][1] == replica else str(rows[0][0])
        self._db.execute("INSERT INTO claims (key, fingerprint, replica) VALUES (?, ?, ?)", (key, fingerprint, replica))
        return None

    def release_claims(self, replica: str, keeping: list[str]) -> None:
        claimed = {key for (key,) in self._rows("SELECT key FROM claims WHERE replica = ?", replica)}
        self._db.executemany("DELETE FROM claims WHERE key = ?", [(key,) for key in claimed.difference(keeping)])
