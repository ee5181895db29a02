"""The messages that webhooks have yet to accept."""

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
        return [hook for (hook,) in self._rows("SELECT DISTINCT hook FROM deliveries")]

    def take_delivery(self, hook: str, replica: str, now: float) -> WebhookDelivery | None:
        """The one that has been due longest, of the replica's own and those of replicas that are gone."""
        clause = f"WHERE hook = ? AND due_at <= ? AND (replica = ? OR {_ORPHANED}) AND {_FIRST_OF_ITS_RUN}"
        delivery = self._first(_DELIVERIES, f"{clause} ORDER BY due_at", hook, now, replica)
        if delivery and delivery.replica != replica:
            self._db.execute(
                "UPDATE deliveries SET replica = ? WHERE hook = ? AND id = ?", (replica, hook, delivery.id)
            )
        return delivery

    def retry_delivery(self, delivery: WebhookDelivery, at: float) -> None:
        sql = "UPDATE deliveries SET attempts = attempts + 1, due_at = ? WHERE hook = ? AND id = ?"
        self._db.execute(sql, (at, delivery.hook, delivery.id))

    def postpone_deliveries(self, hook: str, until: float) -> None:
        self._db.execute("UPDATE deliveries SET due_at = ? WHERE hook = ? AND due_at < ?", (until, hook, until))

    def remove_delivery(self, delivery: WebhookDelivery) -> None:
        self._db.execute("DELETE FROM deliveries WHERE hook = ? AND id = ?", (delivery.hook, delivery.id))

    def drop_deliveries(self, hook: str, made_before: float, keeping: int) -> int:
        """Remove those that are too old, and the oldest of those that are too many. Returns how many went."""
        rows = self._rows("SELECT id, created_at FROM deliveries WHERE hook = ? ORDER BY created_at DESC", hook)
        dropped = [(hook, id) for place, (id, made) in enumerate(rows) if place >= keeping or made < made_before]
        self._db.executemany("DELETE FROM deliveries WHERE hook = ? AND id = ?", dropped)
        return len(dropped)
