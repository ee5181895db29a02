"""Deciding a request's new edits, and gathering the recorded ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import ToolName
from checkrein.core.conversation import CHARS_PER_TOKEN, Prompt, Result, Round
from checkrein.core.events import EventType
from checkrein.core.masking import Masker
from checkrein.core.text import printable
from checkrein.gateway.context import RequestContext
from checkrein.gateway.gathered_steps import edit_of_imitation, edits_of_text_results
from checkrein.gateway.tool_edits import plan_tool_edits
from checkrein.gateway.typed.edits import TypedEdits, edits_messages, plan_typed_edits
from checkrein.guard.launches.blocks import ResultBlocks
from checkrein.guard.limits import loops
from checkrein.guard.limits.budgets import accounts_of
from checkrein.guard.memory.shown import facts_to_show
from checkrein.guard.transactions import Transaction
from checkrein.runs.clearing import results_to_clear
from checkrein.runs.edits import Edit, LocatedResult, ToolEdits, decide_edit, locate_results
from checkrein.runs.hidden_turns import HiddenTurns, place_hidden_turns, text_length
from checkrein.runs.joining import Parent
from checkrein.runs.model import Run
from checkrein.runs.summaries import Summary, summaries_of
from checkrein.runs.turns import ReleasedCall
from checkrein.wire.dialect import Dialect
from checkrein.wire.request import Request
from checkrein.wire.result_status import classify

_WARNING = "limits.warn_at"


@dataclass
class Edits:
    """For the whole history, old and new."""

    masker: Masker
    results: list[tuple[Result, Edit]] = field(default_factory=list)
    hidden_turns: list[tuple[Round, HiddenTurns]] = field(default_factory=list)
    continues: str = ""  # The provider's id for the reply that the request continues, if it is not the agent's.
    tools: ToolEdits = field(default_factory=ToolEdits)
    typed: TypedEdits = field(default_factory=TypedEdits)
    note: str = ""  # Why nothing came of the call that a stored reply ends in, if that was written as text.
    summaries: Sequence[Summary] = ()  # The oldest first. `gateway/summaries` applies them, after every other edit.

    @property
    def summary(self) -> Summary | None:
        """The latest that has been written, which includes those before it."""
        written = [each for each in self.summaries if not each.claimed_until]
        return written[-1] if written else None

    @property
    def tokens_added(self) -> int:
        hidden = sum(len(jsontext.dumps(turns.hidden)) for _, turns in self.hidden_turns)
        summarised = summary.saved_chars if (summary := self.summary) else 0
        return (hidden - summarised - sum(edit.saves(result) for result, edit in self.results)) // CHARS_PER_TOKEN

    def apply_to(self, request: Request, dialect: Dialect) -> None:
        self.typed.write(request, after_results=False)
        for result, edit in self.results:
            if edit.withheld:
                request.withhold(result, edit.withheld)
                continue
            for document in result.documents if edit.masks_documents else ():
                document |= self.masker.mask(document)
            request.rewrite(result, edit.texts(result, self.masker), "" if edit.cleared else edit.note)
        self.typed.write(request, after_results=True)
        swaps = []
        for quoted, turns in self.hidden_turns:
            # What a client has added to the reply must not be lost, though the thinking no longer fits it.
            has_grown = text_length(quoted) > turns.shown_chars
            has_grown |= request.prompt.is_text_agent and not quoted.signatures
            entries = turns.hidden + (
                quoted.entries if has_grown else dialect.steering.as_resent(turns.final, quoted.entries)
            )
            # A client drops thinking that the provider would refuse, as after a change of model.
            is_stripped = has_grown or (turns.is_signed and not quoted.signatures)
            swaps.append((quoted.entries, dialect.steering.without_thinking(entries) if is_stripped else entries))
        request.swap_entries(swaps)
        if self.continues:
            request.continue_from(self.continues)
        request.edit_tools(self.tools.hidden, self.tools.notes)
        if self.note:
            request.add_note(self.note)


def plan_edits(
    tx: Transaction,
    run: Run,
    parent: Parent | None,
    context: RequestContext,
    calls: list[ReleasedCall | None],
    in_loop: loops.LoopState,
) -> Edits:
    """`calls` has the call that each new result answers."""
    prompt = context.request.prompt
    # Only results that the model has not yet replied to are decided on. Older ones that we never saw stay as they are.
    newest = locate_results(prompt, last=len(calls)) if calls else []
    released = parent.calls if parent and prompt.is_text_agent else []
    sharing = [each.tool_name for each in released] if len(calls) < len(released) else []
    # A baseline edits results even beside a policy in report mode, whose own edits are reported if it makes none.
    first = tx.policy.members[0]
    binding = tx._replace(policy=first) if first.enforced and not tx.policy.enforced else None
    for place, call in zip(newest, calls, strict=True):
        new = _NewResult(place, call, prompt, place is newest[-1], sharing)
        if not (binding and _decide(binding, run, new, in_loop.baseline_warning_count, only_an_edit=True)):
            _decide(tx, run, new, in_loop.warning_count)
    if tx.settings.outputs.redact.results and (parent or not prompt.binds_thinking):
        # Results since the last reply that we know have not reached the provider through us, so they are masked too.
        known = _count_results(prompt.rounds[: -1 - parent.replies_since]) if parent else 0
        masks = binding if binding and binding.settings.outputs.redact.results else tx
        unseen = max(0, _count_results(prompt.rounds) - known)
        for place in locate_results(prompt, last=unseen)[: -len(calls) or None]:
            if (masking := Edit.masking(place.result, masks.policy.masker)) != Edit():
                _record(masks, run, place, printable(place.result.tool), masking)

    edits = Edits(tx.policy.masker, tools=plan_tool_edits(tx, run, parent, context))
    if parent and prompt.continues and not parent.calls:
        edits.note = next((each.explanation for each in parent.turn.withheld if each.was_text), "")
    recorded: dict[str, Edit] = {}
    if prompt.rounds[0].replied or prompt.rounds[0].results or edits_messages(tx.policy) or prompt.continues:
        recorded, hidden_turns, summaries = tx.repo.recorded_edits(run.session)
        edits.summaries = summaries_of(prompt, context.head.dialect.name, summaries)
        may_edit_old_results = recorded or prompt.is_text_agent or tx.policy.in_force.context.clear_above is not None
        located = locate_results(prompt) if may_edit_old_results else []
        if parent and prompt.is_text_agent and (binding or tx.policy.enforced):
            _record_imitation(binding or tx, run, edit_of_imitation(prompt, parent, located, recorded), recorded)
        _clear(tx, run, prompt, located, recorded, edits.summary)
        edits.results = [(each.result, edit) for each in located if recorded and (edit := recorded.get(each.key))]
        if prompt.is_text_agent:
            edits.results = list(edits_of_text_results(located, recorded, tx.policy.in_force.outputs, edits.masker))
        if hidden_turns := [each for each in hidden_turns if each.dialect == context.head.dialect.name]:
            edits.hidden_turns = place_hidden_turns(prompt, hidden_turns)
            edits.continues = next(
                (each.last_id for each in hidden_turns if each.shown_id == prompt.continues != ""), ""
            )
    edits.typed = plan_typed_edits(tx, run, parent, context, recorded)
    return edits


def _count_results(rounds: list[Round]) -> int:
    return sum(len(each.results) for each in rounds)


class _NewResult(NamedTuple):
    place: LocatedResult
    call: ReleasedCall | None
    prompt: Prompt
    is_last: bool  # The last result carries any warning.
    sharing: list[ToolName]  # The tools whose calls one result answers together.


def _decide(tx: Transaction, run: Run, new: _NewResult, repeats: int, only_an_edit: bool = False) -> bool:
    """False if nothing was decided. With `repeats` above 0, the model is warned of a loop."""
    place, call, prompt, is_last, sharing = new
    tool = call.tool_name if call else place.result.tool_name
    repeats, budget = (repeats, _nearly_spent(tx, run)) if is_last else (0, None)
    blocks = ResultBlocks(tx, run, place.result, is_last) if run.sandboxed else None
    note = (blocks.note if blocks else "") + (loops.warning(repeats) if repeats else "") + (budget[1] if budget else "")
    status = (call and call.status) or classify(place.result, bool(prompt.newest.attachments))
    edit = decide_edit(place.result, tool, status, tx.settings.outputs, tx.policy.masker, note, sharing)
    if only_an_edit and not edit:
        return False
    if about := _record(tx, run, place, tool.name, edit):
        if blocks:
            blocks.record()
        if repeats:
            run.record(EventType.REPEAT_WARNED, tx.now, None, **about, count=repeats)
        if budget and run.is_first_mention(_WARNING):
            run.record(EventType.BUDGET_WARNED, tx.now, None, **about, limit=budget[0])
    return True


def _record(tx: Transaction, run: Run, place: LocatedResult, tool: str, edit: Edit | None) -> dict[str, object]:
    """The fields for events about a new edit. None if there is none, or if an earlier decision stands."""
    enforced = tx.policy.enforced
    if not (tx.repo.decide_edit(run.session, place.key, place.fingerprint, edit if enforced else None) and edit):
        return {}
    about: dict[str, object] = {"tool": tool, "call_id": printable(place.result.call_id), "enforced": enforced}
    if edit.masks or edit.masks_documents:
        run.record(EventType.OUTPUT_REDACTED, tx.now, None, **about, secrets=len(edit.masks) or 1)
    if edit.max_chars is not None:
        run.record(EventType.OUTPUT_CAPPED, tx.now, None, **about, chars=place.result.chars, max_chars=edit.max_chars)
    if marks := edit.marked_as:
        run.record(EventType.OUTPUT_MARKED, tx.now, None, **about, marks=marks)
    return about


def _record_imitation(
    tx: Transaction, run: Run, found: tuple[LocatedResult, Edit] | None, recorded: dict[str, Edit]
) -> None:
    if not found:
        return
    place, edit = found
    cap = tx.settings.outputs.cap_for(*place.result.tool_name)
    if cap is not None and edit.whole_chars > cap:
        edit = replace(edit, max_chars=cap)
        about = {"tool": printable(place.result.tool), "call_id": "", "enforced": True}
        run.record(EventType.OUTPUT_CAPPED, tx.now, None, **about, chars=edit.whole_chars, max_chars=cap)
    if edit.max_chars is not None or edit.fence:
        recorded[place.key] = edit
        tx.repo.save_edit(run.session, place.key, place.fingerprint, edit)


def _nearly_spent(tx: Transaction, run: Run) -> tuple[str, str] | None:
    if (share := tx.settings.limits.warn_at) is None or _WARNING in run.reported:
        return None
    return next(filter(None, (account.warning(share) for account in accounts_of(tx, run))), None)


def _clear(
    tx: Transaction,
    run: Run,
    prompt: Prompt,
    located: list[LocatedResult],
    recorded: dict[str, Edit],
    summary: Summary | None,
) -> None:
    if not (clearing := results_to_clear(prompt, located, recorded, tx.policy.in_force.context, summary)):
        return
    for place, _ in clearing:
        facts = facts_to_show(tx, run.session) if place is clearing[-1][0] else ""
        recorded[place.key] = replace(recorded.get(place.key) or Edit(), cleared=True, facts=facts)
        tx.repo.save_edit(run.session, place.key, place.fingerprint, recorded[place.key])
    run.record(EventType.CONTEXT_CLEARED, tx.now, None, results=len(clearing), chars=sum(size for _, size in clearing))
