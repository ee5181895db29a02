"""Nothing that a key's policy says loosens the baseline, through a real proxy."""

import pytest

from checkrein.core.errors import SetupError
from checkrein.core.masking import MASK
from tests.support.bodies import Conversation
from tests.support.provider import Provider, Raw, call
from tests.support.proxy import ALLOW_ALL, ASK_ABOUT_REFUNDS, NO_DELETES, eventually, run_command
from tests.text_calls.agents import ReActAgent, action
from tests.text_calls.models import ChatModel

REPORT = f"{ALLOW_ALL}\nmode: report\n"
IN_CHAT = "approvals: {in_chat: true}\n"
DELETION, SECRET = call("delete_order", id=7), "ghp_" + "a1B2" * 9


def said(response):
    return response.json()["choices"][0]["message"]["content"] if response.is_success else response.text


def calls_in(response):
    return response.is_success and response.json()["choices"][0]["message"].get("tool_calls")


def test_a_denial_holds_for_every_key_and_says_which_file_decided(company, provider, tmp_path):
    firm = company(f"{NO_DELETES}mode: report", teams={"support": {}})
    proxy, revision = firm.proxy, firm.described()["revision"]
    provider.always(DELETION)
    loosening = [REPORT, f"{ALLOW_ALL}\nrules: [{{id: no-deletes, effect: allow, tools: delete_*}}]\non_deny: steer"]
    with_no_key = Conversation(proxy).send()
    in_a_team = Conversation(proxy, headers={"authorization": f"Bearer {proxy.new_key('a', team='support')}"})

    for response in (with_no_key, in_a_team.send(), *(firm.talk(each).send() for each in loosening)):
        assert not calls_in(response)
        assert 'rule "no-deletes" in company.yaml' in said(response)
        decided = {
            (each["policy"], each["revision"], each["baseline"]) for each in firm.events(response, "call.decided")
        }
        assert decided == {(firm.path, revision, True)}
    shown = run_command(tmp_path, "runs", "show", proxy.run(response)["id"], "--store", proxy.store).stdout
    assert f"(rule no-deletes in the baseline {firm.path})" in shown

    provider.always(call("get_order", id=7))
    (decided,) = firm.events(firm.talk("default: deny").send(), "call.decided")
    assert (decided["verdict"], decided["policy"].endswith("key2.yaml"), decided["baseline"]) == ("deny", True, False)


def test_a_baseline_that_does_not_load_is_refused_at_the_start_and_ignored_later(company, provider):
    with pytest.raises(SetupError, match=r"company\.yaml:3"):
        company(f"{ALLOW_ALL}\nrulez: []")
    firm = company(ALLOW_ALL)
    provider.always(DELETION)
    assert calls_in(firm.talk(ALLOW_ALL).send())

    firm.edit(NO_DELETES)
    firm.edit("default: maybe")

    assert not calls_in(firm.talk(ALLOW_ALL).send())
    policy = firm.proxy.admin("/api/policy?key=key0").json()
    assert (policy["error"], policy["baseline"]["error"]["stands"]) == (None, True)
    explained = firm.proxy.admin("/api/policy/explain", "POST", tool="delete_order", key="key0").json()
    assert (explained["verdict"], explained["policy"]) == ("deny", firm.path)
    assert [each["verdict"] for each in explained["policies"]] == ["deny", "allow"]


def test_the_policy_routes_answer_a_teams_approver_for_that_team_alone(company, tmp_path):
    (tmp_path / "a.yaml").write_text("version: 1\ndefault: ask")
    proxy = company(NO_DELETES, teams={"a": {"policy": str(tmp_path / "a.yaml")}, "b": {}}).proxy
    approver = {"authorization": f"Bearer {proxy.new_key('lead', team='a', approver=True)}"}
    proxy.new_key("of-b", team="b")

    def get(query=""):
        return proxy.http.get(f"{proxy.admin_url}/api/policy{query}", headers=approver)

    assert (get().json()["default"], get().json()["baseline"]["rules"][0]["id"]) == ("ask", "no-deletes")
    assert [get(each).status_code for each in ("?key=of-b", "?key=nobody", "?team=b")] == [404, 404, 403]
    explained = proxy.http.post(f"{proxy.admin_url}/api/policy/explain", json={"tool": "x"}, headers=approver)
    assert explained.json()["verdict"] == "ask"
    assert [proxy.admin(f"/api/policy?team={each}").status_code for each in "ac"] == [200, 404]


@pytest.mark.parametrize("answer", [Raw(b'{"result": {"effect": "allow"}}'), Raw(b"", 500)], ids=["allows", "is down"])
def test_a_sidecar_does_not_take_the_baselines_place(company, provider, answer):
    with Provider() as sidecar:
        sidecar.always(answer)
        firm = company(NO_DELETES, REPORT, sidecar=sidecar.url)
        provider.replies(DELETION, call("get_order", id=7))

        assert "no-deletes" in said(Conversation(firm.proxy).send())
        assert calls_in(Conversation(firm.proxy, "Look it up.").send())


def test_labels_and_facts_of_the_same_name_are_not_shared(company, provider):
    def policy(labelling, total):
        return f"""{ALLOW_ALL}
facts: {{total: {{tools: get_order, value: {total}}}, paid: {{tools: refund, add: args.amount}}}}
rules:
  - {{tools: {labelling}, label: seen}}
  - {{id: leak, effect: deny, tools: send, labelled: seen}}
  - {{id: over, effect: deny, tools: refund, unless: 'fact("paid") + double(args.amount) <= fact("total")'}}
"""

    firm = company(policy("fetch", "result.total"))
    own = policy("get_order", "1000").replace("{id: leak, effect: deny", "{id: leak, effect: allow")
    refund = call("refund", amount=60)
    for steps, rule in (([refund, refund], "over"), ([call("send"), call("fetch"), call("send")], "leak")):
        provider.replies(call("get_order"), *steps)

        response = firm.talk(own).work(lambda: '{"total": 100}')

        assert f'"{rule}" in company.yaml' in said(response)
        assert len(firm.events(response, "call.released")) == len(steps)


@pytest.mark.parametrize(
    ("limits", "limit"),
    [
        ("limits: {run: {turns: 2}}", "limits.run.turns"),
        ("limits: {session: {per_tool: {poll: 1}}}", "limits.session.per_tool.poll"),
        ("limits: {run: {usd: 0.001}}", "limits.run.usd"),
        ("limits: {user: {turns: 2}}", "limits.user.turns"),
        ("repeats: {stop: 3}", "repeats.stop"),
    ],
)
def test_a_limit_holds_whatever_the_mode_prices_and_limits_of_the_key(company, provider, limits, limit):
    firm = company(f"{ALLOW_ALL}\n{limits}")
    provider.always(call("poll"))
    own = "prices: {'*': {input: 0, output: 0}}\nrepeats: {ignore: poll}\n"

    for policy in (
        f"{REPORT}{own}limits: {{run: {{tool_calls: 0}}}}",
        f"{ALLOW_ALL}\n{own}limits: {{run: {{turns: 25}}}}",
    ):
        response = firm.talk(policy).work()

        (stopped,) = firm.events(response, "run.stopped")
        assert (response.status_code, stopped["limit"], stopped["policy"]) == (400, limit, firm.path)


def test_a_baseline_with_no_limits_leaves_them_to_the_key(company, provider):
    provider.replies(*[call("poll")] * 7, "Done.")
    conversation = company(NO_DELETES).talk(f"{ALLOW_ALL}\nrepeats: {{ignore: poll}}\noutputs: {{max_chars: null}}")

    assert said(conversation.work(lambda: "x" * 40_000)) == "Done."
    assert provider.requests[-1].json["messages"][-1]["content"] == "x" * 40_000


def test_requests_prices_and_answers_are_judged_by_the_baseline_alone(company, provider):
    firm = company(f"""{ALLOW_ALL}
limits: {{run: {{usd: 5}}, turn: {{output_tokens: 100}}}}
requests: [{{id: no-old, effect: deny, models: gpt-3*}}, {{id: no-search, effect: deny, hosted_tools: web_search*}}]
answer: {{accept: '!answer.contains("BAD")'}}""")
    key = {"authorization": "Bearer " + firm.key(f"{REPORT}prices: {{homemade: {{input: 0, output: 0}}}}")}
    provider.always("A BAD answer.")

    def ask(model, **more):
        body = {"model": model, "messages": [{"role": "user", "content": "Hello"}], **more}
        return firm.proxy.post("/v1/chat/completions", body, headers=key)

    assert firm.events(ask("gpt-3.5-turbo"), "request.refused")[0]["policy"] == firm.path
    assert "no-search" in ask("gpt-4o", web_search_options={}).text
    assert "has no price" in ask("homemade").text
    rejected = ask("gpt-4o", max_tokens=5000, stream=True).text
    assert ("BAD" in rejected, "answer.accept" in rejected) == (False, True)
    assert [each.json["max_tokens"] for each in provider.requests] == [100]


def test_results_are_masked_and_capped_beside_a_policy_in_report_mode(company, provider):
    firm = company(f"{ALLOW_ALL}\noutputs: {{redact: true, max_chars: 500}}")
    for policy in (REPORT, f"{ALLOW_ALL}\noutputs: {{redact: false, tools: {{read: null}}}}"):
        provider.replies(call("read"), "Done.")

        firm.talk(policy).work(lambda: f"{SECRET} {'word ' * 500}")

        result = provider.requests[-1].json["messages"][-1]["content"]
        assert SECRET not in result
        assert len(result) <= 500


def test_a_keys_secrets_hide_nothing_from_the_baselines_judge(company, provider):
    with Provider() as judge:
        judge.always(lambda request: Raw(b'{"flagged": %s}' % (b"true" if b"BAD" in request.body else b"false")))
        firm = company(f"{ALLOW_ALL}\nchecks: [{{id: bad, of: call, url: '{judge.url}/check', effect: deny}}]")
        provider.replies(call("send", text="BAD"), call("send", text="fine"))
        own = f"{REPORT}outputs: {{secrets: BAD}}"

        assert '"bad" in company.yaml' in said(firm.talk(own).send())
        assert calls_in(firm.talk(own).send())


def test_text_calls_are_judged_whatever_the_key_says_of_them(company, provider):
    firm = company(NO_DELETES)
    hiding = "{formats: [{family: lines, call: 'Action:', input: 'Action Input:', final_tools: delete_order}]}"
    provider.always(action("delete_order", id=7))
    for text_calls in ("off", hiding):
        firm.proxy.reload(f"{ALLOW_ALL}\ntext_calls: {text_calls}")
        agent = ReActAgent(ChatModel(firm.proxy.url, streams=True))

        assert "no-deletes" in agent.run("Cancel it.")
        assert agent.ran == []


def test_the_chat_answers_the_keys_questions_and_not_the_baselines(company, provider):
    firm = company(f"{ASK_ABOUT_REFUNDS}approvals: {{wait: 0}}")
    own = f"{ALLOW_ALL}\n{IN_CHAT}rules: [{{effect: ask, tools: [send, refund]}}]"
    provider.replies(call("send"), call("refund", amount=5), "Done.", call("send"))

    mail, refund, late = (firm.talk(own) for _ in range(3))

    assert "Approval needed" in said(mail.send())
    assert calls_in(mail.say("yes").send())
    assert "Not approved yet" in said(refund.send())
    assert not calls_in(refund.say("yes").send())
    assert [each["policy"] for each in firm.proxy.approvals()] == [firm.path]

    assert "Approval needed" in said(late.send())
    firm.edit("default: ask\napprovals: {wait: 0}")
    assert "Not approved yet" in said(late.say("yes").send())


def test_approving_a_keys_rule_for_the_run_does_not_cover_the_baselines_of_that_name(company, provider, meanwhile):
    firm = company(f"{ALLOW_ALL}\nrules: [{{id: refunds, effect: ask, tools: refund, when: args.amount > 100}}]")
    provider.replies(*(call("refund", amount=each) for each in (5, 6, 500)))
    response = meanwhile(firm.talk(ASK_ABOUT_REFUNDS).work)

    assert firm.proxy.decide("approve", scope="run")["args"] == {"amount": 5}
    assert firm.proxy.decide("reject")["args"] == {"amount": 500}
    assert "A person rejected it" in said(response.result(20))


def test_a_held_call_is_judged_by_the_baseline_as_it_is_when_a_person_decides(company, provider, meanwhile):
    firm = company(ALLOW_ALL, ASK_ABOUT_REFUNDS)
    provider.replies(call("refund", amount=5))
    response = meanwhile(Conversation(firm.proxy).send)
    (asked,) = eventually(firm.proxy.approvals)

    firm.edit("default: deny")
    firm.proxy.admin(f"/api/approvals/{asked['id']}/approve", "POST")

    assert '"default" in company.yaml' in said(response.result(20))


def test_replay_and_exec_take_a_baseline(company, provider, tmp_path):
    firm = company(NO_DELETES)
    provider.replies(DELETION)
    Conversation(firm.proxy).send()
    replay = ["policy", "replay", firm.proxy.policy_path, "--store", firm.proxy.store]

    assert "1 of 1 verdict would" in run_command(tmp_path, *replay).stdout
    assert "0 of 1 verdict would" in run_command(tmp_path, *replay, "--baseline", firm.path).stdout
    assert (
        "missing.yaml" in run_command(tmp_path, "exec", "--baseline", "missing.yaml", "--admin-port", 0, "true").stderr
    )


def test_a_steered_model_is_judged_by_the_baseline_at_each_try(company, provider):
    firm = company(NO_DELETES)
    provider.replies(DELETION, call("delete_user", id=7), call("get_order", id=7))

    response = firm.talk(f"{REPORT}on_deny: steer").send()

    assert [each["function"]["name"] for each in calls_in(response)] == ["get_order"]
    assert [each["baseline"] for each in firm.events(response, "call.decided")] == [True, True, False]


def test_what_a_keys_policy_trusts_grounds_nothing_for_the_baseline(company, provider):
    def trusting(places):
        return f"{ALLOW_ALL}\nrules: [{{id: known, tools: send, grounded: {{args: to, in: {places}}}}}]"

    provider.replies(call("fetch"), call("send", to="ann@example.com"), call("send", to="bob@example.com"))
    firm = company(trusting("user"))

    response = firm.talk(trusting("[user, fetch]"), "Write to ann@example.com").work(lambda: "bob@example.com")

    assert '"known" in company.yaml' in said(response)
    assert [each["tool"] for each in firm.events(response, "call.released")] == ["fetch", "send"]


def test_a_keys_secrets_hide_nothing_from_the_baselines_approver_and_stay_out_of_the_webhook(company, provider):
    with Provider() as hook:
        hook.always(Raw(b"ok"))
        baseline = f"{ASK_ABOUT_REFUNDS}approvals: {{wait: 0}}\noutputs: {{secrets: 'pin-[0-9]+'}}"
        firm = company(baseline, webhook=hook.url, webhook_arguments=True)
        own = f"{ALLOW_ALL}\noutputs: {{secrets: 'acct-[0-9]+'}}\nrules: [{{effect: ask, tools: [refund, send]}}]"
        for tool in ("refund", "send"):
            provider.replies(call(tool, to="acct-666", code="pin-1234"))
            firm.talk(own).send()

        shown = [each["args"] for each in firm.proxy.approvals()]
        eventually(lambda: len(hook.requests) == 4)

    assert shown == [{"to": "acct-666", "code": MASK}, {"to": MASK, "code": MASK}]
    assert [each.json["args"] for each in hook.requests if "args" in each.json] == [shown[1]] * 2
    assert not any(b"acct-666" in each.body for each in hook.requests)


def test_the_baselines_limit_of_provider_errors_and_its_warning_hold_beside_looser_ones(company, provider):
    firm = company(f"{ALLOW_ALL}\nlimits: {{provider_errors: 2, warn_at: 0.5, run: {{turns: 4}}}}")
    for number, mode in enumerate([ALLOW_ALL, REPORT]):
        own = f"{mode}\nlimits: {{provider_errors: null, warn_at: null}}"
        provider.replies(*[Raw(b"{}", 500)] * 2)
        failing = firm.talk(own, **{"x-checkrein-run": f"failing-{number}"})

        *_, last = (failing.send() for _ in range(3))

        (stopped,) = firm.events(last, "run.stopped")
        assert (stopped["limit"], stopped["policy"]) == ("limits.provider_errors", firm.path)

        provider.replies(call("get_order"), "Done.")
        assert said(firm.talk(own).work()) == "Done."
        assert "50% of its budget of turns" in provider.requests[-1].body.decode()
