"""What each setting means when a baseline and a key's own policy both hold. docs/reference/baseline.md lists them."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from checkrein.core.calls import ToolName
from checkrein.core.personal_data import DataKind
from checkrein.core.policy_keys import OnTimeout, Outputs
from checkrein.core.redaction import Redaction
from checkrein.core.text_formats import TextCalls, TextCallsUnderABaseline
from checkrein.policy.combining import Layer
from checkrein.policy.includes import SourceFile
from checkrein.policy.rule_schema import Mode
from checkrein.policy.schema import OnDeny, PolicyFile, RepeatRules, Sandbox

# Before the name of a baseline's label or fact. No name in a file can have a space.
OF_THE_BASELINE = "baseline: "

SectionT = TypeVar("SectionT", bound=BaseModel)
Choice = Callable[[Any, Any], Any]  # From the baseline's value and the other policy's.
Choices = Mapping[str, "Choice | Choices | None"]


def _lower(one: float | None, other: float | None) -> float | None:
    return min((each for each in (one, other) if each is not None), default=None)


def _both_lists(one: list[str], other: list[str]) -> list[str]:
    return list(dict.fromkeys(one + other))


def _the_baselines(one: Any, other: Any) -> Any:
    return one


def _both_redactions(one: Redaction, other: Redaction) -> Redaction:
    kinds = tuple(kind for kind in DataKind if kind in one.kinds + other.kinds)
    return Redaction(one.results or other.results, one.messages or other.messages, kinds)


def _opened_by_both(one: Sandbox | None, other: Sandbox | None) -> Sandbox | None:
    if one is None or other is None:
        return one or other
    shared = {key: [each for each in entries if each in getattr(other, key)] for key, entries in one}
    return one.model_copy(update=shared)


# A key that only one of the two writes has that value, and this table is for a key that both write.
# None is for a key that each policy applies for itself, or that `stricter_settings` works out.
CHOICES: Choices = {
    **dict.fromkeys(["version", "include", "default", "mode", "on_doubt", "rules", "overrides", "tools", "tests"]),
    **dict.fromkeys(["infer_arguments", "checks", "requests", "prices", "facts", "text_calls", "workspace"]),
    "on_deny": lambda one, other: one if other is OnDeny.STEER else other,
    "record": _the_baselines,
    "final_turn": _the_baselines,
    "tool_timeout": _lower,
    "snapshots": operator.or_,
    "sandbox": _opened_by_both,
    "repeats": None,
    "limits": {
        **dict.fromkeys(["run", "session", "user", "provider_errors"]),
        "turn": {"output_tokens": _lower},
        "warn_at": _lower,
        "idle": _the_baselines,
    },
    "outputs": {
        **dict.fromkeys(["max_chars", "tools"]),
        **dict.fromkeys(["say_empty", "say_failed", "fence_errors"], operator.or_),
        **dict.fromkeys(["secrets", "fence"], _both_lists),
        "redact": _both_redactions,
    },
    "steering": {"retries": _lower, "simulations": _lower},
    "tool_lists": {"hide_denied": operator.or_, "describe_caps": operator.or_},
    "context": {
        **dict.fromkeys(["clear_above", "summarize_above"], _lower),
        **dict.fromkeys(["summary_model", "summary_timeout", "keep_turns", "step"], _the_baselines),
        "keep_tools": _both_lists,
    },
    "approvals": {
        "wait": _lower,
        "expires": _lower,
        "notice": operator.or_,
        "on_timeout": lambda one, other: one if other is OnTimeout.STEER else other,
        "in_chat": None,
    },
    "notices": dict.fromkeys(["denied", "unapproved", "refused", "stopped"], lambda one, other: other),
    "answer": {"json_schema": None, "accept": None, "repair": _the_baselines},
}


class _OutputsOfBoth(Outputs):
    """A cap for one tool lifts its own file's general cap, and never the other file's."""

    of_each: tuple[Outputs, ...] = ()

    def own_cap_for(self, tool: ToolName) -> int | None:
        return self.cap_for(*tool) if any(each.own_cap_for(tool) for each in self.of_each) else None

    def cap_for(self, name: str, namespace: str = "") -> int | None:
        return min(filter(None, (each.cap_for(name, namespace) for each in self.of_each)), default=None)


def as_written(settings: PolicyFile) -> PolicyFile:
    """Less the cap and the loop limits that every policy has unless it says otherwise. Each key sets those."""
    changes: dict[str, Any] = {}
    if "max_chars" not in settings.outputs.model_fields_set:
        changes["outputs"] = settings.outputs.model_copy(update={"max_chars": None})
    if not settings.repeats.model_fields_set:
        changes["repeats"] = RepeatRules(warn=None, stop=None, failures=None, calls=None)
    return settings.model_copy(update=changes)


def stricter_settings(baseline: PolicyFile, own: PolicyFile) -> PolicyFile:
    both = _choose(baseline, own, CHOICES)
    forbids_chat = "in_chat" in baseline.approvals.model_fields_set and not baseline.approvals.in_chat
    # A run that goes idle starts again with a new budget.
    idle = max(both.limits.idle, baseline.limits.idle) if baseline.limits.run.model_fields_set else both.limits.idle
    return both.model_copy(
        update={
            "facts": own.facts | {OF_THE_BASELINE + name: fact for name, fact in baseline.facts.items()},
            # Whoever chooses the workspace chooses what a sandbox can write.
            "workspace": baseline.workspace or (None if baseline.sandbox else own.workspace),
            "text_calls": _text_calls(baseline.text_calls, own.text_calls),
            "limits": both.limits.model_copy(update={"idle": idle}),
            "approvals": both.approvals.model_copy(update={"in_chat": own.approvals.in_chat and not forbids_chat}),
            "outputs": _OutputsOfBoth.model_construct(**dict(both.outputs), of_each=(baseline.outputs, own.outputs)),
        }
    )


def warnings_for_a_baseline(layers: Sequence[Layer]) -> Iterator[str]:
    for file in dict.fromkeys(layer.file for layer in layers):
        if file.written.mode is Mode.REPORT:
            cause = 'a baseline is always enforced. To try out one of its rules, give that rule "mode: report".'
            yield file.document.problem(("mode",), cause)
        for key in ("rules", "requests", "checks"):
            for position, rule in enumerate(getattr(file.written, key)):
                if rule.mode is Mode.REPORT:
                    cause = 'this is only reported, even in a baseline. To enforce it, remove its "mode".'
                    yield file.document.problem((key, position, "mode"), cause)


def overruled(file: SourceFile, baseline: PolicyFile, in_force: PolicyFile) -> Iterator[str]:
    """A warning for each setting in a key's own file that has another value beside the baseline."""
    places = list(_differences(file.written, in_force, CHOICES))
    if file.written.text_calls.is_off and not baseline.text_calls.is_off:
        yield file.document.problem(("text_calls",), "the baseline still judges calls that are written as text.")
    if file.written.approvals.in_chat and not baseline.approvals.in_chat and in_force.approvals.in_chat:
        cause = "this holds for this file's questions, and not for the baseline's."
        yield file.document.problem(("approvals", "in_chat"), cause)
    elif file.written.approvals.in_chat and not in_force.approvals.in_chat:
        places.append(("approvals", "in_chat"))
    if file.written.workspace and file.written.workspace != in_force.workspace:
        cause = "under the baseline this holds for this file's rules, and not for a sandbox or a snapshot."
        yield file.document.problem(("workspace",), cause)
    for place in places:
        yield file.document.problem(place, "the baseline overrules this.")


def _differences(written: BaseModel, in_force: BaseModel, choices: Choices) -> Iterator[tuple[str, ...]]:
    for name in sorted(written.model_fields_set):
        ours, theirs = getattr(written, name), getattr(in_force, name)
        if isinstance(choice := choices[name], Mapping):
            yield from ((name, *place) for place in _differences(ours, theirs, choice))
        elif choice and choice not in (_both_lists, _both_redactions) and _as_data(ours) != _as_data(theirs):
            yield (name,)


def _as_data(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel) else value


def _choose(baseline: SectionT, own: SectionT, choices: Choices) -> SectionT:
    chosen = {}
    for name in baseline.model_fields_set:
        one, other = getattr(baseline, name), getattr(own, name)
        if isinstance(choice := choices[name], Mapping):
            chosen[name] = _choose(one, other, choice)
        elif choice:
            chosen[name] = choice(one, other) if name in own.model_fields_set else one
    return own.model_copy(update=chosen)


def _text_calls(baseline: TextCalls, own: TextCalls) -> TextCalls:
    if baseline.is_off:
        return own
    return TextCallsUnderABaseline(formats=baseline.formats, further_formats=own.formats)
