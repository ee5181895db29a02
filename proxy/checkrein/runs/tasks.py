"""What the proxy notes about one attempt at a task of `checkrein eval`. None of it quotes the conversation."""

from dataclasses import dataclass, field
from enum import StrEnum

# An answer that is not accepted is told to `eval` in a notice that starts with this, since it may not be stored.
ANSWER_NOTICE = "the answer was: "


class Acceptance(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNDECIDED = "undecided"  # The condition could not be evaluated.
    NO_ANSWER = "no_answer"


@dataclass
class TaskAttempt:
    accept: str
    acceptance: Acceptance = Acceptance.NO_ANSWER  # Of the latest reply on a main thread.
    simulated: dict[str, list[str]] = field(default_factory=dict)  # By run, the tools that got a simulated result.
    system_prompts: list[str] = field(default_factory=list)  # Digests.
    tools: dict[str, str] = field(default_factory=dict)  # By name, a digest of the definition.

    def add_setup(self, system_prompt: str, tools: dict[str, str]) -> None:
        self.system_prompts = sorted({*self.system_prompts, system_prompt})
        self.tools |= tools

    def add_simulated(self, run: str, tools: list[str]) -> None:
        self.simulated[run] = sorted({*self.simulated.get(run, ()), *tools})
