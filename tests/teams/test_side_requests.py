"""The judges and writers that a team's policy names are held to its upstreams, its budget and the baseline."""

import pytest

from tests.baseline.conftest import write
from tests.summaries.script import ALLOW, CONTEXT, Script, lookups
from tests.summaries.test_making import at_the_threshold
from tests.support.provider import Provider, call
from tests.teams.agents import agent, bearing, listed

NO_HUGE = """requests:
  - {id: no-huge, effect: deny, models: huge*}
  - {id: no-cards, effect: deny, when: 'message.contains("4111")'}
  - {id: not-for-sales, effect: deny, models: medium, when: 'run.team == "sales"'}
  - {id: on-trial, effect: deny, models: small, mode: report}
"""
NOT_THE_TEAMS = 'the team "support" may not use the upstream "far"'


def checking(of, model):
    return f"checks: [{{id: vet, of: {of}, question: 'Is it bad?', model: {model}, effect: deny}}]\n"


class Firm:
    """Support may use `near`, and not `far`. Both are `judge`."""

    def __init__(self, serve, provider, judge, folder, baseline):
        self._folder, self._keys = folder, 0
        upstreams = [provider.url, f"near={judge.url}", f"far={judge.url}", "fixed=litellm:openai/huge-2"]
        teams = {"support": {"upstreams": ["openai", "near"], "tokens": 1_000_000}, "sales": {}}
        path = write(folder / "company.yaml", ALLOW + baseline)
        self.proxy = serve(upstreams=upstreams, teams=teams, baseline=path)

    def key(self, team, policy):
        self._keys += 1
        path = write(self._folder / f"{self._keys}.yaml", ALLOW + policy)
        return self.proxy.new_key(f"key{self._keys}", team=team, policy=path)

    def events(self, response, type):
        return self.proxy.events(type, self.proxy.run(response))


@pytest.fixture
def judge():
    with Provider() as judge:
        judge.always("no")
        yield judge


@pytest.fixture
def firm(serve, provider, judge, tmp_path):
    return lambda baseline: Firm(serve, provider, judge, tmp_path, baseline)


def test_a_judge_that_the_team_may_not_use_is_not_asked_and_its_check_fires(firm, provider, judge):
    firm = firm(NO_HUGE)
    provider.always(call("get_order"))

    for team, of, model, cause in [
        ("support", "message", "FAR/small", NOT_THE_TEAMS),
        ("support", "call", "far/small", NOT_THE_TEAMS),
        ("support", "call", "near/vendor/huge-1", '"no-huge" refuses a request to "vendor/huge-1"'),
        ("sales", "message", "fixed/small", '"no-huge" refuses a request to "huge-2"'),
        ("sales", "message", "far/medium", '"not-for-sales"'),
    ]:
        response = agent(firm.proxy, firm.key(team, checking(of, model))).send()

        (checked,) = firm.events(response, "check.completed")
        assert (checked["outcome"], "vet" in response.text) == ("failed", True)
        assert cause in checked["failure"]
    with_a_card = agent(firm.proxy, firm.key("support", checking("message", "near/small"))).say("It is 4111.")
    del with_a_card.messages[0]
    assert "no-cards" in with_a_card.send().text
    assert judge.requests == []


def test_a_teams_judge_and_the_baselines_are_asked_and_charged_to_the_team(firm, provider, judge):
    firm = firm(NO_HUGE + checking("message", "far/huge-1"))
    judge.usage = (1000, 1)

    assert agent(firm.proxy, firm.key("support", checking("answer", "near/small"))).send().is_success

    assert [each.json["model"] for each in judge.requests] == ["huge-1", "small"]
    assert listed(firm.proxy, "teams")["support"]["used"]["tokens"] == 120 + 2 * 1001


@pytest.mark.parametrize(
    ("baseline", "model", "cause"),
    [
        (NO_HUGE, "far/small", NOT_THE_TEAMS),
        (NO_HUGE, "near/huge-1", 'the baseline\'s rule "no-huge" refuses a request to "huge-1"'),
        (NO_HUGE + "context: {summary_model: far/huge-1}", "near/small", None),
    ],
    ids=["upstream", "model", "the baseline's own"],
)
def test_a_writer_that_the_team_may_not_use_makes_no_summary(firm, provider, judge, baseline, model, cause):
    firm, script = firm(baseline), Script(provider, *lookups(5))
    judge.always(lambda _: script.summary())
    key = firm.key("support", CONTEXT.replace("}", f", summary_model: {model}}}"))

    response = at_the_threshold(firm.proxy, headers=bearing(key)).send()

    assert [each["reason"] for each in firm.events(response, "summary.skipped")] == ([cause] if cause else [])
    assert (response.is_success, len(judge.requests)) == (True, 0 if cause else 1)
    assert listed(firm.proxy, "teams")["support"]["used"]["tokens"] == 120 * (6 + len(judge.requests))
