"""The policy in force, and what it says of a call, a request and an answer."""

import fnmatch
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

from checkrein.core.calls import Call, Effect, Source, ToolName, Verdict
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.core.policy_keys import Outputs
from checkrein.core.tool_patterns import MCP, server_and_tool
from checkrein.policy.actions.model import Kind
from checkrein.policy.answers import answer_variables
from checkrein.policy.check_schema import Of
from checkrein.policy.checks import ActiveCheck
from checkrein.policy.conditions import FactLookup, RunFacts, Scope
from checkrein.policy.connections import read_connection
from checkrein.policy.inference import ANY_SHAPE
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.labels import has_its_label
from checkrein.policy.memory.facts import FactEntry, KeptFacts, UncountableError, additions_of, look_up, with_additions
from checkrein.policy.memory.schema import Grounded
from checkrein.policy.own_text.calls import writes_marker
from checkrein.policy.patterns.paths import Site
from checkrein.policy.patterns.selection import Selection
from checkrein.policy.rules import ActiveRequestRule, ActiveRule, Finding, RuleIndex, Subject
from checkrein.policy.schema import PolicyFile
from checkrein.policy.shapes import ToolShape
from checkrein.policy.tools import Part, ToolReader
from checkrein.policy.voting import count_votes
from checkrein.policy.waivers import first_block, without_waived

UNREADABLE_RULE = "unreadable-call"
OWN_TEXT_RULE = "checkrein-text"
SANDBOX_RULE = "sandbox"
FACTS_RULE = "facts"

_OWN_TEXT_REASON = (
    "This would write a checkrein marker into a file, in place of text that was cut, masked or cleared from a result "
    "or a message and that the file still needs. Read the file again in smaller parts, edit around a masked secret, "
    "or ask the user to put it in."
)

_LOOKING = (Kind.READ, Kind.FETCH)


class Explanation(NamedTuple):
    verdict: Verdict
    parts: list[Part]
    findings: list[Finding]


@dataclass(frozen=True)
class Policy:
    revision: str
    default: Effect
    enforced: bool  # For the default, unreadable calls, limits and caps. Each rule has its own.
    rules: tuple[ActiveRule, ...]
    request_rules: tuple[ActiveRequestRule, ...]
    settings: PolicyFile  # Merged from every file. Its rules, default and mode are superseded by the above.
    site: Site
    included_tools: tuple[tuple[str, list[ToolShape]], ...] = ()
    checks: tuple[ActiveCheck, ...] = ()
    warnings: tuple[str, ...] = ()  # `file:line: cause` for each pattern that can match nothing.
    source: str = ""  # Its top file, or pack:NAME.
    is_one_of_two: bool = False  # It is a baseline, or holds beside one.
    is_baseline: ClassVar[bool] = False

    @property
    def members(self) -> "tuple[Policy, ...]":
        """The policies that are each judged alone: a baseline, if there is one, and then the key's own."""
        return (self,)

    def kept_as(self, name: str) -> str:
        """The name under which a session keeps one of this policy's labels or facts."""
        return name

    def behind(self, verdict: Verdict) -> "Policy":
        return self.members[0 if verdict.baseline_rules else -1]

    @cached_property
    def origin(self) -> Json:
        """The fields by which an event says which of two policies decided."""
        origin = {"policy": self.source, "revision": self.revision, "baseline": self.is_baseline}
        return origin if self.is_one_of_two else {}

    def origin_of(self, verdict: Verdict) -> Json:
        return self.behind(verdict).origin | {"policy": verdict.policy or self.source, "revision": verdict.revision}

    def decide(self, policy_input: PolicyInput) -> Verdict:
        return self.explain(policy_input).verdict

    # The order: a call that cannot be read, or that writes our own marker into a file, is denied. Otherwise each
    # matching rule votes, as does `on_doubt` for a rule that might match, and the default for whatever no rule
    # covers. The strictest of them wins.
    # A call that would be asked about is denied if its sandbox would block it anyway.
    # Enforced rules decide first. If they allow the call, it is judged again with the rules in report mode as well.
    def explain(self, policy_input: PolicyInput) -> Explanation:
        call = policy_input.call
        built_in = self._denial(UNREADABLE_RULE, call.fault) if call.fault else self.built_in_denial(policy_input)
        if built_in and self.enforced:
            return Explanation(built_in, [], [])
        site = self.site_for(policy_input)
        parts = _read(self._full_reader if policy_input.confinement else self._reader, call, site)
        findings = self._findings(policy_input, parts, site)
        if policy_input.confinement or policy_input.is_saved:
            findings = without_waived(findings, parts, policy_input)
        labels = tuple(dict.fromkeys(label for each in findings for label in self._labels_of(each)))
        binding = [each for each in findings if each.rule.enforced]
        verdict = self._verdict(binding, parts if self.enforced else [], labels, enforced=True)
        if verdict.effect is Effect.ALLOW and not (self.enforced and len(binding) == len(findings)):
            reported = built_in or self._verdict(findings, parts, labels, enforced=False)
            verdict = verdict if self.enforced and reported.effect is Effect.ALLOW else reported
        if verdict.asks and (block := first_block(parts, policy_input)):
            verdict = Verdict(Effect.DENY, (SANDBOX_RULE,), block, self.revision)
        return Explanation(verdict, parts, findings)

    def built_in_denial(self, policy_input: PolicyInput) -> Verdict | None:
        """The verdict, whatever the rules say, on a call that writes our marker or that a sum cannot count."""
        if writes_marker(policy_input.call, self._full_reader):
            return self._denial(OWN_TEXT_RULE, _OWN_TEXT_REASON)
        try:
            self._additions(policy_input)
        except UncountableError as error:
            return self._denial(FACTS_RULE, str(error))
        return None

    def additions(self, policy_input: PolicyInput) -> list[FactEntry]:
        """What the call adds to the session's sums if it is released, with the calls in its script."""
        try:
            return self._additions(policy_input)
        except UncountableError:  # It is denied, unless in report mode.
            return []

    def site_for(self, policy_input: PolicyInput) -> Site:
        workspace = self.settings.workspace or policy_input.session.workspace
        return self.site._replace(workspace=workspace) if workspace else self.site

    def read(self, policy_input: PolicyInput) -> list[Part]:
        """With actions, whether or not a rule asks about any."""
        return _read(self._full_reader, policy_input.call, self.site_for(policy_input))

    def tools_in(self, policy_input: PolicyInput) -> list[ToolName]:
        """The call's own tool, and those that its script calls."""
        return [policy_input.call.tool, *(part.call.tool for part in self.read(policy_input))]

    def checks_of(self, of: Of) -> list[ActiveCheck]:
        return [each for each in self.checks if each.written.of is of]

    def may_write(self, policy_input: PolicyInput) -> bool:
        """False only for a call that is known just to read files or to fetch."""
        parts = self.read(policy_input)
        return not all(
            part.actions and not part.inferred and all(each.kind in _LOOKING for each in part.actions) for part in parts
        )

    def knows(self, call: Call) -> bool:
        """Whether the tool is one whose calls are read into actions."""
        return bool(self._full_reader.shapes(call))

    def shapes_of(self, name: str) -> list[ToolShape]:
        """Of a tool as a rule names it, which may be with its namespace."""
        namespace, _, bare = name.rpartition(".")
        calls = [Call("", name, {}), Call("", bare, {}, namespace)]
        if name.startswith(MCP):
            server, tool = server_and_tool(name)
            if tool == "*":
                return [ANY_SHAPE]
            calls = [Call("", name, {}), Call("", f"mcp__{server}__{tool}", {})]
        shapes = [shape for call in calls for shape in self._full_reader.all_shapes(call)]
        return shapes or ([ANY_SHAPE] if self.settings.infer_arguments else [])

    def always_denies(self, tool: Call) -> bool:
        named = [each for each in self.rules if each.enforced and each.effect and each.names(tool)]
        if any(each.effect is Effect.DENY and each.is_unconditional for each in named):
            return True
        # Rules on actions can allow a known tool, and rules on any name the calls in a script.
        shapes = self._full_reader.all_shapes(tool)
        candidates = self.rules if any(shape.javascript for shape in shapes) else named
        is_lifted = any(each.effect not in (None, Effect.DENY) and (shapes or not each.patterns) for each in candidates)
        return self.enforced and self.default is Effect.DENY and not is_lifted

    def lets_repeat(self, policy_input: PolicyInput) -> bool:
        """Whether the call runs a command that may poll."""
        return any(self._polling.matches(action) for part in self.read(policy_input) for action in part.actions)

    @cached_property
    def watches_for_loops(self) -> bool:
        repeats = self.settings.repeats
        return any((repeats.warn, repeats.stop, repeats.failures, repeats.calls))

    @cached_property
    def in_force(self) -> PolicyFile:
        """The settings that edit traffic without recording what they would have done. Report mode turns them off."""
        if self.enforced:
            return self.settings
        return PolicyFile(outputs=Outputs(max_chars=None))

    @cached_property
    def masker(self) -> Masker:
        outputs = self.settings.outputs
        return Masker(outputs.secrets, self.site.secrets, outputs.redact.kinds)

    def masker_for_approvers(self, verdict: Verdict) -> Masker:
        """A key's patterns for secrets could hide from a person the very thing that the baseline asks about."""
        return self.behind(verdict).masker if verdict.baseline_rules else self.masker

    @cached_property
    def reads_actions(self) -> bool:
        return any(active.patterns for active in self.rules)

    @cached_property
    def remembers(self) -> bool:
        """Whether a verdict can depend on what the session did before."""
        return any(active.rule.requires or active.rule.once for active in self.rules)

    @cached_property
    def grounding(self) -> list[Grounded]:
        return [active.rule.grounded for active in self.rules if active.rule.grounded]

    @cached_property
    def reads_counters(self) -> bool:
        """Whether a verdict can depend on how much the run has used."""
        return any(
            each and each.reads_counters for active in self.rules for each in (active.rule.when, active.rule.unless)
        )

    @cached_property
    def has_labels(self) -> bool:
        return any(active.rule.labelled for active in self.rules)

    @cached_property
    def validates_arguments(self) -> bool:
        return any(active.rule.valid_args for active in self.rules)

    def rules_for_request(
        self, model: str, message: list[str] | None, hosted_tools: Callable[[], list[str]], run: RunFacts
    ) -> list[tuple[ActiveRequestRule, str]]:
        """Each matching rule, with its reason. `message` is None if it came, and was tested, in an earlier request."""
        scope = Scope(run, lambda: {"model": model, "message": "\n".join(message or [])})
        # Gateways put the provider in front, as in openai/gpt-4o.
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
        return self.settings.answer.is_checked

    @cached_property
    def holds_answers(self) -> bool:
        """Whether a final answer's text has to wait, since it may be rejected."""
        return self.in_force.answer.is_checked or any(
            each.effect and each.enforced for each in self.checks_of(Of.ANSWER)
        )

    @cached_property
    def refuses_messages(self) -> bool:
        """Whether a request can be refused for what its user wrote."""
        by_a_rule = any(each.enforced and each.rule.effect and each.rule.reads_message for each in self.request_rules)
        return by_a_rule or any(each.effect and each.enforced for each in self.checks_of(Of.MESSAGE))

    def answer_demand(self, key: str) -> str:
        return self.settings.answer.demand(key)

    def answer_fault(
        self, text: str, run: RunFacts, called: list[str], succeeded: list[str], kept: KeptFacts
    ) -> tuple[str, str] | None:
        return self.settings.answer.fault_in(text, lambda known: self.answer_scope(known, run, called, succeeded, kept))

    def answer_scope(
        self, text: str | None, run: RunFacts, called: list[str], succeeded: list[str], kept: KeptFacts
    ) -> Scope:
        return Scope(run, partial(answer_variables, text, called, succeeded), self.lookup_for_answers(kept))

    def lookup_for_answers(self, kept: KeptFacts) -> FactLookup | None:
        return self._fact_lookup(kept)

    @cached_property
    def _reader(self) -> ToolReader:
        return self._full_reader if self.reads_actions else ToolReader(self.settings.tools, self.included_tools, False)

    @cached_property
    def _full_reader(self) -> ToolReader:
        return ToolReader(
            self.settings.tools, self.included_tools, with_actions=True, infers=self.settings.infer_arguments
        )

    @cached_property
    def _polling(self) -> Selection:
        return Selection({"commands": self.settings.repeats.ignore_commands}, self.site, permits=False)

    @cached_property
    def _sql_allows(self) -> list[ActiveRule]:
        return [each for each in self.rules if each.effect is Effect.ALLOW and "sql" in each.patterns]

    @cached_property
    def _index(self) -> RuleIndex:
        return RuleIndex(self.rules)

    def _additions(self, policy_input: PolicyInput) -> list[FactEntry]:
        if not any(fact.add for fact in self.settings.facts.values()):
            return []
        parts = _read(self._reader, policy_input.call, self.site_for(policy_input))
        return [each for part in parts for each in additions_of(self.settings.facts, part.call)]

    def _denial(self, rule: str, reason: str) -> Verdict:
        return Verdict(Effect.DENY, (rule,), reason, self.revision, self.enforced)

    def _findings(self, policy_input: PolicyInput, parts: list[Part], site: Site) -> list[Finding]:
        findings: list[Finding] = []
        kept = policy_input.facts if self.settings.facts else None
        for number, part in enumerate(parts):
            scope = _scope(part, policy_input.run, self._fact_lookup(kept))
            subject = Subject(number, part, policy_input.call.names, scope, policy_input, site)
            for active in self._index.rules_on(part, site):
                findings += active.find(subject)
            if kept is not None:  # A script's later calls are judged as if this one had been made.
                with suppress(UncountableError):
                    kept = with_additions(kept, additions_of(self.settings.facts, part.call))
        if not self.has_labels:
            return findings
        labelling = [each for each in findings if self._labels_of(each) and not each.rule.rule.labelled]
        return [each for each in findings if has_its_label(each, labelling, policy_input.session.labels, parts)]

    def _fact_lookup(self, kept: KeptFacts | None) -> FactLookup | None:
        return None if kept is None else partial(look_up, self.settings.facts, kept)

    def _labels_of(self, finding: Finding) -> list[str]:
        active = finding.rule
        return active.rule.label if active.effect is None and (active.enforced or not self.enforced) else []

    def _verdict(self, findings: list[Finding], parts: list[Part], labels: tuple[str, ...], enforced: bool) -> Verdict:
        effect, rules, reason, result = count_votes(findings, parts, self.default, self._sql_allows)
        return Verdict(effect, rules, reason, self.revision, enforced, labels, result)


def _read(reader: ToolReader, call: Call, site: Site) -> list[Part]:
    return [read_connection(call)] if call.source is Source.SANDBOX else reader.read(call, site.workspace)


def _scope(part: Part, run: RunFacts, fact: FactLookup | None) -> Scope:
    return Scope(run, lambda: {"tool": part.call.name} | ({} if part.is_partial else {"args": part.call.args}), fact)
