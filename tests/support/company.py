"""A proxy with two teams and an agent of no team. All that belongs to one of them has its owner's name in it."""

from types import SimpleNamespace

from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import eventually

TEAMS = ("alpha", "bravo")
NO_TEAM = "loner"
_POLICY = """
version: 1
default: allow
record: full
approvals: {wait: 0.01s}
facts:
  total: {tools: [get_order], key: args.id, value: result.total}
rules:
  - {id: OWNER-refunds, effect: ask, tools: [refund], reason: OWNER pays.}
  - {id: OWNER-deletes, effect: deny, tools: [OWNER_delete]}
  - {id: same-name, effect: deny, tools: [wipe]}
"""


class Company:
    def __init__(self, serve, provider, folder):
        policies = {owner: folder / f"{owner}.yaml" for owner in (*TEAMS, NO_TEAM)}
        for owner, path in policies.items():
            path.write_text(_POLICY.replace("OWNER", owner))
        (baseline := folder / "baseline.yaml").write_text("version: 1\ndefault: allow\n")
        teams = {team: {"policy": str(policies[team]), "usd": 100} for team in TEAMS}
        self.provider, self.proxy = provider, serve(teams=teams, baseline=str(baseline))
        self.agent_keys = {team: self.proxy.new_key(f"{team}-bot", team=team, usd=50) for team in TEAMS}
        self.agent_keys[NO_TEAM] = self.proxy.new_key(f"{NO_TEAM}-bot", policy=str(policies[NO_TEAM]))
        self.approver_keys = {team: self.proxy.new_key(f"{team}-lead", team=team, approver=True) for team in TEAMS}
        self.approver_keys[NO_TEAM] = self.proxy.new_key(f"{NO_TEAM}-lead", approver=True)
        self._rounds = 0

    def work(self, owner):
        """Two denials, a fact, a rejection and a pending approval. Gives what names them, by path parameter."""
        self._rounds += 1
        for tool in (f"{owner}_delete", "wipe"):
            self.converse(owner, f"{owner}-{tool}-{self._rounds}", call(tool, note=owner))
        self.converse(owner, "nightly", call("refund", note=f"{owner} {self._rounds}"))
        self.proxy.admin(f"/api/approvals/{self._newest_approval()}/reject", "POST", note=owner).raise_for_status()
        name = f"{owner}-job-{self._rounds}"
        run = self.proxy.run(self.converse(owner, name, call("get_order", id=owner), call("refund", note=owner)))
        key = f"{owner}-bot"
        revision = self.proxy.admin(f"/api/policy?key={key}").json()["revision"]
        eventually(lambda: self.proxy.admin(f"/api/policy/revisions/{revision}").is_success)
        return SimpleNamespace(
            run=run["id"],
            run_name=name,
            session=run["session"],
            approval=self._newest_approval(),
            name=key,
            revision=revision,
            seq=str(self.proxy.events("call.proposed", run)[-1]["seq"]),
        )

    def _newest_approval(self):
        return self.proxy.approvals()[-1]["id"]

    def converse(self, owner, run_name, *calls):
        self.provider.replies(*calls)
        headers = {
            "authorization": f"Bearer {self.agent_keys[owner]}",
            "x-checkrein-user": f"{owner}-customer",
            "x-checkrein-run": run_name,
        }
        return Conversation(self.proxy, f"For {owner}, {self._rounds}.", headers=headers).work(lambda: '{"total": 5}')
