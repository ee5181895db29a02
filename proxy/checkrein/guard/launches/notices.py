"""What the person who started an agent is told while it runs. `exec` collects these and prints them."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from checkrein.core.events import Event, EventType
from checkrein.core.masking import Masker
from checkrein.policy.connections import CONNECTION_TOOL
from checkrein.runs.model import Run
from checkrein.runs.tasks import ANSWER_NOTICE

MOST_WAITING = 100
MOST_SESSIONS = 1000  # An `exec` that is killed never ends its session.


@dataclass
class _Inbox:
    lines: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_WAITING))
    has_lines: asyncio.Event = field(default_factory=asyncio.Event)


class SessionNotices:
    """They are kept in memory. The events behind them are in the store."""

    def __init__(self) -> None:
        self._inboxes: dict[str, _Inbox] = {}
        self.pass_on: Callable[[str, str], None] | None = None  # Set if `exec` collects them from another process.

    def add(self, session: str, line: str) -> None:
        if self.pass_on:
            self.pass_on(session, line)
            return
        inbox = self._inbox(session)
        inbox.lines.append(line)
        inbox.has_lines.set()

    async def collect(self, session: str, wait: float = 0) -> list[str]:
        """Each line is given once. With none, it waits up to `wait` seconds for one."""
        inbox = self._inbox(session)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await inbox.has_lines.wait()
        lines = list(inbox.lines)
        inbox.lines.clear()
        inbox.has_lines.clear()
        return lines

    def close(self, session: str) -> list[str]:
        """The lines that nobody has collected. Whoever is waiting for more gets none."""
        inbox = self._inboxes.pop(session, None) or _Inbox()
        lines = list(inbox.lines)
        inbox.lines.clear()
        inbox.has_lines.set()
        return lines

    def on_commit(self, run: Run, masker: Masker) -> None:
        for line in filter(None, map(_notice_of, run.new_events)):
            self.add(run.conversation, masker.mask(line))

    def _inbox(self, session: str) -> _Inbox:
        if session not in self._inboxes and len(self._inboxes) >= MOST_SESSIONS:
            del self._inboxes[next(iter(self._inboxes))]
        return self._inboxes.setdefault(session, _Inbox())


def no_snapshot_notice(reason: str) -> str:
    return f"no snapshot was taken, so what happens next cannot be undone. {reason}"


def _notice_of(event: Event) -> str:
    data = event.data
    match event.type:
        case EventType.SANDBOX_BLOCKED:
            return str(event.content["reason"])
        case EventType.SNAPSHOT_FAILED if data["turn"] is None:
            return f"no snapshot was taken at the run's end. {data['reason']}"
        case EventType.SNAPSHOT_FAILED:
            return no_snapshot_notice(data["reason"])
        case EventType.APPROVAL_REQUESTED if data["tool"] == CONNECTION_TOOL and "host" in event.content:
            return (
                f"a connection to {event.content['host']} waits for you. To decide: "
                f"checkrein approvals approve {data['approval']} (or reject)."
            )
        case EventType.TASK_JUDGED:
            return f"{ANSWER_NOTICE}{event.content['answer']}"
        case _:
            return ""
