"""Claude Code on Bedrock when it signs for itself, with a key that the provider does not take."""

import pytest

from checkrein.server.connection import AgentConnection
from tests.support.aws import DUMMY_CREDENTIALS, signed_region
from tests.support.proxy import ALLOW_ALL

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("client", ["claude-code-bedrock"], indirect=True)]

PROBES = 2


@pytest.fixture
def errors(monkeypatch):
    """The status of each error that the proxy sent for a model's reply."""
    sent, start = [], AgentConnection.start

    async def noted(connection, status, headers):
        if status not in (200, 404):
            sent.append(status)
        await start(connection, status, headers)

    monkeypatch.setattr(AgentConnection, "start", noted)
    return sent


def test_a_checkrein_key_is_its_access_key_id_and_a_limit_stops_it_with_one_402(client, model, guard, provider, errors):
    proxy = guard(f"default: allow\nlimits: {{run: {{turns: {PROBES + 2}}}}}")
    client.sign_as(proxy.new_key("claude"))
    model.replies(*(client.shell(f"touch {name}") for name in "abc"))

    stopped = client.run("Make the files.")

    assert (stopped.code != 0, client.files(), errors) == (True, ["a", "b"], [402])
    assert "budget of turns" in stopped.shown
    assert (proxy.outcomes(), proxy.run()["key"]) == ([("failed", "budget_exhausted")], "claude")
    assert set(map(signed_region, provider.requests)) == {"us-west-2"}


def test_it_is_told_that_the_proxy_has_no_credentials_and_does_not_retry(client, guard, provider, errors, monkeypatch):
    for name in DUMMY_CREDENTIALS:
        monkeypatch.delenv(name)
    guard(ALLOW_ALL)
    client.sign_as("dummy-agent-key-id")

    stopped = client.run("Make a file.")

    assert (stopped.code != 0, provider.requests) == (True, [])
    assert "The proxy has no AWS credentials" in stopped.shown
    assert len(errors) == 1 + PROBES + 1  # It asks for the list of profiles first.
