"""What is done to the user's own words before the provider gets them: masks, and notes for refused messages."""

import json

import pytest

from checkrein.core.masking import MASK
from checkrein.runs.refused_messages import NOTE
from tests.support.bodies import ALL_DIALECTS, Conversation, opening
from tests.support.provider import Raw, call, thinking

CARD, OTHER_CARD = "4111 1111 1111 1111", "5555-5555-5555-4444"
KEY = "ghp_" + "a1B2" * 9
ALLOW = "default: allow\n"
MASKING = ALLOW + "record: full\noutputs: {redact: [messages, cards]}\n"
REFUSING = ALLOW + """requests: [{id: no-plans, effect: deny, when: 'message.contains("plans")'}]\n"""
REFUSED = "The secret plans\nare these."


@pytest.fixture(autouse=True)
def provider_found_no_fault(provider):
    yield
    assert provider.rejections == []


def said(request):
    return [entry.content for entry in request.history if (entry.role, entry.kind) == ("user", "text")]


def saying(dialect, *messages):
    """An opening request. A message is a list of its texts."""
    path, body = opening(dialect)
    key = next(each for each in ("messages", "contents", "input") if each in body)

    def entry(texts):
        kind = {"responses": {"type": "input_text"}, "gemini": {}, "converse": {}}.get(dialect, {"type": "text"})
        parts = [kind | {"text": text} for text in texts]
        head = {"type": "user_input"} if dialect == "interactions" else {"role": "user"}
        return head | {
            "parts" if dialect == "gemini" else "content": "\n".join(texts) if dialect == "ollama" else parts
        }

    return path, body | {key: list(map(entry, messages))}


def test_what_was_typed_is_masked_and_stays_so_when_the_policy_changes(guard, provider):
    agent, proxy = guard(MASKING)
    agent.tools["read_file"] = lambda path: OTHER_CARD
    provider.replies([thinking("Read."), call("read_file", path="a")], "Paid.", "Fine.")

    agent.run(f"Pay with {CARD}, é\nand use {KEY}.")
    assert "4111 1111" not in proxy.stored_text()
    assert proxy.events("request.edited")[0]["secrets_masked"] == 2
    proxy.reload(ALLOW)
    agent.run(f"Or {OTHER_CARD}.")

    assert said(provider.requests[-1]) == [f"Pay with {MASK}, é\nand use {MASK}.", f"Or {OTHER_CARD}."]
    assert OTHER_CARD in provider.requests[1].results[0]


def test_masks_and_notes_outlast_a_restart(serve, provider):
    first = serve(MASKING + REFUSING.removeprefix(ALLOW))
    conversation = Conversation(first, f"Use {CARD}.")
    conversation.send()
    conversation.say(REFUSED).send()
    conversation.proxy = serve(REFUSING, store=first.store)
    conversation.say("Never mind.").send()
    conversation.proxy = serve(ALLOW, store=first.store)
    conversation.say("Thanks.").send()

    assert said(provider.requests[-1]) == [f"Use {MASK}.", NOTE, "Never mind.", "Thanks."]


@pytest.mark.parametrize("before", [ALLOW, ALLOW + "outputs: {redact: [messages, ibans]}"])
def test_what_the_provider_has_seen_is_not_masked_later(serve, provider, before):
    conversation = Conversation(proxy := serve(before), CARD)
    conversation.send()
    proxy.reload(MASKING)
    conversation.say(CARD).send()
    conversation.say("Thanks.").send()

    assert said(provider.requests[-1]) == [CARD, MASK, "Thanks."]


def test_a_secret_that_the_client_puts_into_an_old_message_is_masked(serve, provider):
    provider.replies(call("get_order"))
    conversation = Conversation(serve(MASKING))
    conversation.send()
    conversation.messages[0]["content"] += f" {CARD}"
    provider.expect_compaction()
    conversation.answer().send()

    assert said(provider.requests[-1]) == [f"Hello {MASK}"]


def test_each_line_of_a_private_key_is_masked(serve, provider):
    lines = ["-----BEGIN " + "PRIVATE KEY-----", "Ab1/" * 16, "Cd2+" * 16, "-----END PRIVATE KEY-----"]

    Conversation(serve(MASKING), "\r\n".join(lines)).send()

    assert said(provider.requests[0]) == ["\r\n".join([lines[0], MASK, MASK, lines[3]])]


@pytest.mark.parametrize(
    "policy", [ALLOW + "outputs: {redact: true}", "mode: report\n" + MASKING + REFUSING.removeprefix(ALLOW)]
)
def test_redact_true_and_report_mode_leave_messages_alone(serve, provider, policy):
    conversation = Conversation(serve(policy), REFUSED)
    conversation.send(keep_reply=False)
    conversation.say(f"{CARD} {KEY}").send()

    assert said(provider.requests[-1]) == [REFUSED, f"{CARD} {KEY}"]


def test_rules_and_grounding_see_what_was_typed(serve, provider):
    rules = """requests: [{effect: deny, when: 'message.contains("5555")'}]
rules: [{tools: [get_order], grounded: {args: [card], in: [user]}}]"""
    proxy = serve(MASKING + rules)
    provider.replies(call("get_order", card=CARD))

    assert not Conversation(proxy, OTHER_CARD).send().is_success
    assert Conversation(proxy, f"Use {CARD}").send().json()["choices"][0]["message"]["tool_calls"]


def test_an_approval_and_the_log_are_masked(serve, provider, meanwhile):
    proxy = serve(MASKING.replace("allow", "ask"), environment={})
    provider.replies(call("get_order", card=int(CARD.replace(" ", "")), note=CARD))
    done = meanwhile(Conversation(proxy, CARD).work)

    approval = proxy.decide("approve")
    done.result(30)

    shown = json.dumps([approval, proxy.events()]) + proxy.log
    assert (CARD in shown, CARD.replace(" ", "") in shown, MASK in shown) == (False, False, True)


def test_a_typed_mask_is_not_written_into_a_file(serve, provider):
    provider.replies(call("write_file", path="pay.txt", content=f"card: {MASK}"))

    reply = Conversation(serve(MASKING), f"Save {CARD}.").send().json()["choices"][0]["message"]

    assert ("tool_calls" in reply, "checkrein-text" in provider.requests[1].results[0]) == (False, True)


def test_a_refused_message_becomes_a_note_however_it_is_sent_again(serve, provider):
    proxy = serve(REFUSING)
    for dialect in ALL_DIALECTS:
        refused = f"{REFUSED} In {dialect}."
        assert not proxy.post(*saying(dialect, [refused])).is_success
        apart = [] if dialect == "converse" else [[[refused], ["Next."]]]  # Its roles have to alternate.
        for messages in (*apart, [[refused, "Next."]], [[f"{refused}\n\nNext."]]):
            proxy.post(*saying(dialect, *messages)).raise_for_status()

            assert "".join(said(provider.requests[-1])).replace("\n", "") == f"{NOTE}Next."


def test_a_merged_message_stays_cleared_through_a_tool_loop(serve, provider):
    conversation = Conversation(serve(REFUSING), REFUSED)
    conversation.send()
    conversation.messages[0]["content"] += "\nMore plans."
    conversation.send()
    conversation.messages[0]["content"] += "\nLook it up."
    provider.replies(call("get_order"))

    assert conversation.work().is_success
    assert [said(each) for each in provider.requests] == [[f"{NOTE}\n{NOTE}\nLook it up."]] * 2


def test_a_clients_own_context_stays(serve, provider):
    proxy, context = serve(REFUSING), "<system-reminder>Be brief.</system-reminder>"

    proxy.post(*saying("messages", [context, REFUSED]))
    assert not proxy.post(*saying("messages", [context, REFUSED, context])).is_success
    proxy.post(*saying("messages", [context, REFUSED, "Next."]))

    assert said(provider.requests[0]) == [context, NOTE, "Next."]


def test_words_that_now_pass_go_through_and_stay(serve, provider):
    conversation = Conversation(proxy := serve(REFUSING), REFUSED)
    assert [conversation.send().is_success for _ in range(2)] == [False, False]
    proxy.reload(REFUSING.replace('"plans"', '"maps"'))
    conversation.say(REFUSED).send()
    conversation.say("Thanks.").send()
    Conversation(proxy, REFUSED).say("Another.").send()

    assert [said(each) for each in provider.requests[1:]] == [[NOTE, REFUSED, "Thanks."], [REFUSED, "Another."]]


def test_words_that_passed_earlier_are_not_taken_back(serve, provider):
    conversation = Conversation(proxy := serve(), REFUSED)
    conversation.send()
    proxy.reload(REFUSING)
    conversation.say(REFUSED).send()
    conversation.say("Next.").send()

    assert said(provider.requests[-1]) == [REFUSED, NOTE, "Next."]


def test_a_refusal_of_the_model_keeps_the_message(serve, provider):
    proxy = serve(REFUSING.replace("[{", "[{effect: deny, models: [claude*]}, {"))

    assert not proxy.post(*saying("messages", ["Hello"])).is_success
    proxy.post(*saying("chat", ["Hello"], ["Next."]))

    assert said(provider.requests[0]) == ["Hello", "Next."]


def test_a_refusal_reaches_no_other_key_or_named_session(serve, provider, tmp_path):
    (tmp_path / "key").write_text("sk-held-by-the-proxy")
    proxy = serve(REFUSING, provider_key=[f"openai=file:{tmp_path / 'key'}"])
    one, other = ({"authorization": f"Bearer {proxy.new_key(name)}"} for name in ("one", "other"))
    Conversation(proxy, REFUSED, headers=one).send()

    for headers in (one, other, one | {"x-checkrein-session": "named"}):
        Conversation(proxy, REFUSED, headers=headers).say("Next.").send()

    assert [said(each)[0] for each in provider.requests] == [NOTE, REFUSED, REFUSED]


@pytest.mark.parametrize("places", ["messages", "results, messages"])
def test_a_token_count_has_the_masks_and_the_note(serve, provider, places):
    proxy = serve(REFUSING + f"outputs: {{redact: [{places}, cards]}}")
    proxy.post(*saying("messages", [REFUSED]))
    signed = {"role": "assistant", "content": [{"type": "thinking", "thinking": OTHER_CARD, "signature": "s"}]}
    messages = [*saying("messages", [REFUSED, CARD])[1]["messages"], signed]
    provider.always(Raw(b"{}"))

    proxy.post("/v1/messages/count_tokens", {"messages": messages})
    proxy.post("/v1beta/models/m:countTokens", {"generateContentRequest": saying("gemini", [REFUSED, CARD])[1]})

    assert provider.requests[0].json["messages"] == [*saying("messages", [NOTE, MASK])[1]["messages"], signed]
    assert provider.requests[1].json["generateContentRequest"] == saying("gemini", [NOTE, MASK])[1]
