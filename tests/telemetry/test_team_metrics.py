"""Metrics by team."""

from prometheus_client.parser import text_string_to_metric_families

from checkrein.telemetry.metrics import Metrics
from checkrein.telemetry.store_gauges import BudgetLevel, StoreReading
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually


def by(label, name, text, **only):
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    chosen = (each for each in samples if each.name == f"checkrein_{name}" and only.items() <= each.labels.items())
    return {each.labels.get(label): each.value for each in chosen}


def test_use_budgets_and_waits_are_told_apart_by_team(serve, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS, teams={"support": {"turns": 10}, "idle": {"usd": 5}})
    keys = {"bot": proxy.new_key("bot", team="support", turns=4), "loner": proxy.new_key("loner")}
    for name in ("bot", "bot", "loner"):
        Conversation(proxy, headers={"authorization": f"Bearer {keys[name]}"}).send().raise_for_status()
    provider.replies(call("refund"))
    held = meanwhile(Conversation(proxy, "Refund me.", headers={"authorization": f"Bearer {keys['bot']}"}).send)
    eventually(proxy.approvals)

    text = proxy.admin("/metrics").text

    assert by("team", "runs_started_total", text) == {"support": 3, "idle": 0, None: 1}
    assert by("team", "tokens_total", text, direction="input") == {"support": 300, None: 100}
    assert by("team", "budget_remaining", text, scope="team") == {"support": 7, "idle": 5}
    assert by("key", "budget_remaining", text, scope="key", team="support", unit="turns") == {"bot": 1}
    assert by("key", "budget_limit", text, scope="key") == {"bot": 4}
    assert by("team", "team_approvals_pending", text) == {"support": 1, "idle": 0}
    assert "\ncheckrein_approvals_pending 1.0\n" in text
    assert "\ncheckrein_denials_total 0.0\n" in text
    proxy.decide("approve")
    held.result(30)


def test_teams_and_keys_are_bounded_and_the_emptiest_budgets_are_kept():
    metrics = Metrics()
    metrics.start_team_series(f"team-{n}" for n in range(250))
    metrics.store_gauges.note(
        StoreReading({}, [BudgetLevel("", f"{n}", {"usd": 999}, {"usd": 999 - n}) for n in range(999)])
    )

    text = metrics.render().decode()

    assert len(by("team", "denials_total", text).keys() - {None}) == 200
    assert set(by("key", "budget_remaining", text).values()) == set(range(1, 201))
    metrics.store_gauges.note(None)
    assert by("key", "budget_remaining", metrics.render().decode()) == {}
