"""The proxy holds the providers' keys, and agents have keys of its own."""

import json

import pytest

from checkrein.core.errors import SetupError
from checkrein.core.periods import DAY, Period
from checkrein.upstream.credentials import read_provider_keys
from tests.support.bodies import CHAT, DIALECTS, Conversation, chat_chunk, opening, sse, stream_of
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, eventually, run_command

HELD = "held-by-the-proxy-alone"
HOLDING = {
    "environment": {"SECRET": HELD},
    "provider_key": [f"{name}=env:SECRET" for name in ("openai", "anthropic", "gemini")],
}


def bearing(key):
    return {"authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("name", "header"), [("chat", "authorization"), ("messages", "x-api-key"), ("gemini", "x-goog-api-key")]
)
def test_an_agents_key_is_swapped_for_the_providers(name, header, serve, provider, make_agent):
    proxy = serve(**HOLDING)
    key = proxy.new_key("team")

    assert make_agent(name, proxy.url, key).run("Hi.") == "Done."

    (request,) = provider.requests
    assert request.headers[header].removeprefix("Bearer ") == HELD
    assert key not in repr(request.headers) + request.path
    assert proxy.run()["key"] == "team"


def test_an_agents_key_never_goes_to_a_provider_and_may_ride_beside_the_providers(serve, provider):
    proxy = serve()
    key, (path, body) = proxy.new_key("team"), opening("gemini")

    proxy.post(f"{path}?key={key}&alt=json", body)
    proxy.post(*opening("chat"), headers={"x-checkrein-key": key} | bearing("sk-own"))

    assert provider.requests[0].path == f"{path}?alt=json"
    assert provider.requests[1].headers["authorization"] == "Bearer sk-own"
    assert key not in repr(provider.requests[1].headers)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_once_there_is_a_key_no_other_gets_in_even_when_it_is_revoked(dialect, serve, provider):
    proxy = serve()
    key, approver = proxy.new_key("team"), proxy.new_key("on-call", approver=True)
    assert proxy.post(*opening(dialect), headers=bearing(key)).status_code == 200
    proxy.admin("/api/keys/team/revoke", "POST").raise_for_status()

    for wrong in (key, approver, TOKEN, "sk-own", "ckr_made_up"):
        assert proxy.post(*opening(dialect), headers=bearing(wrong)).status_code == 401
        assert proxy.http.get(proxy.url + "/v1/models", headers=bearing(wrong)).status_code == 401
    assert len(provider.requests) == 1


@pytest.mark.parametrize("budget", [{"turns": 3}, {"tokens": 300_100}, {"usd": 0.7}])
def test_new_names_are_no_way_around_a_keys_budget(budget, serve, provider):
    provider.usage = (100_000, 1000)
    proxy = serve()
    limited, other = bearing(proxy.new_key("team", per="day", **budget)), bearing(proxy.new_key("other"))

    replies = [Conversation(proxy, prefix=f"/run/r{n}/session/s{n}", headers=limited).send() for n in range(5)]

    assert [reply.status_code for reply in replies] == [200, 200, 200, 400, 400]
    assert "key" in replies[-1].json()["error"]["message"]
    assert proxy.post("/v1/embeddings", {}, headers=limited).status_code == 403
    assert Conversation(proxy, headers=other).send().status_code == 200


@pytest.mark.parametrize("mode", ["enforce", "report"])
@pytest.mark.parametrize("prefix", ["", "/run/bot", "/session/s"])
def test_a_budget_holds_in_any_mode_and_starts_again_with_its_period(mode, prefix, serve):
    proxy = serve(f"default: allow\nmode: {mode}")
    headers = bearing(proxy.new_key("team", per="day", turns=1))
    conversation = Conversation(proxy, prefix=prefix, headers=headers)
    assert [conversation.send(keep_reply=False).status_code for _ in range(3)] == [200, 400, 400]

    proxy.sql("UPDATE key_usage SET day = day - 1")

    assert conversation.send().status_code == 200


def test_a_month_starts_on_its_first_day_in_utc():
    moments = [day * DAY - 1 for day in (1, 31, 32, 59, 60)]

    assert [Period.MONTH.first_day(now) for now in moments] == [0, 0, 31, 31, 59]
    assert [Period.MONTH.ends_at(now) / DAY for now in moments] == [31, 31, 59, 59, 90]


@pytest.mark.parametrize("prefix", ["", "/run/job", "/session/s", "/run/{id}", "/session/{session}"])
def test_one_keys_runs_are_never_joined_to_anothers(prefix, serve, provider):
    provider.always(call("get_order"))
    proxy = serve()
    ours, theirs = bearing(proxy.new_key("a")), bearing(proxy.new_key("b"))
    conversation = Conversation(proxy, prefix="" if "{" in prefix else prefix, headers=ours)
    run = proxy.run(conversation.send())
    conversation.headers = theirs
    conversation.path = prefix.format(id=run["id"], session=run["session"].replace("/", "%2F")) + CHAT

    other = proxy.run(conversation.answer().send())

    assert (other["key"], other["turns"]) == ("b", 1)
    assert other["session"] != run["session"]


def test_one_key_collects_neither_anothers_held_reply_nor_its_stored_one(serve, provider):
    provider.replies(call("get_order"), "Yours.", call("refund"), "Yours.")
    proxy = serve(ASK_ABOUT_REFUNDS)
    ours, theirs = bearing(proxy.new_key("a")), bearing(proxy.new_key("b"))
    Conversation(proxy, headers=ours | {"idempotency-key": "k"}).send()
    assert "Yours." in Conversation(proxy, headers=theirs | {"idempotency-key": "k"}).send().text

    Conversation(proxy, headers=ours).leave_waiting()
    proxy.decide("approve")

    assert "Yours." in Conversation(proxy, headers=theirs).send().text


def test_a_key_can_have_a_policy_of_its_own(serve, provider, tmp_path):
    (own := tmp_path / "own.yaml").write_text("version: 1\ndefault: deny")
    provider.always(call("get_order"))
    proxy = serve()
    strict, usual = bearing(proxy.new_key("a", policy=str(own))), bearing(proxy.new_key("b"))

    assert "Denied" in Conversation(proxy, headers=strict).send().text
    assert "Denied" not in Conversation(proxy, headers=usual).send().text
    own.write_text("version: 1\ndefault: allow")
    eventually(lambda: "Denied" not in Conversation(proxy, headers=strict).send().text)


def test_a_keys_policy_is_not_passed_over_for_a_sidecar_or_by_upkeep(serve, provider, collector, clock, tmp_path):
    own = "version: 1\ndefault: ask\nrecord: none\napprovals: {wait: 0s, expires: 0.5s}\nlimits: {run: {turns: 7}}"
    (tmp_path / "own.yaml").write_text(own)
    provider.always(call("refund", amount=5))
    collector.always(Raw(b'{"result": {"verdict": "allow"}}'))
    proxy = serve(sidecar=collector.url)

    response = Conversation(proxy, headers=bearing(proxy.new_key("a", policy=str(tmp_path / "own.yaml")))).send()

    assert "Not approved" in response.text
    assert proxy.run(response)["limits"] == {"turns": 7}
    clock.advance(1)
    assert eventually(lambda: proxy.approvals("expired"))[0]["args"] is None


def test_what_one_key_has_at_the_provider_is_not_open_to_another(serve, provider):
    proxy = serve(**HOLDING)
    ours, theirs = bearing(proxy.new_key("a")), bearing(proxy.new_key("b"))
    stored = proxy.post(*opening("responses"), headers=ours).json()["id"]
    path, continuing = opening("responses", previous_response_id=stored)

    assert [proxy.post(path, continuing, headers=each).status_code for each in (theirs, ours)] == [403, 200]
    for method, path in [("GET", "/v1/files"), ("GET", "/v1/files/f/content"), ("DELETE", f"/v1/responses/{stored}")]:
        assert proxy.http.request(method, proxy.url + path, headers=theirs).status_code == 403
    assert len(provider.requests) == 2


def test_a_route_does_not_hand_an_agents_key_to_another_host(serve, provider, collector):
    proxy = serve(upstreams=[provider.url, f"third={collector.url}"], routes={"gpt-*": "third"})

    proxy.post(*opening("chat"), headers=bearing("sk-own"))

    assert "authorization" not in collector.requests[0].headers


def test_a_key_whose_policy_is_gone_does_not_fall_back_on_the_proxys(serve, provider, tmp_path):
    (own := tmp_path / "own.yaml").write_text("version: 1\ndefault: deny")
    proxy = serve()
    headers = bearing(proxy.new_key("a", policy=str(own)))
    own.unlink()

    assert (Conversation(proxy, headers=headers).send().status_code, provider.requests) == (503, [])


def test_an_approver_decides_under_its_own_name_and_can_do_nothing_else(serve, provider, meanwhile):
    provider.replies(call("refund"))
    proxy = serve(ASK_ABOUT_REFUNDS)
    headers = bearing(proxy.new_key("on-call", approver=True))
    waiting = meanwhile(Conversation(proxy).send)
    (approval,) = eventually(proxy.approvals)

    def post(path, **body):
        return proxy.http.post(proxy.admin_url + path, headers=headers, json=body)

    assert [post(path).status_code for path in ("/api/keys", "/api/pause")] == [403, 403]
    assert post(f"/api/approvals/{approval['id']}/approve", by="someone else").json()["decided_by"] == "on-call"
    assert "refund" in waiting.result(10).text
    proxy.admin("/api/keys/on-call/revoke", "POST")
    assert proxy.http.get(proxy.admin_url + "/api/runs", headers=headers).status_code == 401


def test_no_key_is_stored_logged_traced_or_quoted(serve, provider, collector):
    content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    settings = HOLDING | {"environment": HOLDING["environment"] | collector.environment | content}
    proxy = serve("default: allow\nrecord: full", **settings)
    key = proxy.new_key("team")
    complaint = Raw(json.dumps({"error": {"message": f"Wrong key: {HELD}"}}).encode(), status=401)
    provider.replies(call("Bash", command="env"), call("Bash", command=f"echo {key} {HELD}"), complaint, complaint)
    provider.replies(Raw(complaint.body), stream_of(sse(chat_chunk({"content": "So"}), json.loads(complaint.body))))

    refusals = [
        Conversation(proxy, headers=bearing(key)).work(lambda: f"A={key}\nB={HELD}"),
        proxy.http.get(proxy.url + "/v1/models", headers=bearing(key)),
        proxy.post(*opening("chat"), headers=bearing(key + "x")),
        *(proxy.post(*opening("chat", stream), headers=bearing(key)) for stream in (False, True)),
    ]
    listed = proxy.admin("/api/keys").text + proxy.admin("/metrics").text
    proxy.stop()

    assert [each.status_code for each in refusals] == [401, 401, 401, 200, 200]
    traced = "".join(request.body.decode("latin-1") for request in collector.requests)
    assert "echo" in traced
    for text in (proxy.stored_text(), proxy.log, traced, listed, *(each.text for each in refusals)):
        assert key not in text
        assert HELD not in text


@pytest.mark.parametrize(
    "flag", ["--provider-key=openai=env:K", "--upstream=litellm:groq/x", f"--upstream=http://127.0.0.1:1?key={HELD}"]
)
def test_provider_keys_are_not_served_beyond_loopback_to_anyone(flag, tmp_path):
    result = run_command(tmp_path, "serve", "--host", "192.0.2.1", flag, K=HELD)

    assert result.returncode != 0
    assert "--require-key" in result.stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example:4100"}, 403),
        ({"sec-fetch-mode": "cors"}, 200),  # Node's fetch.
        ({"origin": "vscode-webview://1"}, 200),
        ({"origin": "https://mine.example"}, 200),
    ],
)
def test_a_request_that_a_web_page_could_have_made_is_refused(headers, status, serve):
    assert serve(allow_host=["mine.example"]).post(*opening("chat"), headers=headers).status_code == status


@pytest.mark.parametrize("saved", [b"sk-1", b"sk-1\r\n", b"\xef\xbb\xbf sk-1\n\n"])
def test_a_key_file_is_read_however_it_was_saved(saved, tmp_path):
    (tmp_path / "key").write_bytes(saved)

    assert read_provider_keys([f"OpenAI=file:{tmp_path / 'key'}"]) == {"openai": "sk-1"}


@pytest.mark.parametrize("spec", [HELD, f"openai={HELD}", f"openai=env:{HELD}", f"openai=file:{HELD}"])
def test_a_key_given_in_the_wrong_place_is_not_quoted(spec):
    with pytest.raises(SetupError) as raised:
        read_provider_keys([spec])

    assert HELD not in str(raised.value)


def test_keys_are_made_listed_and_revoked_from_the_command_line(serve, tmp_path):
    proxy = serve()
    by_store = {"CHECKREIN_STORE": proxy.store}
    by_port = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}

    for name, where in (("a", by_store), ("b", by_port)):
        key = run_command(tmp_path, "keys", "create", name, "--usd", 5, "--per", "day", **where).stdout.strip()
        assert Conversation(proxy, headers=bearing(key)).send().status_code == 200
        assert "already" in run_command(tmp_path, "keys", "create", name, **where).stderr
        assert run_command(tmp_path, "keys", "revoke", name, **where).returncode == 0
        assert Conversation(proxy, headers=bearing(key)).send().status_code == 401
    assert run_command(tmp_path, "keys", "list", **by_port).stdout.count("revoked") == 2
