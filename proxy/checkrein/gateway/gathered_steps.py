"""Caps and masks where a text agent keeps several steps in one message.

Nothing there says for sure where a result ends. One may imitate a step, or run on into the next reply, and is then no
longer the text whose edit was recorded. So these edits are worked out again on each request, and come out the same.
Only when a result is new do we know that the steps in it are not the model's, so its real length is recorded then.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from checkrein.core.conversation import Prompt, Result
from checkrein.core.masking import Masker
from checkrein.core.policy_keys import Outputs
from checkrein.runs.edits import Edit, LocatedResult
from checkrein.runs.joining import Parent
from checkrein.wire.text_agents.messages import Stretch
from checkrein.wire.text_calls import Span


def edit_of_imitation(
    prompt: Prompt, parent: Parent, located: Sequence[LocatedResult], recorded: Mapping[str, Edit]
) -> tuple[LocatedResult, Edit] | None:
    """Steps that follow the model's last reply are a part of its result. The edit goes to the first piece of that."""
    if not parent.replies_since or parent.turn.number != parent.run.turns:
        return None
    pieces = located[sum(len(each.results) for each in prompt.rounds[: -1 - parent.replies_since]) :]
    stretches = [stretch for each in pieces for stretch in each.result.stretches]
    if not 1 < len(pieces) == len(stretches) or any(each.written is not stretches[0].written for each in stretches):
        return None
    last = recorded.get(pieces[-1].key) or Edit()
    whole_chars = stretches[-1].span.end - stretches[0].span.start
    return pieces[0], Edit(note=last.note, fence=last.fence, whole_chars=whole_chars)


def edits_of_text_results(
    located: Sequence[LocatedResult], recorded: Mapping[str, Edit], settings: Outputs, masker: Masker
) -> Iterator[tuple[Result, Edit]]:
    """In the order of the text, as they have to be applied."""
    results_in = Counter(each.result.stretches[0].written for each in located if each.result.stretches)
    before: Stretch | None = None
    for place in located:
        result, edit = place.result, recorded.get(place.key)
        if result.stretches and results_in[(first := result.stretches[0]).written] > 1:
            if before and before.written is first.written and first.span.start < before.span.end:
                continue
            if edit and edit.whole_chars:
                result = _with_length(result, edit.whole_chars)
                masks = Edit.masking(result, masker).masks if settings.redact.results else ()
                edit = replace(edit, masks=masks, chars=result.chars)
            if settings.redact.results and before and before.written is first.written:
                reply = Stretch(first.written, Span(before.span.end, first.span.start))
                between = structs.replace(result, texts=[reply.text], stretches=[reply])
                if (masking := Edit.masking(between, masker)).masks:
                    yield between, masking
            edit = edit or (Edit.masking(result, masker) if settings.redact.results else Edit())
            cap = settings.cap_for(*result.tool_name)
            if edit.max_chars is None and cap is not None and result.chars > cap:
                edit = replace(edit, max_chars=cap)
            before = result.stretches[-1]
        if edit and edit != Edit():
            yield result, edit


def _with_length(result: Result, chars: int) -> Result:
    written, span = result.stretches[0]
    whole = Stretch(written, Span(span.start, min(span.start + chars, len(written.text))))
    return structs.replace(result, texts=[whole.text], stretches=[whole])
