"""Every route of the admin port, tried as every role of two teams."""

import json
import re
from contextlib import ExitStack
from itertools import permutations, product
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.roles import Audience
from tests.support.admin_clients import admin_client, sign_in
from tests.support.admin_routes import BODIES, OPERATORS, ROUTES
from tests.support.company import NO_TEAM, TEAMS, Company
from tests.support.provider import call
from tests.support.proxy import TOKEN

OF_A_TEAM = [route for route, roles in ROUTES.items() if roles == OPERATORS and route != "POST /api/sign-out"]
UNKNOWN = SimpleNamespace(
    run="run_" + "0" * 21,
    run_name="none",
    session="no/ne",
    approval="apr_" + "0" * 21,
    name="no-bot",
    revision="0" * 12,
    seq="999",
)


@pytest.fixture
def company(serve, provider, tmp_path_factory):
    """Its `clients` has each role twice: with a bearer token, and with whatever cookie that token gets."""
    company = Company(serve, provider, tmp_path_factory.mktemp("policies"))
    tokens = {"admin": TOKEN, "agent": company.agent_keys["alpha"], "nobody": "", **company.approver_keys}
    company.clients = {}
    with ExitStack() as stack:
        for role, token in tokens.items():
            bearer, browser = (stack.enter_context(admin_client(company.proxy)) for _ in range(2))
            bearer.headers["authorization"] = f"Bearer {token}".strip()
            assert sign_in(browser, token=token).is_success == (role in OPERATORS)
            company.clients[role] = bearer, browser
        company.paths = company.proxy.admin("/api/openapi.json").json()["paths"]
        yield company


def send(client, route, things=UNKNOWN, query=None, **body):
    method, path = route.split()
    path = path.replace("/console", "/console/index.html").format(**vars(things))
    with client.stream(method, path, params=query, json=BODIES.get(route, {}) | body or None) as response:
        if response.headers["content-type"] != "application/jsonl":  # That lasts until the client hangs up.
            response.read()
    client.cookies.clear()
    return response


def parameters(company, route):
    """The schema of each in its query."""
    method, path = route.split()
    described = company.paths[path][method.lower()]["parameters"]
    return {each["name"]: each["schema"] for each in described if each["in"] == "query"}


def stored(company):
    """Less what background jobs write: the index of runs, and loads of policies."""
    tables = ("events", "approvals", "holds", "keys", "switches", "session_notes", "spent_tickets")
    queries = ["SELECT id, state, seq, team FROM runs", *(f"SELECT * FROM {table}" for table in tables)]
    queries.append("SELECT * FROM audit WHERE role <> 'proxy'")
    return {query: sorted(company.proxy.sql(query), key=repr) for query in queries}


def test_each_route_is_open_to_its_roles_and_no_others(company):
    company.proxy.runs()  # Most routes are built at the first such request.
    app = company.proxy._proxy._admin_app
    while not hasattr(app, "routes"):
        app = app._app
    served = {
        f"{method} {each.path.replace(':path', '')}"
        for each in app.routes
        for method in getattr(each, "methods", {"GET"}) - {"HEAD"}
    }
    assert served == ROUTES.keys()
    things = company.work("alpha")
    before = stored(company)

    for (route, roles), (role, clients) in product(ROUTES.items(), company.clients.items()):
        if role not in roles:
            statuses = [send(client, route, things).status_code for client in clients]
            assert statuses == [403 if role in OPERATORS else 401] * 2, (route, role)
    assert stored(company) == before

    for route, roles in ROUTES.items():
        for role in sorted(roles - {"bravo"}):
            for client in company.clients[role]:
                status = send(client, route, things).status_code
                assert status == 200 or (status == 409 and not route.startswith("GET")), (route, role)


def test_what_is_another_teams_is_answered_like_what_does_not_exist(company):
    things = {owner: company.work(owner) for owner in (*TEAMS, NO_TEAM)}
    before = stored(company)

    def answers(client, route, named, team):
        """To each way of naming them, with those names taken out."""
        by_prefix = vars(named) | {"run": named.run[:-2], "approval": named.approval[4:-2]}
        spellings = [named, SimpleNamespace(**by_prefix), SimpleNamespace(**vars(named) | {"run": named.run_name})]
        filters = {"key": named.name, "team": team, "run": named.run, "session": named.session, "target": named.name}
        filters |= {"user": f"{team}-customer", "rule": f"{team}-deletes", "tool": f"{team}_delete", "q": team}
        filters["follow"] = named.approval
        if "{" in route:
            distinct = {route.format(**vars(each)): each for each in spellings}
            responses = [send(client, route, each) for each in distinct.values()]
        else:
            responses = [
                send(client, route, query={name: filters[name]})
                for name in sorted(filters.keys() & parameters(company, route))
            ]
        if route.endswith("/explain"):
            responses.append(send(client, route, key=named.name))
        words = {*vars(named).values(), *by_prefix.values()} - {named.seq}
        names = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return [(each.status_code, timeless(re.sub(names, "NAME", each.text))) for each in responses]

    for viewer, route in product(TEAMS, OF_A_TEAM):
        bearer, browser = company.clients[viewer]
        expected = answers(bearer, route, UNKNOWN, "absent")
        (other,) = set(TEAMS) - {viewer}
        for client, owner in ((bearer, other), (browser, other), (bearer, NO_TEAM)):
            assert answers(client, route, things[owner], owner) == expected, (viewer, owner, route)
    assert stored(company) == before


def test_nothing_that_a_team_sees_depends_on_what_others_do(company):
    def view(team, things):
        """Each route with each choice that it offers, and by names and prefixes that other teams' runs have too."""
        seen, choices = {}, company.proxy.admin("/api/openapi.json").json()["components"]["schemas"]
        for route in OF_A_TEAM:
            if route.startswith("POST /api/approvals"):
                continue
            queries = [{}, {"limit": 1}] if "limit" in parameters(company, route) else [{}]
            for name, schema in parameters(company, route).items():
                options = choices.get(schema.get("$ref", "").rpartition("/")[2], schema).get("enum", ())
                queries += [{name: each} for each in options]
            for query in queries:
                response = send(company.clients[team][len(seen) % 2], route, things, query).raise_for_status()
                seen[route, str(query)] = timeless(response.text)
        for path in ("runs/nightly", "runs/nightly/events", "runs?cursor=run_z", "approvals?cursor=apr_z"):
            seen[path] = timeless(company.clients[team][0].get(f"/api/{path}").raise_for_status().text)
        return seen

    for team, other in permutations(TEAMS):
        things = company.work(team)
        before = view(team, things)

        company.work(other)
        company.work(NO_TEAM)
        company.proxy.new_key(f"{other}-second", team=other)

        assert view(team, things) == before
        assert [route for route, text in before.items() if re.search(f"{other}|{NO_TEAM}", str(text))] == []
        assert f"{team}-customer" in str(before["GET /api/runs", "{}"])
    everything = send(company.clients[NO_TEAM][0], "GET /api/runs").json()["items"]
    assert {run["team"] for run in everything} == {*TEAMS, ""}


def test_a_prefix_is_not_made_ambiguous_by_another_teams_ids(company):
    company.work("bravo")
    company.converse("alpha", "only", call("refund"))

    for path in ("/api/runs/run_", "/api/approvals/apr_"):
        assert [company.clients[role][0].get(path).status_code for role in ("alpha", "admin")] == [200, 409]


def test_a_key_that_moves_takes_nothing_of_its_old_team_along(company):
    old = company.work("alpha")
    company.proxy.admin("/api/keys/alpha-bot", "PATCH", team="bravo").raise_for_status()

    new = company.proxy.run(company.converse("alpha", old.run_name, call("get_order", id="moved")))

    alpha, bravo = (company.clients[team][0] for team in TEAMS)
    assert (new["session"], new["team"]) == (old.session, "bravo")
    assert [each["id"] for each in bravo.get("/api/runs").json()["items"]] == [new["id"]]
    assert bravo.get("/api/approvals").json()["items"] == []
    assert bravo.get(f"/api/sessions/{old.session}").json()["totals"]["runs"] == 1
    assert alpha.get(f"/api/runs/{old.run_name}").json()["id"] == old.run
    assert alpha.get(f"/api/runs/{old.run}/facts").status_code == 403
    assert bravo.get(f"/api/runs/{new['id']}/facts").status_code == 403
    for path in (f"approvals/{old.approval}", f"approvals/{old.approval}/story", f"runs/{old.run}/story"):
        assert "bravo" not in alpha.get(f"/api/{path}").raise_for_status().text
    assert "changed teams" in alpha.get(f"/api/approvals/{old.approval}/remedies").json()["note"]


def test_a_route_cannot_be_declared_without_its_reply_or_its_care_for_teams():
    async def with_no_reply():
        """Lists."""

    async def with_no_team() -> BaseModel:
        """Lists."""

    for handler, problem in ((with_no_reply, "annotate the model"), (with_no_team, "keep an approver to their team")):
        with pytest.raises(TypeError, match=problem):
            Endpoints().get("/api/things", Audience.TEAM)(handler)


def timeless(text):
    """Less what the clock alone changes: times, and which bucket of a series a count is in."""

    def settle(fields):
        if fields.get("name") == "Time":  # The gauge of an open run.
            return None
        return {
            name: sorted(filter(None, value)) if is_series(value) else value
            for name, value in fields.items()
            if name not in ("times", "since", "until", "now")
        }

    def is_series(value):
        return isinstance(value, list) and all(isinstance(each, int | float | None) for each in value)

    return json.loads(text, object_hook=settle) if text.startswith("{") else text
