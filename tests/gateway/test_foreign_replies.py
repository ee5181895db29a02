"""Histories whose newest replies did not come through the proxy."""

import pytest

from tests.support.bodies import Conversation, chat_calling
from tests.support.provider import call


@pytest.mark.parametrize("headers", [{}, {"x-checkrein-session": "named"}])
def test_our_reply_is_found_behind_any_number_of_others_that_we_try(headers, serve, provider):
    provider.always(lambda request: call("get_order", id=len(request.results)))
    proxy = serve("default: allow\noutputs: {max_chars: 1000}")

    for foreign in (1, 4, 7):
        conversation = Conversation(proxy, f"Task {foreign}", headers=headers)
        first = conversation.send()
        conversation.answer("x" * 5000).send()
        conversation.answer("Short.")
        for number in range(foreign):
            conversation.messages.append(chat_calling(f"call_{number}", "read_file")["choices"][0]["message"])
            conversation.answer("Short.")
        last = conversation.send()

        assert last.headers["x-checkrein-run"] == first.headers["x-checkrein-run"]
        assert len(provider.requests[-1].results[0]) == 1000
