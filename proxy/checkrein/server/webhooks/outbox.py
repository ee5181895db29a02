"""Storing each message in the transaction of its event, so that neither exists without the other."""

import json
import logging

from checkrein.core import jsontext
from checkrein.core.events import Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.runs.deliveries import WebhookDelivery
from checkrein.runs.model import Run
from checkrein.server.webhooks.hooks import Webhooks
from checkrein.server.webhooks.messages import ConsoleAddress, is_announced, message_for
from checkrein.store.repository import Repository

log = logging.getLogger("checkrein")


class Outbox:
    def __init__(self, hooks: Webhooks, console: ConsoleAddress, with_arguments: bool, replica: str) -> None:
        self._hooks, self._console, self._with_arguments, self._replica = hooks, console, with_arguments, replica

    def before_commit(self, repo: Repository, run: Run, masker: Masker) -> None:
        hooks = self._hooks.told_of(run.team)
        for event in filter(is_announced, run.new_events if hooks else ()):
            id, body = f"{run.id}_{event.seq}", self._body(run, event, self._arguments(repo, event, masker))
            for hook in hooks:
                repo.add_delivery(
                    WebhookDelivery(hook, id, run.id, event.seq, body, event.at, event.at, 0, self._replica)
                )

    def _body(self, run: Run, event: Event, shown: Json | None) -> str:
        try:
            return jsontext.dumps(message_for(run, event, self._console, shown)).decode()
        except Exception:  # It would undo the agent's turn, or an operator's cancellation.
            log.exception("A webhook gets a bare message because of a fault in checkrein.")
            bare = {"text": f"checkrein, {run.id}: {event.type}", "run": run.id, "session": run.session}
            return jsontext.dumps(bare | {"event": event.as_shown()}).decode()

    def _arguments(self, repo: Repository, event: Event, masker: Masker) -> Json | None:
        """What a policy keeps out of the store stays out of a chat's history too."""
        if self._with_arguments and event.type is EventType.APPROVAL_REQUESTED:
            approval = repo.find_approval(event.data["approval"])
            if approval and approval.is_recorded:
                return _fully_masked(approval.shown, masker) if approval.baseline_rules else approval.shown
        return None


def _fully_masked(shown: Json, masker: Masker) -> Json:
    """The approver of a baseline's question sees what the key's policy calls secret. A whole channel need not."""
    args = masker.mask(shown["args"])
    return shown if args == shown["args"] else {"args": args, "args_json": json.dumps(args, ensure_ascii=False)}
