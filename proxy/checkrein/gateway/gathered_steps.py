"""Caps and masks where a text agent keeps several steps in one message.

Nothing there says for sure where a result ends. One may imitate a step, or run on into the next reply, and is then no
longer the text whose edit was recorded. So these edits are worked out again on each request, and come out the same.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from checkrein.core.conversation import Result
from checkrein.core.masking import Masker
from checkrein.core.policy_keys import Outputs
from checkrein.runs.edits import Edit, LocatedResult
from checkrein.wire.text_agents.messages import Stretch
from checkrein.wire.text_calls import Span


def edits_of_text_results(
    located: Sequence[LocatedResult], recorded: Mapping[str, Edit], settings: Outputs, masker: Masker
) -> Iterator[tuple[Result, Edit]]:
    """In the order of the text, as they have to be applied."""
    results_in = Counter(each.result.stretches[0].written for each in located if each.result.stretches)
    before: Stretch | None = None
    for place in located:
        result, edit = place.result, recorded.get(place.key)
        if result.stretches and results_in[(first := result.stretches[0]).written] > 1:
            if settings.redact.results and before and before.written is first.written:
                reply = Stretch(first.written, Span(before.span.end, first.span.start))
                between = result._replace(texts=[reply.text], stretches=[reply])
                if (masking := Edit.masking(between, masker)).masks:
                    yield between, masking
            edit = edit or (Edit.masking(result, masker) if settings.redact.results else Edit())
            cap = settings.cap_for(*result.tool_name)
            if edit.max_chars is None and cap is not None and result.chars > cap:
                edit = replace(edit, max_chars=cap)
            before = result.stretches[-1]
        if edit and edit != Edit():
            yield result, edit
