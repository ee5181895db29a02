"""Facts and grounded arguments, when a request holds only what is new."""

import json

import pytest

from tests.guard.test_memory import TOTAL, mail, refund
from tests.policy.test_facts import SUMS
from tests.support.provider import call


@pytest.mark.parametrize("kept_by", ["previous_response_id", "conversation"])
def test_both_hold_when_the_provider_keeps_the_history(serve, provider, kept_by):
    proxy, last = serve(SUMS + "  - {tools: send_mail, grounded: {args: to, in: user}}"), {}
    conversation = proxy.post("/v1/conversations", {}).json()["id"] if kept_by == "conversation" else None

    def gets_through(asked, words=""):
        provider.replies(asked)
        calls = [each for each in last.get("output", ()) if each["type"] == "function_call"]
        items = [{"type": "function_call_output", "call_id": each["call_id"], "output": TOTAL} for each in calls]
        items += [{"role": "user", "content": words}] if words else []
        body = {"model": "gpt-4o", "input": items, kept_by: conversation or last.get("id")}
        last.update(proxy.post("/v1/responses", json.dumps(body).encode()).json())
        return any(each["type"] == "function_call" for each in last["output"])

    assert gets_through(call("get_order", id=1), "Refund it, and tell bob@example.com.")
    assert gets_through(refund(15))
    assert not gets_through(refund(6))
    assert not gets_through(mail("eve"), "Go on.")
    assert gets_through(mail("eve"), "Yes, eve@example.com.")
    assert gets_through(mail("bob"))
    assert gets_through(refund(5))
