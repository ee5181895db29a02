"""Keeping a refused message from the provider when it comes again in the history.

A refused request gets no reply that the next could quote, so a refusal is kept under the caller's key and the name of
its session, if it has one. Once a note has stood in for the message, that is a recorded edit of the session.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from checkrein.core.conversation import Caller, Prompt
from checkrein.core.text import digest
from checkrein.gateway.context import RequestContext
from checkrein.gateway.typed.history import Replacement, UserText
from checkrein.guard.checks.requests import check_request
from checkrein.guard.facts import counters_of
from checkrein.guard.transactions import Transaction
from checkrein.runs.edits import Edit
from checkrein.runs.model import Run
from checkrein.runs.refused_messages import NOTE, REFUSED_KEY, Refusal, Refusals, refusals_of
from checkrein.store.repository import Repository


@dataclass
class RefusalEdits:
    notes: list[Replacement] = field(default_factory=list)
    new: int = 0  # How many of the notes are in no earlier request.
    left_out: dict[Refusal, float] = field(default_factory=dict)
    sent_again: dict[str, Refusal] = field(default_factory=dict)  # By edit key. They go through if they now pass.


def keep_out(tx: Transaction, caller: Caller, message: Sequence[str]) -> None:
    """Replace this message with a note in every request that has something after it and no reply to it that we know."""
    tx.repo.add_refusals(_scope(caller), refusals_of(message), tx.now)


def refusals_for(repo: Repository, caller: Caller) -> Refusals:
    return Refusals(repo.refusals(_scope(caller)))


def plan_notes(
    tx: Transaction, run: Run, caller: Caller, texts: Sequence[UserText], recorded: dict[str, Edit]
) -> RefusalEdits:
    has_news = tx.policy.refuses_messages and not all(each.is_answered for each in texts)
    standing = tx.repo.refusals(_scope(caller)) if has_news else {}
    times = {Refusal.from_key(key): 0.0 for key in recorded if key.startswith(REFUSED_KEY)} | standing
    edits, refusals = RefusalEdits(), Refusals(times)
    if not refusals:
        return edits
    newest = [each.typed.text for each in texts if each.is_in_newest_message]
    sent_again = [(len(texts) - len(newest) + at, found) for at, found in refusals.sent_again(newest)]
    seen: Counter[Refusal] = Counter()
    for position, each in enumerate(texts):
        for found in refusals.find(each.typed.text):
            refusal = found.refusal
            key = f"{refusal.key}/{seen[refusal]}"
            seen[refusal] += 1
            if (position, found) in sent_again:
                edits.sent_again[key] = refusal
                continue
            if key not in recorded:
                if each.is_answered or each.is_signed or refusal not in standing:
                    continue
                tx.repo.save_edit(run.session, key, "", Edit(withheld=NOTE))
                edits.new += 1
            edits.notes.append(Replacement(each.typed, found.start, found.end, NOTE))
            edits.left_out[refusal] = times[refusal]
    return edits


def forget_what_passed(tx: Transaction, run: Run, caller: Caller, edits: RefusalEdits) -> None:
    for key, refusal in edits.sent_again.items():
        tx.repo.remove_edit(run.session, key)
        if not caller.is_side_request:  # A request for a title may quote words that the conversation may not have.
            tx.repo.remove_edit(_scope(caller), refusal.key)


def keep_out_if_a_rule_denies(tx: Transaction, run: Run, context: RequestContext, prompt: Prompt) -> None:
    """A rule about the model or the run has nothing against the words, which may go with the next request."""
    request = context.request
    if tx.policy.refuses_messages and prompt.newest.user_text:
        rules = check_request(tx.policy, prompt, request.other_models, request.hosted_tools, counters_of(run))
        if any(active.enforced and active.rule.effect and active.rule.reads_message for active, _ in rules):
            keep_out(tx, context.caller, prompt.newest_message)


def _scope(caller: Caller) -> str:
    return REFUSED_KEY + digest(caller.key, caller.session_name or caller.client_session)
