"""Spend, its CSV, and sessions."""

import csv
import io
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from checkrein.admin.api.spreadsheets import as_text_cell
from tests.support.bodies import CHAT

FORMULA = '=HYPERLINK("x","é")'
TEAMS = {"sales": {"turns": 10}, "support": {}}


@pytest.fixture
def proxy(serve, provider):
    provider.always("Done.")
    proxy = serve(teams=TEAMS)
    keys = {"a": proxy.new_key("a", team="sales", usd=5), "b": proxy.new_key("b", team="support")}
    for number, (key, user, model) in enumerate(
        [("a", "ana", "gpt-4o"), ("a", "ana", "gpt-4o"), ("a", "-1+2", "gpt-4o-mini"), ("b", "bo", "home-brew")]
    ):
        headers = {"authorization": f"Bearer {keys[key]}", "x-checkrein-user": user}
        body = {"model": model, "messages": [{"role": "user", "content": str(number)}]}
        proxy.post(f"/session/{user}{CHAT}", body, headers=headers).raise_for_status()
    return proxy


def test_every_way_to_split_spend_adds_up_to_the_runs(proxy):
    runs = proxy.runs()
    usd = pytest.approx(sum(run["usd"] for run in runs))

    for by in ("day", "model", "workspace", "team", "user", "key", "agent"):
        spend = proxy.admin(f"/api/spend?by={by}&limit=1").json()
        parts = [*spend["items"], *filter(None, [spend["rest"]])]
        assert (sum(each["runs"] for each in parts), sum(each["usd"] for each in parts)) == (4, usd), by
        assert (spend["total"]["usd"], spend["total"]["priced"]) == (usd, "unknown"), by
    users = proxy.admin("/api/spend?by=user").json()["items"]
    assert [(each["name"], each["runs"]) for each in users] == [("ana", 2), ("-1+2", 1), ("bo", 1)]
    assert users[-1]["cost"] == "unknown"

    zone = ZoneInfo("Pacific/Chatham")
    days = {each["name"]: each["runs"] for each in proxy.admin(f"/api/spend?since=7d&zone={zone}").json()["items"]}
    assert days[str(datetime.fromisoformat(runs[0]["started_at"]).astimezone(zone).date())] >= 1
    past = proxy.admin(f"/api/spend?since=2026-04-04&until=2026-04-07&zone={zone}").json()["items"]
    assert [each["name"] for each in past] == ["2026-04-04", "2026-04-05", "2026-04-06"]
    for bad in ("by=colour", "since=1999-01-01", "zone=Nowhere", "taem=sales"):
        assert proxy.admin(f"/api/spend?{bad}").status_code == 400, bad

    budgets = proxy.admin("/api/spend?team=sales").json()["budgets"]
    assert [(each["scope"], each["unit"], each["limit"]) for each in budgets] == [
        ("team", "turns", 10),
        ("key", "usd", 5),
    ]
    assert (budgets[0]["remaining"], budgets[1]["used"]) == (7, usd)
    assert proxy.admin("/api/spend?team=support").json()["budgets"] == []

    export = proxy.admin("/api/spend.csv?by=user")
    rows = list(csv.DictReader(io.StringIO(export.content.decode("utf-8-sig"))))
    assert [(row["user"], row["priced"]) for row in rows] == [("ana", "exact"), ("'-1+2", "exact"), ("bo", "unknown")]
    assert (float(rows[0]["usd"]), rows[-1]["usd"]) == (users[0]["usd"], "")
    assert export.headers["content-disposition"].startswith("attachment")


def test_text_that_a_spreadsheet_would_run_or_rewrite_is_marked_as_text():
    for text in (FORMULA, "+1", "@SUM(A1)", " =1", "\uff1d1", "'x", "007", "1e5", "3-4", "50%", "1234567890123456789"):
        assert as_text_cell(text) == f"'{text}"
    for text in ("", "ana", "42", "7f3a", "/work/app", "a=b", "gpt-4o", 'é,"x"'):
        assert as_text_cell(text) == text
    assert as_text_cell("\t=1\r\n=2") == "\\t=1\\r\\n=2"


def test_sessions_are_listed_once_each_with_what_their_runs_add_up_to(proxy):
    first = proxy.admin("/api/sessions?limit=2").json()
    second = proxy.admin(f"/api/sessions?limit=2&cursor={first['next']}").json()

    listed = [(each["id"], each["totals"]["runs"]) for each in first["items"] + second["items"]]
    assert (listed, second["next"]) == ([("b/bo", 1), ("a/-1+2", 1), ("a/ana", 2)], None)
    assert proxy.admin("/api/sessions?user=ana").json()["items"] == second["items"]
    assert proxy.admin("/api/sessions/a/ana").json() == second["items"][0] | {"labels": []}
    assert second["items"][0]["latest_run"] == proxy.runs()[1]["id"]

    approver = {"authorization": f"Bearer {proxy.new_key('dana', approver=True, team='support')}"}

    def get(path):
        return proxy.http.get(f"{proxy.admin_url}/api/{path}", headers=approver)

    assert [each["id"] for each in get("sessions").json()["items"]] == ["b/bo"]
    assert [get(f"sessions/{id}").status_code for id in ("b/bo", "a/ana", "absent", "")] == [200, 404, 404, 404]
    assert (get("overview").json()["total"]["runs"], get("spend").json()["total"]["runs"]) == (1, 1)
    assert "ana" not in get("spend.csv?by=user").text
