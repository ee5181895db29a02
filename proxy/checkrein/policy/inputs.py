"""What a policy is given to judge: a call, and what its run and session have done."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from checkrein.core.calls import Call, Verdict
from checkrein.policy.conditions import RunFacts
from checkrein.policy.memory.facts import KeptFacts
from checkrein.policy.memory.grounding import SeenTexts

if TYPE_CHECKING:
    from checkrein.policy.confinement import Confinement
    from checkrein.policy.discards import Discard


class SessionFacts(NamedTuple):
    workspace: str = ""  # Where `exec` was run, if it was.
    labels: frozenset[str] = frozenset()
    succeeded: frozenset[str] = frozenset()  # Tools, in each of their spellings.
    repeats_in_run: bool = False  # The same call has been released, and has not been seen to fail.
    repeats_in_session: bool = False


class PolicyInput(NamedTuple):
    """Everything that a verdict depends on."""

    call: Call
    run: RunFacts = RunFacts()
    session: SessionFacts = SessionFacts()
    schema: Any = None  # What the agent declared for the tool's arguments.
    confinement: "Confinement | None" = None  # The sandbox that the call would run in.
    is_saved: "Callable[[Discard], bool] | None" = None  # Asks the snapshot that was taken for this call.
    # These two are None where the session's are not at hand, as in a sidecar.
    facts: KeptFacts | None = MappingProxyType({})
    seen: SeenTexts | None = SeenTexts()


@dataclass
class SessionHistory:
    workspace: str = ""
    labels: set[str] = field(default_factory=set)
    succeeded: set[str] = field(default_factory=set)
    _runs_by_call: defaultdict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))

    def runs_that_made(self, call: Call) -> list[str]:
        """The list itself, to add to."""
        return self._runs_by_call[call.namespace, call.repeat_digest]

    def input_for(self, call: Call, run: RunFacts, schema: Any = None) -> PolicyInput:
        runs = self.runs_that_made(call)
        facts = SessionFacts(
            self.workspace, frozenset(self.labels), frozenset(self.succeeded), run.id in runs, bool(runs)
        )
        return PolicyInput(call, run, facts, schema)

    def release(self, call: Call, run: str, verdict: Verdict) -> None:
        self.labels.update(verdict.labels)
        self.runs_that_made(call).append(run)

    def answer(self, call: Call, run: str, failed: bool) -> None:
        if failed:
            self.runs_that_made(call).remove(run)
        else:
            self.succeeded.update(call.names)
