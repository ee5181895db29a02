"""The messages that webhooks have yet to accept."""

from collections.abc import Iterable

from checkrein.runs.deliveries import WebhookDelivery
from checkrein.store.queries import Queries
from checkrein.store.tables import Table

_DELIVERIES = Table("deliveries", WebhookDelivery, key=("hook", "id"))
_ORPHANED = "replica NOT IN (SELECT id FROM replicas)"
# A decision must not overtake its request.
_FIRST_OF_ITS_RUN = (
    "NOT EXISTS (SELECT 1 FROM deliveries earlier "
    "WHERE earlier.hook = deliveries.hook AND earlier.run = deliveries.run AND earlier.seq < deliveries.seq)"
)


class DeliveryQueries(Queries):
    def add_delivery(self, delivery: WebhookDelivery) -> None:
        self._save(_DELIVERIES, delivery)

    def hooks_with_deliveries(self) -> list[str]:
        """One look in the index for each hook, where DISTINCT would read every waiting message."""
        hooks, after = [], "SELECT hook FROM deliveries WHERE hook {} ? ORDER BY hook LIMIT 1"
        rows = self._rows(after.format(">="), "")
        while rows:
            hooks.append(rows[0][0])
            rows = self._rows(after.format(">"), hooks[-1])
        return hooks

    def next_delivery(self, hook: str, replica: str, now: float) -> WebhookDelivery | None:
        """The one that has been due longest, of the replica's own and those of replicas that are gone."""
        clause = f"WHERE hook = ? AND due_at <= ? AND (replica = ? OR {_ORPHANED}) AND {_FIRST_OF_ITS_RUN}"
        return self._first(_DELIVERIES, f"{clause} ORDER BY due_at", hook, now, replica)

    def adopt_delivery(self, delivery: WebhookDelivery, replica: str) -> bool:
        """False if another replica was quicker."""
        sql = f"UPDATE deliveries SET replica = ? WHERE hook = ? AND id = ? AND {_ORPHANED}"
        return bool(self._db.execute(sql, (replica, delivery.hook, delivery.id)).rowcount)

    def retry_delivery(self, delivery: WebhookDelivery, at: float) -> None:
        """The later messages of its run wait as long, so that no search has to pass over them."""
        sql = "UPDATE deliveries SET attempts = attempts + 1 WHERE hook = ? AND id = ?"
        self._db.execute(sql, (delivery.hook, delivery.id))
        self._db.execute(
            "UPDATE deliveries SET due_at = ? WHERE hook = ? AND run = ?", (at, delivery.hook, delivery.run)
        )

    def remove_deliveries(self, hook: str, ids: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM deliveries WHERE hook = ? AND id = ?", [(hook, id) for id in ids])

    def surplus_deliveries(self, hook: str, made_before: float, keeping: int) -> list[str]:
        """The ids of those that are too old, and of the oldest of those that are too many."""
        rows = self._rows("SELECT id, created_at FROM deliveries WHERE hook = ? ORDER BY created_at DESC", hook)
        return [id for place, (id, made) in enumerate(rows) if place >= keeping or made < made_before]
