"""What came of running the tasks."""

from dataclasses import dataclass, field
from typing import NamedTuple

from checkrein.cli.admin_client import Json
from checkrein.cli.eval.tasks import Task
from checkrein.core.usage import Priced


class Attempt(NamedTuple):
    task: Task
    number: int  # From 1.
    session: str
    seconds: float
    failure: str  # One line, which is empty if it passed.
    details: list[str]  # Printable lines that help to explain a failure.
    runs: list[Json]
    priced: Priced
    system_prompts: list[str]  # A digest of each.
    tools: dict[str, str]  # By name, a digest of the definition.

    @property
    def turns(self) -> int:
        return sum(run["turns"] for run in self.runs)

    @property
    def usd(self) -> float:
        return float(sum(run["usd"] for run in self.runs))


class CutShort(NamedTuple):
    reason: str
    exit_code: int


@dataclass
class Results:
    tasks: list[Task]
    repeat: int
    attempts: list[Attempt] = field(default_factory=list)
    policies: dict[str, Json] = field(default_factory=dict)  # As the admin API shows them, by the agent's key or "".
    cut_short: CutShort | None = None  # Why some attempts were not made.

    def attempts_at(self, task: Task) -> list[Attempt]:
        return [each for each in self.attempts if each.task is task]

    def name_of(self, task: Task, number: int) -> str:
        return f"{task.id} #{number}" if self.repeat > 1 else task.id
