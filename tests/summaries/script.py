"""A provider that plays both the agent's model and the writer of its summaries."""

import itertools

from tests.support.provider import call

ALLOW = "default: allow\n"
CONTEXT = "context: {summarize_above: 2000, keep_turns: 2}\n"
SUMMARY = "Facts established: summary {}.\nDecisions taken: none.\nFiles touched: none.\nWhat is left: the rest."


def is_for_a_summary(request):
    return b"under exactly these four headings" in request.body


def long_result(id):
    return f"order-{id}-begins " + "row " * 400


def lookups(count, start=0):
    return [call("get_order", id=id) for id in range(start, start + count)]


class Script:
    """The provider still refuses a changed history, except at the moment when it has written a summary."""

    def __init__(self, provider, *turns, writer=None):
        self.provider, self.turns, self.writer = provider, list(turns), writer
        self._numbers = itertools.count(1)
        provider.always(self._answer)

    def _answer(self, request):
        if not is_for_a_summary(request):
            return self.turns.pop(0) if self.turns else "Done."
        if self.writer:
            return self.writer(request)
        return self.summary()

    def summary(self, text=SUMMARY):
        self.provider.expect_compaction()
        return text.format(next(self._numbers))

    @property
    def asked(self):
        return list(filter(is_for_a_summary, self.provider.requests))

    @property
    def sent(self):
        return list(itertools.filterfalse(is_for_a_summary, self.provider.requests))

    @property
    def changes(self):
        """How often a request did not begin with the one before it."""
        histories = [each.history for each in self.sent]
        return sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(histories))


def texts_of(request, role):
    return [entry.content for entry in request.history if (entry.role, entry.kind) == (role, "text")]
