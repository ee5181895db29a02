"""A session's memory with no store behind it, for a policy's tests and for a replay."""

from collections.abc import Iterable

from checkrein.core.calls import Call
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.memory.facts import setting_facts, values_of, with_additions
from checkrein.policy.memory.grounding import SeenText, SeenTexts, Speaker
from checkrein.policy.memory.words import words_in_arguments, words_in_source


class ImaginedMemory:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._facts: dict[tuple[str, str], str] = {}
        self._texts: list[SeenText] = []
        self._unknown_facts: set[str] = set()
        self._lacks_texts = False

    def given_to(self, policy_input: PolicyInput) -> PolicyInput:
        return policy_input._replace(facts=dict(self._facts), seen=SeenTexts(tuple(self._texts)))

    def can_judge(self, call: Call) -> bool:
        """False if a rule on the call asks about something that was not recorded."""
        for member in self._policy.members:
            for rule in (active.rule for active in member.rules if active.names(call)):
                names = {member.kept_as(name) for each in (rule.when, rule.unless) if each for name in each.fact_names}
                if (rule.grounded and self._lacks_texts) or names & self._unknown_facts:
                    return False
        return True

    def add_texts(self, speaker: Speaker, texts: Iterable[str] | None) -> None:
        """None stands for texts that were not recorded."""
        self._lacks_texts |= texts is None
        if texts and self._policy.grounding:
            self._texts += [SeenText(speaker, words_in_source(text)) for text in texts]

    def add(self, policy_input: PolicyInput, take_back: bool = False) -> None:
        if additions := self._policy.additions(policy_input):
            self._facts = dict(with_additions(self._facts, additions, take_back))

    def succeed(self, call: Call, result: str | None) -> None:
        facts = self._policy.settings.facts
        if result is None:
            self._unknown_facts.update(setting_facts(facts, call.tool))
            return
        for entry in values_of(facts, call.tool, call.args, [result]):
            self.set(*entry)
        if self._policy.grounding and (echoed := words_in_arguments(call.args)) is not None:
            self._texts.append(SeenText(Speaker.TOOL, words_in_source(result), call.tool, echoed))

    def recall(self, name: str, key: str, value: str) -> None:
        """A value that was kept at the time, in place of the result that was not."""
        if name in self._unknown_facts:
            self._unknown_facts.remove(name)
            self.set(name, key, value)

    def set(self, name: str, key: str, value: str) -> None:
        self._facts.pop((name, key), None)
        if value:
            self._facts[name, key] = value
