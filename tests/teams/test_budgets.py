"""The budgets of teams and end users. The provider reports 120 tokens for each turn."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from checkrein.core.periods import DAY, Period
from checkrein.runs.accounts import team_account, user_account
from checkrein.store.opening import open_store
from tests.support.provider import Pause, call
from tests.support.proxy import ALLOW_ALL, eventually
from tests.teams.agents import agent, ask, bearing, events_of_all_runs, listed, message_of, statuses


def per_user(budget):
    return f"default: allow\nlimits: {{user: {{{budget}}}}}"


def warnings(proxy):
    return [(each["limit"], each["name"], each["used"]) for each in events_of_all_runs(proxy, "budget.nearly_spent")]


def test_a_teams_keys_share_its_budget_in_any_mode_and_other_teams_do_not(serve):
    proxy = serve("default: allow\nmode: report", teams={"support": {"turns": 3, "per": "day"}, "sales": {}})
    first, second = (proxy.new_key(name, team="support") for name in ("first", "second"))

    assert statuses(proxy, first, 2) + statuses(proxy, second, 2) == [200, 200, 200, 400]
    assert "its team's budget of turns is used up (limits.team.turns)" in message_of(ask(proxy, first))
    assert statuses(proxy, proxy.new_key("third", team="sales"), 4) == [200] * 4
    assert statuses(proxy, proxy.new_key("alone"), 1) == [200]

    support, sales = (listed(proxy, "teams")[name] for name in ("support", "sales"))
    assert support["used"] == {"turns": 3, "tokens": 360, "usd": pytest.approx(3 * 0.00045)}
    assert (support["remaining"], support["keys"], support["per"]) == ({"turns": 0}, ["first", "second"], "day")
    assert (sales["used"]["turns"], sales["remaining"], sales["priced"]) == (4, {}, "exact")


def test_a_teams_dollars_refuse_what_cannot_be_counted(serve):
    proxy = serve(teams={"support": {"usd": 5}})
    key = proxy.new_key("bot", team="support")

    assert "limits.team.usd cannot be kept" in message_of(ask(proxy, key, model="homemade"))
    embedding = proxy.post("/v1/embeddings", {"input": "x"}, headers=bearing(key))
    assert (embedding.status_code, "team has a budget" in message_of(embedding)) == (403, True)


def test_a_user_is_counted_within_one_team_or_else_one_key(serve):
    proxy = serve(per_user("turns: 2"), teams={"support": {}, "sales": {}})
    teams = {"first": "support", "second": "support", "third": "sales", "alone": None, "support": None}
    keys = {name: proxy.new_key(name, team=team) for name, team in teams.items()}

    assert statuses(proxy, keys["first"], 1, "ann") + statuses(proxy, keys["second"], 2, "ann") == [200, 200, 400]
    assert "(limits.user.turns)" in message_of(ask(proxy, keys["first"], "ann"))
    assert statuses(proxy, keys["first"], 1, "bob") == [200]
    for name in ("third", "alone", "support"):
        assert statuses(proxy, keys[name], 3, "ann") == [200, 200, 400]
    assert statuses(proxy, keys["first"], 2) + statuses(proxy, keys["second"], 1) == [200, 200, 400]


def test_a_users_budget_needs_no_keys_and_is_only_reported_in_report_mode(serve):
    proxy = serve(per_user("turns: 1"))
    assert statuses(proxy, None, 2, "ann", "/run/job") + statuses(proxy, None, 1, "bob", "/run/job") == [200, 400, 200]

    proxy.reload(per_user("turns: 1") + "\nmode: report")

    assert statuses(proxy, None, 1, "ann") == [200]
    assert [each["limit"] for each in events_of_all_runs(proxy, "limit.reported")] == ["limits.user.turns"]


def test_each_turn_of_a_run_is_charged_to_the_user_that_it_named(serve, provider, meanwhile):
    proxy, arrived = serve(per_user("tokens: 5000, per: day")), threading.Event()
    provider.replies([Pause(arrived), "For Ann."], "For Bob.", "For Bob.")
    slow = meanwhile(ask, proxy, None, "ann", "/run/shared")
    eventually(lambda: provider.requests)

    assert statuses(proxy, None, 2, "bob", "/run/shared") == [200, 200]
    proxy.reload(ALLOW_ALL)
    arrived.set()

    assert slow.result(10).status_code == 200
    spent = {account: tuple(sums) for account, *sums in proxy.sql("SELECT key, turns, tokens FROM user_usage")}
    assert spent == {user_account("", "", "ann"): (1, 120), user_account("", "", "bob"): (2, 240)}
    assert proxy.run()["user"] == "ann"


def test_raising_a_spent_budget_lets_the_same_conversation_go_on(serve, provider):
    provider.replies(call("get_order"), call("read_file"), "Done.")
    proxy = serve(per_user("turns: 1"))
    conversation = agent(proxy, proxy.new_key("bot", turns=2), "ann")
    conversation.send()

    assert "limits.user.turns" in message_of(conversation.answer().send())
    proxy.reload(per_user("turns: 9"))
    assert conversation.send().status_code == 200
    assert "limits.key.turns" in message_of(conversation.answer().send())
    assert proxy.admin("/api/keys/bot", "PATCH", turns=3).json()["remaining"] == {"turns": 1}
    assert "Done." in conversation.send().text


def test_each_budget_is_announced_once_at_four_fifths_and_again_once_raised(serve):
    proxy = serve(per_user("turns: 5"), teams={"support": {"tokens": 900}})
    key = proxy.new_key("bot", team="support", turns=10)

    statuses(proxy, key, 3, "ann")
    assert warnings(proxy) == []
    statuses(proxy, key, 3, "ann")
    assert warnings(proxy) == [("limits.user.turns", "ann", 4)]
    statuses(proxy, key, 2, "bob")
    assert warnings(proxy)[1:] == [("limits.team.tokens", "support", 720)]

    other = proxy.new_key("other", turns=1)
    statuses(proxy, other, 2)
    proxy.admin("/api/keys/other", "PATCH", turns=2)
    statuses(proxy, other, 2)
    assert warnings(proxy)[2:] == [("limits.key.turns", "other", 1), ("limits.key.turns", "other", 2)]


def test_the_budgets_of_a_run_and_a_session_are_announced_once_too(serve):
    proxy = serve("default: allow\nlimits: {run: {turns: 10}, session: {turns: 15}}")

    statuses(proxy, None, 9, prefix="/run/first/session/s")
    statuses(proxy, None, 3, prefix="/run/second/session/s")
    statuses(proxy, None, 1, prefix="/run/third/session/s")

    assert warnings(proxy) == [("limits.run.turns", "", 8), ("limits.session.turns", "", 12)]


def test_only_what_no_period_needs_of_users_is_forgotten(tmp_path):
    now, accounts = time.time(), ["bot", team_account("support"), user_account("support", "bot", "ann")]
    with closing(open_store(tmp_path / "store.db")) as store, store.session() as repo:
        for days_ago in (30, 33):
            repo.add_usage(accounts, now - days_ago * DAY, 1, 0, 0)
            repo.is_first_warning("bot", f"turns {days_ago}", now - days_ago * DAY)

        repo.forget_past_periods(now)

        assert [repo.spent_by(each, Period.DAY, now - 40 * DAY).turns for each in accounts] == [2, 2, 1]
        assert [repo.is_first_warning("bot", f"turns {days_ago}", now) for days_ago in (30, 33)] == [False, True]


@pytest.mark.parametrize("engine", ["postgres"])
def test_two_replicas_admit_exactly_a_teams_and_a_users_limit_out_of_hundreds(serve, postgres, provider):
    settings = {"store": postgres.new_database(), "teams": {"capped": {"turns": 37}, "open": {}}, "environment": {}}
    with ThreadPoolExecutor() as pool:
        proxies = list(pool.map(lambda _: serve(per_user("turns: 23"), **settings), range(2)))
    keys = {team: [proxies[0].new_key(f"{team}{each}", team=team) for each in range(5)] for team in ("capped", "open")}
    provider.always([Pause(0.05), "Done."])

    def send(number):
        team, user = ("capped", f"user{number}") if number // 2 % 2 else ("open", "ann")
        return team, ask(proxies[number % 2], keys[team][number % 5], user).status_code

    with ThreadPoolExecutor(100) as pool:
        outcomes = Counter(pool.map(send, range(400)))

    assert outcomes == {("capped", 200): 37, ("capped", 400): 163, ("open", 200): 23, ("open", 400): 177}
    assert len(provider.requests) == 60
    assert listed(proxies[1], "teams")["capped"]["used"]["tokens"] == 37 * 120
    assert proxies[0].sql("SELECT count(*) FROM events WHERE type = 'budget.nearly_spent'") == [(2,)]
