"""The coding agents make native calls, so code in their replies is only text."""

from checkrein.wire.text_calls import recognise
from tests.support.proxy import DENY_ALL
from tests.support.text_prompts import KINDS, texts_of


def test_no_request_is_taken_for_one_that_asks_for_calls_as_text(client, model, guard):
    proxy = guard(DENY_ALL)
    model.replies(f"Like this:\n{KINDS['a shell'].reply}\n{KINDS['react'].reply}\nThat is all.")

    result = client.run("Show me a command, and an Action: line.")

    assert "That is all." in result.shown
    assert [(run["state"], run["unguarded"]) for run in proxy.runs()][-1:] == [("succeeded", False)]
    for request in (*model.requests, *model.side_requests):
        system, user, stops, _ = texts_of(request.json)
        # As if it had no tools, which some of an agent's requests do not.
        assert recognise(system, user, stops, has_native_tools=False) is None
