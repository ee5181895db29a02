"""A baseline and a policy's own notices, on sockets and with stored replies."""

from tests.support.provider import call, thinking
from tests.support.proxy import NO_DELETES


def test_the_baseline_denies_in_the_policys_words_and_the_conversation_goes_on(guard, provider, tmp_path):
    (tmp_path / "company.yaml").write_text(f"version: 1\n{NO_DELETES}")
    provider.replies([thinking("A deletion."), call("delete_order", id=7)], "Anything else?")
    own = "default: allow\nmode: report\nnotices: {denied: No can do.}"
    agent, proxy = guard(own, baseline=str(tmp_path / "company.yaml"))

    assert (agent.run("Cancel my order."), agent.run("Oh well.")) == ("No can do.", "Anything else?")

    assert (agent.executed, provider.rejections) == ([], [])
    assert proxy.events("call.decided", proxy.runs()[0])[0]["baseline"] is True
