"""Both kinds of edit together, as admission uses them."""

from dataclasses import dataclass, field, replace

from checkrein.core.conversation import Prompt
from checkrein.core.events import EventType
from checkrein.gateway.context import RequestContext
from checkrein.gateway.typed.history import Replacement, user_texts
from checkrein.gateway.typed.masks import plan_masks
from checkrein.gateway.typed.refusals import RefusalEdits, forget_what_passed, keep_out_if_a_rule_denies, plan_notes
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import Policy
from checkrein.runs.edits import TYPED_KEY, Edit
from checkrein.runs.joining import Parent
from checkrein.runs.model import Run
from checkrein.runs.refused_messages import REFUSED_KEY, Refusals
from checkrein.wire.request import Request


@dataclass
class TypedEdits:
    replacements: list[Replacement] = field(default_factory=list)
    refusals: RefusalEdits = field(default_factory=RefusalEdits)

    def write(self, request: Request, after_results: bool) -> None:
        """A text agent's results share strings with its user's words, and a string is edited from start to end."""
        for each in sorted(self.replacements, key=lambda each: each.span):
            if each.typed.follows_a_result == after_results:
                request.replace_typed(each.typed, each.span, each.new)

    def to_judge(self, prompt: Prompt) -> Prompt:
        """The prompt for request rules, which see no masks, and no refused message that a note stands in for."""
        if not self.refusals.left_out:
            return prompt
        return replace(prompt, newest_message=Refusals(self.refusals.left_out).words_to_judge(prompt.newest_message))

    def note_outcome(self, tx: Transaction, run: Run, context: RequestContext, has_started: bool) -> None:
        if has_started:
            forget_what_passed(tx, run, context.caller, self.refusals)
        else:
            keep_out_if_a_rule_denies(tx, run, context, self.to_judge(context.request.prompt))


def edits_messages(policy: Policy) -> bool:
    return policy.in_force.outputs.redact.messages or policy.refuses_messages


def plan_typed_edits(
    tx: Transaction, run: Run, parent: Parent | None, context: RequestContext, recorded: dict[str, Edit]
) -> TypedEdits:
    if not (edits_messages(tx.policy) or any(key.startswith((TYPED_KEY, REFUSED_KEY)) for key in recorded)):
        return TypedEdits()
    texts = user_texts(context.request, parent)
    refusals = plan_notes(tx, run, context.caller, texts, recorded)
    masks, masked = plan_masks(tx, run, parent, texts, recorded, context.request.prompt.continues)
    counts = {"secrets_masked": masked, "messages_left_out": refusals.new}
    if changes := {name: count for name, count in counts.items() if count}:
        run.record(EventType.REQUEST_EDITED, tx.now, None, turn=run.turns + 1, **changes)
    outside = [mask for mask in masks if not any(note.covers(mask) for note in refusals.notes)]
    return TypedEdits(refusals.notes + outside, refusals)
