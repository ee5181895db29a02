"""The messages and results of a request that the policy's `checks` have yet to see, with the questions about each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt
from checkrein.gateway.context import RequestContext
from checkrein.gateway.typed.refusals import refusals_for
from checkrein.guard.checks.judges import CheckedText, CheckQuestion
from checkrein.guard.transactions import Transaction
from checkrein.policy.check_schema import Of
from checkrein.runs.edits import LocatedResult, locate_results
from checkrein.runs.joining import Parent
from checkrein.runs.refused_messages import Refusal, Refusals
from checkrein.runs.turns import ReleasedCall


class NewText(NamedTuple):
    text: CheckedText
    questions: list[CheckQuestion]
    is_signed: bool  # Signed thinking came after it, which the provider would refuse after any other words.
    place: LocatedResult | None = None  # For a result.
    parts: Sequence[str] = ()  # For a message.
    is_newest_message: bool = False


def new_texts(
    tx: Transaction, context: RequestContext, parent: Parent | None, calls: Sequence[ReleasedCall | None]
) -> list[NewText]:
    """`calls` has the call that each new result answers. What came before the last reply that we know is not new."""
    prompt = context.request.prompt
    first_round = max(0, len(prompt.rounds) - 1 - parent.replies_since) if parent else 0
    found: list[NewText] = []
    if tx.policy.checks_of(Of.MESSAGE):
        found += _messages(tx, context, first_round)
    if tx.policy.checks_of(Of.RESULT):
        found += _results(tx, prompt, parent, calls, first_round)
    return [each for each in found if each.questions and each.text.content.strip()]


def _messages(tx: Transaction, context: RequestContext, first_round: int) -> Iterator[NewText]:
    """The newest message whole, and then each earlier text alone, since a round does not say where its messages end."""
    prompt, checks = context.request.prompt, tx.policy.checks_of(Of.MESSAGE)
    texts = [(at, text) for at, each in enumerate(prompt.rounds) if at >= first_round for text in each.user_text]
    refusals = refusals_for(tx.repo, context.caller) if texts and tx.policy.refuses_messages else Refusals({})
    signed_rounds, newest = _signed_rounds(prompt), _newest_message(prompt)

    def message(parts: list[str], is_signed: bool = False, is_newest: bool = False) -> NewText:
        text = CheckedText(Of.MESSAGE, "\n".join(parts))
        return NewText(text, [CheckQuestion(each, text) for each in checks], is_signed, None, parts, is_newest)

    yield message(refusals.words_to_judge(newest), is_newest=True)
    for at, text in texts[: len(texts) - len(newest)]:
        is_left_out = [each.refusal for each in refusals.find(text)] == [Refusal.of(text)]
        if at < signed_rounds or not is_left_out:
            yield message([text], is_signed=at < signed_rounds)


def _newest_message(prompt: Prompt) -> list[str]:
    """Empty if the user has said nothing since the last reply."""
    said, last = prompt.newest.user_text, prompt.newest_message
    return last if last and said[-len(last) :] == last else said


def _results(
    tx: Transaction, prompt: Prompt, parent: Parent | None, calls: Sequence[ReleasedCall | None], first_round: int
) -> Iterator[NewText]:
    located, checks = locate_results(prompt), tx.policy.checks_of(Of.RESULT)
    first_fresh = len(located) - len(calls)
    first_new, first_unsigned = (
        min(first_fresh, sum(len(each.results) for each in prompt.rounds[:count]))
        for count in (first_round, _signed_rounds(prompt))
    )
    # One result of a text agent answers all the calls in a piece of code.
    sharing = [each.tool_name for each in parent.calls] if parent and prompt.is_text_agent else []
    for at, place in enumerate(located[first_new:], start=first_new):
        call, result = calls[at - first_fresh] if at >= first_fresh else None, place.result
        tool = call.tool_name if call else result.tool_name
        documents = [jsontext.dumps(each).decode() for each in result.documents]
        text = CheckedText(Of.RESULT, "\n".join([*result.texts, *documents]), str(tool))
        questions = [CheckQuestion(each, text) for each in checks if each.covers([tool, *sharing])]
        yield NewText(text, questions, at < first_unsigned, place)


def _signed_rounds(prompt: Prompt) -> int:
    """How many rounds, from the first, can no longer be edited."""
    signed = (at + 1 for at, each in enumerate(prompt.rounds) if each.signatures)
    return max(signed, default=0) if prompt.binds_thinking else 0
