"""What is said of an approval at each stage, and of each way in which it can end."""

import pytest

from tests.support.bodies import Conversation
from tests.support.provider import Provider, Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, eventually, run_command


def told(proxy, stage):
    """Of the oldest approval, once it is at that stage."""

    def latest():
        return proxy.admin("/api/approvals?progress=true").json()["items"][-1]["progress"]

    eventually(lambda: proxy.admin("/api/approvals?progress=true").json()["items"] and latest()["stage"] == stage)
    return latest()["text"]


def test_an_approved_call_is_followed_to_its_result(serve, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.replies(call("refund"), "Done.")
    sent = meanwhile((conversation := Conversation(proxy)).send)
    assert told(proxy, "waiting") == "The agent is waiting."

    proxy.decide("approve", by="on-call", scope="similar")
    sent.result(20)
    assert told(proxy, "delivered").endswith("It was delivered, and no result has come yet.")

    conversation.answer("Refunded.").send()
    assert told(proxy, "delivered") == (
        "Approved by on-call, with similar calls in its run. It was delivered, and the agent sent back its result."
    )


@pytest.mark.parametrize("scope", ["call", "run"])
def test_an_approval_that_a_new_rule_overtakes_was_never_delivered(serve, provider, meanwhile, scope):
    proxy = serve("default: ask")
    provider.replies([call("refund"), call("send_mail")])
    sent = meanwhile(Conversation(proxy).send)
    paths = {each["tool"]: f"/api/approvals/{each['id']}" for each in eventually(proxy.approvals)}
    proxy.admin(f"{paths['refund']}/approve", "POST", scope=scope).raise_for_status()

    proxy.reload("default: ask\nrules: [{id: frozen, effect: deny, tools: refund}]")
    proxy.admin(f"{paths['send_mail']}/approve", "POST")  # This wakes the reply, if nothing else has.
    sent.result(20)

    text = proxy.admin(paths["refund"]).json()["progress"]["text"]
    assert text.endswith("It was never delivered, because refund was then denied by frozen.")


def test_a_cancelled_run_and_an_expiry_are_told_apart(serve, provider, meanwhile):
    provider.always(call("refund"))
    cancelled, expiring = serve(ASK_ABOUT_REFUNDS), serve(ASK_ABOUT_REFUNDS + "approvals: {expires: 0.2s}")
    for proxy in (cancelled, expiring):
        meanwhile(Conversation(proxy).send)

    cancelled.admin(f"/api/runs/{eventually(cancelled.approvals)[0]['run']}/cancel", "POST", by="on-call")

    assert told(cancelled, "cancelled").endswith("because on-call cancelled the run.")
    assert told(expiring, "expired") == "Nobody decided before it expired."


def test_a_question_in_the_chat_says_that_the_user_must_still_answer(serve, provider):
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {in_chat: true}")
    provider.replies(call("refund"))
    Conversation(proxy).send()
    assert "asked in the chat" in told(proxy, "waiting")

    assert 'once the user answers "yes"' in proxy.decide("approve", progress=True)["progress"]["text"]


def test_a_standing_approval_whose_reply_is_refused_in_the_chat_was_never_delivered(serve, provider):
    proxy = serve("default: ask\napprovals: {in_chat: true}")
    provider.replies([call("refund"), call("send_mail")], "Very well.")
    (conversation := Conversation(proxy)).send()
    refund = next(each for each in proxy.approvals() if each["tool"] == "refund")
    proxy.admin(f"/api/approvals/{refund['id']}/approve", "POST", scope="run")

    conversation.say("no").send()

    text = proxy.admin(f"/api/approvals/{refund['id']}").json()["progress"]["text"]
    assert text.endswith("It was never delivered, because chat rejected another call of the same reply.")


def test_a_message_that_a_check_asks_about_has_a_story_and_no_remedy(serve, meanwhile):
    with Provider() as classifier:
        classifier.always(Raw(b'{"flagged": true}'))
        check = f"{{id: rude, of: message, effect: ask, url: '{classifier.url}/v1/chat/completions'}}"
        proxy = serve(f"default: allow\nchecks: [{check}]")
        sent = meanwhile(Conversation(proxy, "You fool.").send)
        path = f"/api/approvals/{eventually(proxy.approvals)[0]['id']}"
        assert proxy.admin(f"{path}/story").json()["arguments"][0]["text"] == "You fool."
        assert 'check "rude" that objected' in proxy.admin(f"{path}/remedies").json()["note"]

        proxy.decide("approve")

        assert sent.result(20).is_success
        assert told(proxy, "delivered") == "Approved by admin. It was let through."


def test_the_command_line_says_that_the_agent_has_gone(serve, provider, tmp_path):
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}")
    provider.always(call("refund"))
    Conversation(proxy, prefix="/session/s").send()
    address = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}

    assert "The agent is no longer waiting" in run_command(tmp_path, "approvals", "list", **address).stdout
    approved = run_command(tmp_path, "approvals", "approve", proxy.approvals()[0]["id"], **address)
    assert "no longer waiting, so nothing has run" in approved.stdout

    Conversation(proxy, "Again.", prefix="/session/s").send()
    assert "It was delivered" in told(proxy, "delivered")


def test_arguments_that_are_not_recorded_go_when_the_approval_ends(serve, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS + "record: none")
    provider.replies(call("refund", note="lone \ud800 half"))
    sent = meanwhile(Conversation(proxy).send)
    path = f"/api/approvals/{eventually(proxy.approvals)[0]['id']}"
    assert proxy.admin(f"{path}/story").json()["arguments"][0]["text"] == "lone \ud800 half"
    assert proxy.admin(f"{path}/remedies").json()["remedies"][0]["edits"]

    proxy.decide("reject")
    sent.result(20)

    assert proxy.admin(f"{path}/story").json()["arguments"] is None
    assert "not recorded" in proxy.admin(f"{path}/remedies").json()["note"]
    assert proxy.admin(path).json()["calls"] == []
