"""Each way in which a run is stopped names its cause, and none is a success."""

import itertools
import threading

import pytest

from tests.support.bodies import DIALECTS, Conversation, opening
from tests.support.provider import Pause, Provider, Raw, call, text
from tests.support.proxy import eventually
from tests.support.sdk_reading import read_with_sdk

A_DIME_A_TURN = "\nprices: {gpt-*: {input: 1000, output: 0}}"


def stop_of(proxy):
    run = proxy.runs()[-1]
    (stopped,) = proxy.events("run.stopped", run)
    assert run["state"] != "succeeded"
    return run["stop_reason"], stopped.get("limit")


@pytest.mark.parametrize("scope", ["run", "session"])
@pytest.mark.parametrize(
    ("budget", "key", "calls"),
    [
        ("turns: 5", "turns", (5, 4)),
        ("tool_calls: 3", "tool_calls", (3, 3)),
        ("per_tool: {get_*: 2, refund: 0}", "per_tool.get_*", (2, 2)),
        ("tokens: 500", "tokens", (4, 3)),
        ("usd: $0.40", "usd", (4, 3)),
    ],
)
def test_a_budget_of(budget, key, calls, scope, serve, provider):
    provider.replies(call("get_order", id=0), "An answer.")
    provider.always(lambda request: call("get_order", id=len(provider.requests)))
    conversation = Conversation(proxy := serve(f"default: allow\nlimits: {{{scope}: {{{budget}}}}}" + A_DIME_A_TURN))
    conversation.work()

    response = conversation.say("Go on.").work()

    assert (response.status_code, stop_of(proxy)) == (400, ("budget_exhausted", f"limits.{scope}.{key}"))
    released = [run["tool_calls"] for run in proxy.runs()]
    assert (released[-1] if scope == "run" else sum(released)) == calls[scope == "session"]
    assert conversation.say("Continue.").send().is_success == (scope == "run")


@pytest.mark.parametrize("scope", ["run", "session"])
def test_a_budget_of_time(scope, serve, provider, clock):
    provider.always(call("get_order", id=7))
    conversation = Conversation(proxy := serve(f"default: allow\nlimits: {{{scope}: {{time: 0.2s}}}}"))
    conversation.send()

    clock.advance(0.25)

    assert "budget of time" in conversation.answer().send().text
    assert stop_of(proxy) == ("budget_exhausted", f"limits.{scope}.time")


def test_a_batch_that_would_pass_the_budget_of_calls_is_withheld_whole(serve, provider):
    provider.replies([call("get_order", id=id) for id in range(3)])
    proxy = serve("default: allow\nlimits: {run: {tool_calls: 2}}")

    assert (Conversation(proxy).send().status_code, proxy.run()["tool_calls"]) == (400, 0)


def test_an_unpriced_model_is_refused_by_name_until_it_has_a_price(serve, provider):
    proxy, (path, body) = serve(policy := "default: allow\nlimits: {session: {usd: 1}}"), opening("messages")
    request = "/session/s" + path, body | {"model": "home-brew"}

    response = proxy.post(*request)

    assert (response.status_code, provider.requests) == (402, [])
    assert '"home-brew" has no price' in response.json()["error"]["message"]
    proxy.reload(policy + "\nprices: {home-*: {input: 2, output: 10}}")
    assert proxy.run(proxy.post(*request))["usd"] == 0.0004


def test_a_call_repeated_many_times_is_stopped_whatever_its_results(serve, provider):
    provider.always(call("check_status"))
    proxy, progress = serve("default: allow\nrepeats: {calls: 12}"), itertools.count()

    Conversation(proxy).work(lambda: f"{next(progress)}%")

    assert (stop_of(proxy), proxy.run()["tool_calls"]) == (("repeated", "repeats.calls"), 11)


def test_failures_with_other_work_between_them_are_no_streak(serve, provider):
    provider.replies(*(step for n in range(5) for step in (call("test"), call("edit", n=n))))
    proxy, results = serve("default: allow\nrepeats: {failures: 2}"), itertools.cycle(["Error: 1 failed", "ok"])

    Conversation(proxy).work(lambda: next(results))

    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_call_with_no_result_in_time_is_recorded_as_timed_out_and_counts_as_a_failure(serve, provider, clock):
    provider.always(lambda request: call("get_order", id=len(provider.requests)))
    conversation = Conversation(proxy := serve("default: allow\ntool_timeout: 0.1s\nrepeats: {failures: 2}"))
    conversation.send()

    clock.advance(0.15)
    eventually(lambda: proxy.events("call.timed_out"))
    conversation.answer("Late.").send()
    clock.advance(0.15)
    conversation.answer("Late again.").send()

    assert (len(proxy.events("call.timed_out")), stop_of(proxy)) == (2, ("repeated", "repeats.failures"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_cancellation_cuts_a_stream_in_flight(dialect, serve, provider):
    provider.replies([text("Early", pieces=1), Pause(threading.Event()), call("get_order", id=7)])
    proxy, (path, body) = serve(), opening(dialect, stream=True)

    with proxy.http.stream("POST", proxy.url + path, json=body) as response:
        chunks, received = response.iter_raw(), b""
        while b"Early" not in received:
            received += next(chunks)
        proxy.admin(f"/api/runs/{response.headers['x-checkrein-run']}/cancel", "POST", by="on-call")
        rest = b"".join(chunks)

    shape = {"chat": b'"error"', "responses": b"invalid_prompt", "messages": b"billing_error", "gemini": b'"STOP"'}
    assert (b"cancelled by an operator" in rest, shape[dialect] in rest, b"get_order" in rest) == (True, True, False)
    assert provider.requests[0].hung_up.wait(10)
    assert (proxy.outcomes(), proxy.events("run.stopped")[0]["by"]) == ([("cancelled", "cancelled")], "on-call")
    assert proxy.run()["output_tokens"] > 0


def test_a_cancelled_session_stays_cancelled_whatever_the_person_says(serve, provider):
    provider.replies(call("get_order", id=7))
    conversation = Conversation(proxy := serve())
    conversation.send()
    path = f"/api/sessions/{proxy.run()['session']}/cancel"

    assert [proxy.admin(path, "POST").status_code for _ in range(2)] == [200, 409]

    for response in (conversation.answer().send(), conversation.say("Continue.").send()):
        assert "session was cancelled" in response.text
    assert (proxy.outcomes(), len(provider.requests)) == ([("cancelled", "cancelled")] * 2, 1)
    assert Conversation(proxy, "Someone else").send().is_success


def test_a_pause_holds_requests_and_calls_until_it_is_lifted(serve, provider, meanwhile):
    release = threading.Event()
    provider.replies([Pause(release), call("get_order", id=7)])
    proxy = serve()
    in_flight = meanwhile(Conversation(proxy).send)
    eventually(lambda: provider.requests)

    proxy.admin("/api/pause", "POST")
    release.set()
    newcomer = meanwhile(Conversation(proxy, "New").send)
    with pytest.raises(TimeoutError):
        in_flight.result(0.5)
    assert (len(provider.requests), proxy.events("call.released"), proxy.admin("/readyz").json()["paused"]) == (
        1,
        [],
        True,
    )
    proxy.admin("/api/resume", "POST")

    assert ("get_order" in in_flight.result(20).text, newcomer.result(20).status_code) == (True, 200)


def test_a_pause_survives_a_restart(serve):
    proxy = serve(environment={})
    proxy.admin("/api/pause", "POST")

    proxy.kill()
    proxy.start()

    assert proxy.admin("/readyz").json()["paused"]


@pytest.mark.parametrize("name", ["chat", "messages-stream", "responses"])
def test_a_provider_that_keeps_failing_ends_the_run_with_an_error_that_is_not_retried(
    name, serve, provider, make_agent
):
    overloaded = Raw(b"{}", status=529, headers={"retry-after-ms": "1"})
    provider.replies(overloaded, overloaded, call("get_order", id=7))
    provider.always(overloaded)
    agent = make_agent(name, (proxy := serve("default: allow\nlimits: {provider_errors: 3}")).url)
    agent.client = agent.client.with_options(max_retries=10)

    with pytest.raises(Exception, match="provider kept failing"):
        agent.run("Find my order.")

    assert (len(provider.requests), stop_of(proxy)) == (6, ("provider_error", "limits.provider_errors"))


SCHEMA = (
    "default: allow\nanswer:\n  json_schema: {type: object, required: [total], properties: {total: {type: number}}}"
)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_fails_its_schema_is_never_seen(dialect, stream, serve, provider):
    provider.replies('{"total": 5}', '{"total": "SECRET"}', "SECRET, in prose")
    proxy = serve(SCHEMA)

    good, *bad = (proxy.post(*opening(dialect, stream)) for _ in range(3))

    assert read_with_sdk(dialect, good.content, stream).text == '{"total": 5}'
    assert {(each.status_code, "SECRET" in each.text) for each in bad} == {
        (402 if dialect == "messages" else 400, False)
    }
    assert "properties/total/type" in bad[0].text
    assert stop_of(proxy) == ("answer_rejected", "answer.json_schema")


@pytest.mark.parametrize(
    ("check", "accepted"),
    [
        ("accept: json.total > 3", True),
        ("accept: json.absent > 3", False),
        ("accept: '\"test\" in run.called'", True),
        ("accept: '\"test\" in run.succeeded'", False),
        ("json_schema: {$ref: 'http://127.0.0.1:1/schema'}", False),
    ],
)
def test_an_acceptance_check_sees_the_answer_and_the_last_result_of_each_tool(check, accepted, serve, provider):
    provider.replies(call("test", n=1), call("test", n=2), '{"total": 5}')
    proxy, results = serve(f"default: allow\nanswer:\n  {check}"), iter(["ok", "Error: 1 failed"])

    Conversation(proxy).work(lambda: next(results))

    assert proxy.run()["stop_reason"] == ("final_answer" if accepted else "answer_rejected")


def test_a_sub_agents_answer_is_not_the_final_one(serve, provider):
    provider.replies(call("spawn"), "In prose.")
    proxy = serve(SCHEMA)
    Conversation(proxy, prefix="/session/s").send()

    assert Conversation(proxy, "Sub-task", prefix="/session/s").send().is_success


def test_a_model_that_calls_a_tool_on_its_final_turn_gets_nothing_through(serve, provider):
    provider.replies(call("get_order", id=7))
    proxy = serve("default: allow\nfinal_turn: answer\nlimits: {run: {turns: 1}}")

    assert (Conversation(proxy).send().status_code, proxy.run()["tool_calls"]) == (400, 0)
    assert stop_of(proxy) == ("budget_exhausted", "limits.run.turns")


def test_a_chain_across_two_providers_shares_one_budget(serve, provider, make_agent):
    with Provider() as other:
        proxy = serve("default: allow\nlimits: {run: {turns: 3}}", upstreams=[provider.url, f"anthropic={other.url}"])

        def step(name, prompt):
            return make_agent(name, f"{proxy.url}/run/chain").run(prompt)

        draft = step("agents-sdk", "Edit: " + step("messages", "Write: " + step("chat", "Outline.")))
        with pytest.raises(Exception, match="budget of turns"):
            step("messages", f"Polish: {draft}")

        assert (len(provider.requests), len(other.requests), proxy.run()["input_tokens"]) == (2, 1, 300)


def test_an_orchestrator_and_its_parallel_workers_share_one_budget(serve, provider, make_agent, meanwhile):
    provider.replies(call("check_status"))
    provider.always(lambda request: [Pause(0.01), call("get_order", id=len(provider.requests))])
    proxy = serve("default: allow\nlimits: {run: {turns: 20}}")
    orchestrator, *workers = (
        make_agent(name, f"{proxy.url}/run/job") for name in ("chat", "gemini", "messages-stream", "responses")
    )
    failures = []

    def fan_out():
        failures.extend(each.exception(30) for each in [meanwhile(worker.run, "Search.") for worker in workers])
        return "Workers are done."

    orchestrator.tools["check_status"] = fan_out
    with pytest.raises(Exception, match="budget of turns"):
        orchestrator.run("Find the parcel.")

    assert ["budget of turns" in str(each) for each in failures] == [True] * 3
    assert (len(provider.requests), proxy.run()["turns"], proxy.run()["stop_reason"]) == (20, 20, "budget_exhausted")


def test_time_spent_before_a_pause_still_counts(serve, provider, clock):
    provider.always(call("get_order", id=7))
    conversation = Conversation(proxy := serve("default: allow\nlimits: {run: {time: 0.2s}}"))
    conversation.send()
    clock.advance(0.25)

    for switch in ("pause", "resume"):
        proxy.admin(f"/api/{switch}", "POST")

    assert "budget of time" in conversation.answer().send().text
