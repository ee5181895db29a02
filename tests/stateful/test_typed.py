"""Masks and notes in the user's words, over a WebSocket and in histories that the provider keeps."""

from checkrein.core.masking import MASK
from checkrein.runs.refused_messages import NOTE
from tests.gateway.test_typed import CARD, MASKING, REFUSED, REFUSING, said
from tests.stateful.clients import AgentSocket, Fetcher
from tests.support.provider import call


def test_what_was_typed_is_masked(guard, provider):
    agent, _ = guard(MASKING)
    provider.replies(call("get_order", id=7), "Paid.", "Fine.")

    agent.run(f"Use {CARD}.")
    agent.run(f"Use {CARD}.")

    assert (said(provider.requests[-1]), provider.rejections) == ([f"Use {MASK}."] * 2, [])


def test_a_refused_message_becomes_a_note_on_a_socket(serve, provider):
    agent = AgentSocket(serve(REFUSING))
    with agent.socket:
        agent.create(REFUSED).messages()
        agent.create(f"{REFUSED}\nNext.").messages()

    assert [said(each) for each in provider.requests] == [[f"{NOTE}\nNext."]]


def test_only_the_users_items_are_masked_when_they_are_added(serve, provider):
    items = [
        {"role": "user", "content": f"Use {CARD}."},
        {"type": "function_call_output", "call_id": "a", "output": CARD},
    ]

    Fetcher(serve(MASKING)).post("/v1/conversations", {"items": items}).raise_for_status()

    assert provider.fetches[0].json["items"] == [items[0] | {"content": f"Use {MASK}."}, items[1]]
