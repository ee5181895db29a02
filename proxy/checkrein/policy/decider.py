"""The policy in force, and what it says of a call, a request and an answer."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from checkrein.core import jsontext
from checkrein.core.calls import STRICTEST_FIRST, Call, Effect, Verdict
from checkrein.policy.conditions import RunFacts, Scope, evaluate_both
from checkrein.policy.schema import PolicyFile, RequestRule, Rule

DEFAULT_RULE = "default"
UNREADABLE_RULE = "unreadable-call"
_DEFAULT_REASONS = {Effect.DENY: "No rule allows this call.", Effect.ASK: "No rule covers this call."}

RuleT = TypeVar("RuleT", Rule, RequestRule)


class Active(Generic[RuleT]):
    """A rule with its id and mode settled."""

    def __init__(self, rule: RuleT, id: str, enforced: bool) -> None:
        self.rule: RuleT = rule
        self.id, self.enforced = id, enforced
        globs = rule.tools if isinstance(rule, Rule) else rule.models
        self._names = re.compile("|".join(map(fnmatch.translate, globs)))

    def reason_for(self, names: Iterable[str], scope: Scope) -> str | None:
        """The rule's reason, which may be empty, if it matches."""
        rule = self.rule
        holds = any(map(self._names.match, names)) and evaluate_both(rule.when, rule.unless, scope)
        if holds is None and rule.effect is not Effect.ALLOW:
            return f"{rule.reason or ''} The rule's condition could not be evaluated.".lstrip()
        return rule.reason or "" if holds else None


@dataclass(frozen=True)
class Policy:
    revision: str
    default: Effect
    enforced: bool  # For the default, unreadable calls, limits and caps. Each rule has its own.
    rules: tuple[Active[Rule], ...]
    request_rules: tuple[Active[RequestRule], ...]
    settings: PolicyFile  # Merged from every file. Its rules, default and mode are superseded by the above.

    # The order: a call that cannot be read is denied; else the strictest matching rule wins; else the default.
    # That is asked of what is enforced. Only if the call passes is it asked again with what is merely reported.
    def decide(self, call: Call, run: RunFacts) -> Verdict:
        if call.fault and self.enforced:
            return Verdict(Effect.DENY, (UNREADABLE_RULE,), call.fault, self.revision)
        names = (call.name, f"{call.namespace}.{call.name}") if call.namespace else (call.name,)
        scope = Scope(run, lambda: {"tool": call.name, "args": call.args})
        matches = [(rule, reason) for rule in self.rules if (reason := rule.reason_for(names, scope)) is not None]
        binding = [(rule, reason) for rule, reason in matches if rule.enforced]
        actual = self._strictest(binding, enforced=bool(binding) or self.enforced)
        if actual.denies or actual.asks:
            return actual
        if call.fault:
            return Verdict(Effect.DENY, (UNREADABLE_RULE,), call.fault, self.revision, enforced=False)
        reported = self._strictest(matches, enforced=False)
        return actual if self.enforced and reported.effect is Effect.ALLOW else reported

    def rules_for_request(
        self, model: str, message: list[str] | None, hosted_tools: Callable[[], list[str]], run: RunFacts
    ) -> list[tuple[Active[RequestRule], str]]:
        """Each matching rule, with its reason. `message` is None if it came, and was tested, in an earlier request."""
        scope = Scope(run, lambda: {"model": model, "message": "\n".join(message or [])})
        # Gateways put the maker in front, as in openai/gpt-4o.
        names = (model, model.rpartition("/")[2])
        return [
            (active, reason)
            for active in self.request_rules
            if message is not None or not active.rule.reads_message
            if not (globs := active.rule.hosted_tools) or any(fnmatch.filter(hosted_tools(), glob) for glob in globs)
            if (reason := active.reason_for(names, scope)) is not None
        ]

    @property
    def checks_answers(self) -> bool:
        return bool(self.settings.answer.json_schema or self.settings.answer.accept)

    def answer_fault(self, text: str, run: RunFacts, called: list[str], succeeded: list[str]) -> tuple[str, str] | None:
        """The key of the check that a final answer fails, and how."""
        checks = self.settings.answer
        written: dict[str, Any] = {"answer": text, "run.called": called, "run.succeeded": succeeded}
        try:
            written["json"] = jsontext.loads_strictly(text)
        except ValueError:
            if checks.json_schema:
                return "answer.json_schema", "it is not JSON"
        if checks.json_schema and (fault := checks.json_schema.fault_in(written["json"])):
            return "answer.json_schema", fault
        if checks.accept and not (met := checks.accept.evaluate(Scope(run, lambda: written))):
            return "answer.accept", "the condition " + ("could not be evaluated" if met is None else "is not met")
        return None

    def _strictest(self, matches: list[tuple[Active[Rule], str]], enforced: bool) -> Verdict:
        for effect in STRICTEST_FIRST:
            if winners := [(active.id, reason) for active, reason in matches if active.rule.effect is effect]:
                reasons = " ".join(dict.fromkeys(reason for _, reason in winners if reason))
                return Verdict(effect, tuple(id for id, _ in winners), reasons, self.revision, enforced)
        return Verdict(self.default, (DEFAULT_RULE,), _DEFAULT_REASONS.get(self.default, ""), self.revision, enforced)
