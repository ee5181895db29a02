"""A run's story as the admin API gives it."""

import json
import random

import pytest

from tests.support.bodies import CHAT, Conversation
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually

POLICY = ASK_ABOUT_REFUNDS + "  - {id: no-deletes, effect: deny, tools: [delete_*], reason: Ask a person.}\n"
KEY = "sk-ant-api03-" + "aB3dE5gH7j" * 9


def told(proxy, run=None, **query):
    path = f"/api/runs/{(run or proxy.runs()[-1])['id']}/story?" + "&".join(f"{k}={v}" for k, v in query.items())
    return proxy.admin(path).raise_for_status().json()


def failure(status, message):
    return Raw(json.dumps({"error": {"message": message}}).encode(), status)


@pytest.mark.parametrize(
    ("settings", "reply", "headline"),
    [
        ("", "Done.", "Finished with an answer."),
        (
            "",
            [call("delete_order", id=7), call("refund", amount=5)],
            "Denied by rule no-deletes: `delete_order: id=7`. Ask a person.",
        ),
        ("approvals: {wait: 0s}", call("refund", amount=5), "Not approved in time: `refund: amount=5` (rule refunds)."),
        ("limits: {run: {usd: 0.0008}}", call("ls"), "Out of budget: limits.run.usd is $0.0008, with $0.0009 used."),
        ("", call("ls"), "Stopped in a loop: ls was repeated 5 times with no progress, and repeats.stop is 5."),
        (
            "repeats: {calls: 2}",
            call("ls"),
            "Stopped in a loop: ls was called 2 times with the same arguments, and repeats.calls is 2.",
        ),
        (
            "",
            failure(401, f"The key {KEY} is wrong."),
            "Stopped because the provider answered HTTP 401: The key [checkrein: secret masked] is wrong.",
        ),
        ("", failure(400, "Bad: Hello"), "Stopped because the provider answered HTTP 400."),
        ("record: full", failure(400, "Bad: Hello"), "Stopped because the provider answered HTTP 400: Bad: Hello."),
        ("record: none", failure(401, "No."), "Stopped because the provider answered HTTP 401."),
        (
            "",
            failure(429, "Slow down."),
            "Waiting for the agent to try again, since the provider answered HTTP 429: Slow down.",
        ),
    ],
)
def test_a_run_opens_with_how_it_ended(settings, reply, headline, serve, provider, caplog):
    provider.always(reply)
    proxy = serve(POLICY + settings)

    Conversation(proxy).work()

    assert told(proxy)["story"]["headline"] == headline
    assert "Hello" not in caplog.text


def test_a_rejection_after_the_run_has_stopped_is_not_given_as_the_cause(serve, provider):
    provider.replies(call("refund", amount=5))
    proxy = serve(POLICY + "approvals: {wait: 0s}")
    Conversation(proxy).send()

    proxy.decide("reject")

    assert told(proxy)["story"]["headline"] == "Not approved in time: `refund: amount=5` (rule refunds)."


def test_a_held_call_is_told_while_it_waits_and_when_it_is_rejected(serve, provider, meanwhile):
    provider.replies([call("get_order"), call("refund", amount=5)])
    proxy = serve(POLICY)
    reply = meanwhile(Conversation(proxy).send)
    eventually(proxy.approvals)
    waiting = told(proxy)
    assert waiting["story"]["headline"] == "Waiting for a person to approve `refund: amount=5` (rule refunds)."
    assert told(proxy, seen=waiting["seq"]) == waiting | {"story": None}

    proxy.decide("reject", by="dana")
    reply.result(10)

    assert (
        told(proxy, seen=waiting["seq"])["story"]["headline"] == "Rejected by dana: `refund: amount=5` (rule refunds)."
    )


def test_turns_and_models_add_up_to_the_run(serve, provider):
    proxy, chance = serve("default: allow\nlimits: {provider_errors: null}"), random.Random(20)
    for number in range(40):
        provider.usage = chance.randrange(1, 90_000), chance.randrange(1, 4000)
        provider.replies(failure(500, "Oops.") if chance.random() < 0.1 else "Done.")
        model = chance.choice(["gpt-4o", "gpt-4o-mini", "gpt-9.3-astra", "home-brew"])
        proxy.post("/run/mixed" + CHAT, {"model": model, "messages": [{"role": "user", "content": f"Task {number}"}]})

    reply = told(proxy)

    run, story = reply["run"], reply["story"]
    for parts in (story["timeline"]["turns"], story["models"]):
        for name in ("input_tokens", "output_tokens", "usd"):
            assert round(sum(each["charge"][name] for each in parts), 6) == run[name]
    assert sum(each["requests"] for each in story["models"]) == run["turns"] == 40
    assert {each["model"]: each["charge"]["priced"] for each in story["models"]} == {
        "gpt-4o": "exact",
        "gpt-4o-mini": "exact",
        "gpt-9.3-astra": "estimated",
        "home-brew": "unknown",
    }
    assert "+ unknown" in story["totals"]


def test_a_run_keeps_the_limits_that_it_ended_under(serve, provider):
    provider.always(call("ls"))
    proxy = serve("default: allow\nlimits: {run: {turns: 3, time: 2m}}")
    Conversation(proxy).work()

    proxy.reload("default: allow\nlimits: {run: {turns: 300, usd: 1}}")

    assert proxy.admin(f"/api/runs/{proxy.run()['id']}").json()["limits"] == {"turns": 3, "time": 120}
    assert [gauge["limit"] for gauge in told(proxy)["budget"]] == ["3", None, None, None, "2 min"]
