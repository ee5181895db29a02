"""The file of tasks."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator

from checkrein.cli.eval.files import name_of, read_file
from checkrein.core.sections import Seconds, Section, listed
from checkrein.core.text import digest
from checkrein.core.yamlfile import Document, FileError
from checkrein.policy.conditions import AnswerCondition

MAX_PROMPT_BYTES = 128_000  # Linux takes no argument over 128 KiB.


def _check_id(id: str) -> str:
    if not (id.isprintable() and 0 < len(id) <= 100):
        raise ValueError('"id" must be one line of at most 100 characters.')
    return id


def _check_prompt(prompt: str) -> str:
    if not prompt.strip():
        raise ValueError('"prompt" is empty.')
    if "\0" in prompt:
        raise ValueError('"prompt" has a NUL character, which no argument can hold.')
    if len(prompt.encode()) > MAX_PROMPT_BYTES:
        raise ValueError(f'"prompt" is over {MAX_PROMPT_BYTES:,} bytes, which is too long for an argument.')
    return prompt


TaskId = Annotated[str, AfterValidator(_check_id)]


class Task(Section, arbitrary_types_allowed=True):
    id: TaskId
    prompt: Annotated[str, StringConstraints(strip_whitespace=False), AfterValidator(_check_prompt)]
    accept: AnswerCondition = None
    timeout: Annotated[Seconds, Field(gt=0)] | None = None

    @field_validator("id", "prompt", "accept", mode="before")
    @classmethod
    def _join_surrogates(cls, written: Any) -> Any:
        """A program that writes the tasks as JSON may escape an emoji as two halves, which YAML leaves apart."""
        if not isinstance(written, str):
            return written
        return written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    @property
    def condition(self) -> str:
        """With no `accept`, any final answer will do."""
        return self.accept.source if self.accept else "true"

    @property
    def fingerprint(self) -> str:
        return digest(self.prompt, self.condition)


class _TasksFile(Section):
    tasks: Annotated[list[Task], BeforeValidator(listed)]


def read_tasks(path: Path) -> list[Task]:
    """Raises FileError."""
    document = Document.parse(name_of(path), read_file(path))
    tasks = document.validate(_TasksFile).tasks
    if not tasks:
        raise FileError([document.problem(("tasks",), "there are no tasks.")])
    refuse_repeated_ids(document, [task.id for task in tasks])
    return tasks


def refuse_repeated_ids(document: Document, ids: list[str]) -> None:
    seen = set()
    for position, id in enumerate(ids):
        if id in seen:
            raise FileError([document.problem(("tasks", position, "id"), "another task has the same id.")])
        seen.add(id)
