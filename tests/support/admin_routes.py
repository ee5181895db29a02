"""Every route of the admin port, in an order in which each can succeed, and the least body that each needs."""

from tests.support.company import NO_TEAM, TEAMS
from tests.support.proxy import TOKEN

ADMIN = {"admin"}
ALL_TEAMS = {*ADMIN, NO_TEAM}
OPERATORS = {*ALL_TEAMS, *TEAMS}
ANYONE = {*OPERATORS, "agent", "nobody"}

# Who may use each route. This is written apart from the routes' own declarations, so that it checks them.
ROUTES = {
    "GET /": ANYONE,
    "GET /console": ANYONE,
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /metrics": ANYONE,
    "GET /api/single-sign-on": ANYONE,
    "POST /api/sign-in": ANYONE,
    "GET /api/me": OPERATORS,
    "GET /api/openapi.json": OPERATORS,
    "GET /api/runs": OPERATORS,
    "GET /api/runs/{run}": OPERATORS,
    "GET /api/runs/{run}/events": OPERATORS,
    "GET /api/runs/{run}/facts": OPERATORS,
    "GET /api/runs/{run}/story": OPERATORS,
    "GET /api/runs/{run}/calls/{seq}/remedies": OPERATORS,
    "GET /api/runs/{run}/changes": ADMIN,
    "GET /api/report": OPERATORS,
    "GET /api/overview": OPERATORS,
    "GET /api/spend": OPERATORS,
    "GET /api/spend.csv": OPERATORS,
    "GET /api/sessions": OPERATORS,
    "GET /api/sessions/{session}": OPERATORS,
    "GET /api/teams": OPERATORS,
    "GET /api/audit": OPERATORS,
    "GET /api/policy": OPERATORS,
    "GET /api/policy/revisions/{revision}": OPERATORS,
    "GET /api/policy/files": OPERATORS,
    "POST /api/policy/explain": OPERATORS,
    "POST /api/policy/trial": OPERATORS,
    "GET /api/approvals": OPERATORS,
    "GET /api/approvals/queue": OPERATORS,
    "GET /api/approvals/{approval}": OPERATORS,
    "GET /api/approvals/{approval}/story": OPERATORS,
    "GET /api/approvals/{approval}/remedies": OPERATORS,
    "POST /api/approvals/{approval}/approve": OPERATORS,
    "POST /api/approvals/{approval}/reject": OPERATORS,
    "GET /api/sandbox": ALL_TEAMS,
    "POST /api/sessions/{session}/task": ADMIN,
    "GET /api/sessions/{session}/task": ALL_TEAMS,
    "POST /api/sessions/{session}/workspace": ADMIN,
    "POST /api/sessions/{session}/launch": ADMIN,
    "POST /api/sessions/{session}/end": ADMIN,
    "POST /api/runs/{run}/cancel": ADMIN,
    "POST /api/sessions/{session}/cancel": ADMIN,
    "POST /api/pause": ADMIN,
    "POST /api/resume": ADMIN,
    "GET /api/keys": ADMIN,
    "POST /api/keys": ADMIN,
    "PATCH /api/keys/{name}": ADMIN,
    "POST /api/keys/{name}/rotate": ADMIN,
    "POST /api/keys/{name}/revoke": ADMIN,
    "POST /api/sign-out": OPERATORS,
}
BODIES = {
    "POST /api/sign-in": {"token": TOKEN},
    "POST /api/policy/explain": {"tool": "refund"},
    "POST /api/policy/trial": {"tool": "refund"},
    "POST /api/sessions/{session}/task": {"accept": "true"},
    "POST /api/sessions/{session}/workspace": {"workspace": "/no/such/folder"},
    "POST /api/sessions/{session}/launch": {"workspace": "/no/such/folder", "agent": "test"},
    "POST /api/keys": {"name": "new"},
    "PATCH /api/keys/{name}": {"usd": 1},
}
