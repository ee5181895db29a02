"""The policy in force, and its verdict on a call."""

import fnmatch
import re
from dataclasses import dataclass

from checkrein.core.bounds import Limits, Outputs, Repeats
from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.events import Record
from checkrein.policy.conditions import RunFacts, Scope
from checkrein.policy.schema import OnDeny, Rule

DEFAULT_RULE = "default"
UNREADABLE_RULE = "unreadable-call"
_STRICTEST_FIRST = (Effect.DENY, Effect.ALLOW)


class ActiveRule:
    def __init__(self, rule: Rule, id: str, enforced: bool) -> None:
        self.id = id
        self.effect = rule.effect
        self.enforced = enforced
        self._rule = rule
        self._tools = re.compile("|".join(map(fnmatch.translate, rule.tools)))

    def reason_for(self, scope: Scope) -> str | None:
        """The rule's reason, which may be empty, if it matches the call."""
        call, rule = scope.call, self._rule
        if not (
            self._tools.match(call.name) or (call.namespace and self._tools.match(f"{call.namespace}.{call.name}"))
        ):
            return None
        required = rule.when.evaluate(scope) if rule.when else True
        if required is False:
            return None
        excepted = rule.unless.evaluate(scope) if rule.unless else False
        if excepted is True:
            return None
        if required is not None and excepted is not None:
            return rule.reason or ""
        if self.effect is Effect.ALLOW:
            return None
        return f"{rule.reason or ''} The rule's condition could not be evaluated for this call.".lstrip()


@dataclass(frozen=True)
class Policy:
    revision: str
    default: Effect
    enforced: bool  # For the default, unreadable calls, limits and caps. Each rule has its own.
    rules: tuple[ActiveRule, ...]
    on_deny: OnDeny
    record: Record
    limits: Limits
    repeats: Repeats
    outputs: Outputs

    # The order: a call that cannot be read is denied; else the strictest matching rule wins; else the default.
    # That is asked of what is enforced. Only if the call passes is it asked again with what is merely reported.
    def decide(self, call: Call, run: RunFacts) -> Verdict:
        if call.fault and self.enforced:
            return Verdict(Effect.DENY, (UNREADABLE_RULE,), call.fault, self.revision)
        scope = Scope(call, run)
        matches = [(rule, reason) for rule in self.rules if (reason := rule.reason_for(scope)) is not None]
        binding = [(rule, reason) for rule, reason in matches if rule.enforced]
        actual = self._strictest(binding, enforced=bool(binding) or self.enforced)
        if actual.withholds:
            return actual
        if call.fault:
            return Verdict(Effect.DENY, (UNREADABLE_RULE,), call.fault, self.revision, enforced=False)
        reported = self._strictest(matches, enforced=False)
        return actual if self.enforced and reported.effect is Effect.ALLOW else reported

    def _strictest(self, matches: list[tuple[ActiveRule, str]], enforced: bool) -> Verdict:
        for effect in _STRICTEST_FIRST:
            if winners := [(rule.id, reason) for rule, reason in matches if rule.effect is effect]:
                reasons = " ".join(dict.fromkeys(reason for _, reason in winners if reason))
                return Verdict(effect, tuple(id for id, _ in winners), reasons, self.revision, enforced)
        reason = "No rule allows this call." if self.default is Effect.DENY else ""
        return Verdict(self.default, (DEFAULT_RULE,), reason, self.revision, enforced)
