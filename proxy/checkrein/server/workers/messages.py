"""What the main process and a worker say to each other."""

from dataclasses import dataclass

from prometheus_client.metrics_core import Metric

from checkrein.core.events import EventType
from checkrein.policy.patterns.paths import Site
from checkrein.runs.model import Run
from checkrein.server.settings import Settings
from checkrein.server.webhooks.messages import ConsoleAddress
from checkrein.server.workers.configuration import Configuration

_ENDING_A_WAIT = frozenset((EventType.APPROVAL_DECIDED, EventType.APPROVAL_CLOSED, EventType.RUN_STOPPED))


@dataclass(frozen=True)
class WorkerSetup:
    """The first message to a worker. The second is its first configuration."""

    settings: Settings
    site: Site
    console: ConsoleAddress
    local_console_url: str
    main_replica: str
    outbound_proxies: bool


@dataclass(frozen=True)
class RunChanged:
    """In a way that a request in another process may be waiting for."""

    run: str

    @staticmethod
    def is_due_for(run: Run) -> bool:
        return any(event.type in _ENDING_A_WAIT for event in run.new_events)


@dataclass(frozen=True)
class CatchUp:
    """Read the pause and the keys again."""


@dataclass(frozen=True)
class SendMetrics:
    pass


@dataclass(frozen=True)
class FinishSnapshots:
    """Answered once those that close these runs are taken."""

    runs: list[str]


@dataclass(frozen=True)
class Drain:
    """Accept no more, finish what is in flight, and exit."""


@dataclass(frozen=True)
class Ready:
    """Answered once the worker is up to date, and it then accepts agents."""

    replica: str


@dataclass(frozen=True)
class CannotStart:
    cause: str


@dataclass(frozen=True)
class MetricsReport:
    families: list[Metric]


@dataclass(frozen=True)
class LoadPolicy:
    """A key's. Answered once the worker's configuration has it."""

    reference: str


@dataclass(frozen=True)
class RecordPolicies:
    """Answered once the files of the policies in force are in the store."""


@dataclass(frozen=True)
class NoticeForExec:
    session: str
    line: str


@dataclass(frozen=True)
class WebhookDue:
    """A message for a webhook has been stored."""


ToWorker = Configuration | RunChanged | CatchUp | SendMetrics | FinishSnapshots | Drain
ToMain = Ready | RunChanged | MetricsReport | LoadPolicy | RecordPolicies | NoticeForExec | WebhookDue
