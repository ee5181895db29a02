"""A message on its way to a webhook."""

from dataclasses import dataclass

PROXYS_HOOK = ""  # Any other hook has its team's name. A URL is a secret, and is never stored.


@dataclass(frozen=True, slots=True)
class WebhookDelivery:
    hook: str
    id: str  # The same in every attempt, so that a receiver can drop a repeat.
    run: str
    seq: int
    body: str
    created_at: float
    due_at: float
    attempts: int
    replica: str  # Only this one sends it, for as long as it is alive.
