"""A person takes a minute and a half to approve. Every client waits at once, so that the suite does only once."""

import time
from contextlib import ExitStack

import pytest

from tests.agents.clients import CLIENTS
from tests.agents.model import Model
from tests.support.provider import Provider
from tests.support.proxy import eventually

pytestmark = pytest.mark.agents

WAIT = 90
POLICY = """
default: allow
approvals: {wait: 10m, notice: true}
rules:
  - {effect: ask, commands: [touch]}
"""


def test_an_approval_that_takes_ninety_seconds_succeeds(make_client, serve, meanwhile, subtests):
    with ExitStack() as providers:
        waiting = {}
        for name in CLIENTS:
            client, provider = make_client(name), providers.enter_context(Provider())
            model, proxy = Model(provider, client), serve(POLICY, upstreams=[provider.url])
            model.replies(client.shell("touch approved"), "All done.")
            client.point_at(proxy.url)
            waiting[name] = client, provider, model, proxy, meanwhile(client.run, "Make the file.")
            eventually(proxy.approvals, within=60)

        time.sleep(WAIT)

        for name, (client, provider, model, proxy, running) in waiting.items():
            with subtests.test(name):
                assert (client.files(), running.done()) == ([], False)
                proxy.decide("approve")
                outcome = running.result(60)
                assert (outcome.code, client.files(), "All done." in outcome.shown) == (0, ["approved"], True)
                assert (len(model.requests), provider.rejections) == (2, [])
                assert proxy.outcomes() == [("succeeded", "final_answer")]
                assert b"Waiting for" not in model.requests[-1].body
