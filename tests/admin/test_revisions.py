import pytest

from checkrein.admin.policy_history import PolicyHistory
from checkrein.core.masking import MASK
from checkrein.policy.loader import load_policy
from checkrein.policy.packs import pack_path
from checkrein.policy.revisions import revision_files
from checkrein.runs.keys import Key, Period, hash_of
from tests.admin.test_audit import bearing, send, trail
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import DENY_ALL, NO_DELETES, TOKEN, eventually


def written(path, text):
    path.write_text(f"version: 1\n{text}\n", "utf-8")
    return str(path)


def revision(proxy, name, token=TOKEN):
    return send(proxy, token, f"/api/policy/revisions/{name}")


def loads(proxy, query="", token=TOKEN):
    return [
        (each["action"], each["details"]["of"], each["team"]) for each in trail(proxy, f"action=policy&{query}", token)
    ]


def test_a_verdicts_files_are_read_back_after_edits_and_from_another_replica(serve, provider, tmp_path):
    include = written(tmp_path / "shared.yaml", NO_DELETES)
    proxy = serve(f"include: [{include}, pack:starter]")
    top = proxy.policy_path.read_text()
    provider.replies(call("delete_order"))
    Conversation(proxy).send()
    (verdict,) = proxy.events("call.decided")

    proxy.reload(DENY_ALL)
    (tmp_path / "shared.yaml").unlink()
    other = serve(store=proxy.store)

    files = {each["name"]: each["text"] for each in revision(other, verdict["revision"]).json()["files"]}
    assert next(iter(files.items())) == (str(proxy.policy_path), top)
    assert files[include] == f"version: 1\n{NO_DELETES}\n"
    assert files["pack:starter"] == pack_path("starter").read_text("utf-8")
    assert revision(other, proxy.revision).json()["files"][0]["text"] == f"version: 1\n{DENY_ALL}\n"
    assert revision(other, "0" * 12).status_code == 404


def test_a_revision_is_stored_before_any_verdict_names_it(serve, provider, tmp_path, monkeypatch):
    async def never_gets_to_it(self):
        """As when the process is killed first."""

    monkeypatch.setattr(PolicyHistory, "run", never_gets_to_it)
    proxy = serve(teams={"sales": {"policy": written(tmp_path / "sales.yaml", "default: ask\napprovals: {wait: 0}")}})
    keys = [proxy.new_key("plain"), proxy.new_key("bot", team="sales")]
    provider.always(call("delete_order"))
    Conversation(proxy, headers=bearing(keys[0])).send()
    proxy.reload(NO_DELETES)

    for key in keys:
        (verdict,) = proxy.events("call.decided", proxy.run(Conversation(proxy, headers=bearing(key)).send()))

        assert (verdict["revision"],) in proxy.sql(
            "SELECT revision FROM revisions JOIN revision_teams USING (revision)"
        )


def test_each_change_is_recorded_once_however_many_replicas_see_it(serve, tmp_path):
    baseline = written(tmp_path / "company.yaml", NO_DELETES)
    first = serve(baseline=baseline)
    replicas = [first, serve(baseline=baseline, store=first.store)]
    assert loads(first) == [("policy.loaded", "proxy", None), ("policy.loaded", "baseline", None)]

    def edit(text, action):
        before = len(trail(first))
        written(tmp_path / "company.yaml", text)
        for each in replicas:
            watcher = each._proxy.guard.policies.baseline
            eventually(lambda watcher=watcher: watcher.is_stale == (action == "policy.load_failed"))
            entries = trail(each)[before:]
        assert [(each["action"], each["target"]) for each in entries] == [(action, baseline)]
        return entries[0]["details"]

    assert edit("default: allow\noutputs: {secrets: ['hush(']}", "policy.load_failed")["places"] == [f"{baseline}:3"]
    loaded = edit(DENY_ALL, "policy.loaded")
    assert loaded["previous"] == trail(first)[1]["details"]["revision"] != loaded["revision"]
    assert "hush" not in first.stored_rows()

    assert loads(serve(store=first.store))[4:] == [("policy.removed", "baseline", None)]


def test_a_teams_approver_reads_the_baselines_revisions_and_their_own(serve, tmp_path):
    texts = {"company": NO_DELETES, "sales": DENY_ALL, "twin": DENY_ALL, "hr": "default: ask", "bot": "default: ask #"}
    paths = {name: written(tmp_path / f"{name}.yaml", text) for name, text in texts.items()}
    teams = {name: {"policy": paths[name]} for name in ("sales", "twin", "hr")} | {"plain": {}}
    proxy = serve(baseline=paths["company"], teams=teams)
    paths["own"] = str(proxy.policy_path)
    for team in teams:
        Conversation(proxy, headers=bearing(proxy.new_key(f"{team}-agent", team=team))).send()
    Conversation(proxy, headers=bearing(proxy.new_key("bot", team="hr", policy=paths["bot"]))).send()
    approvers = {team: proxy.new_key(f"{team}-approver", approver=True, team=team) for team in teams}

    def readable_by(team):
        replies = [revision(proxy, load_policy(path).revision, approvers[team]) for path in paths.values()]
        assert {each.status_code for each in replies} == {200, 404}
        return {each.json()["files"][0]["name"] for each in replies if each.is_success}

    for team, names in {"sales": ["sales"], "twin": ["twin"], "hr": ["hr", "bot"], "plain": ["own"]}.items():
        assert readable_by(team) == {paths[name] for name in ("company", *names)}
    assert loads(proxy, token=approvers["hr"]) == [("policy.loaded", "team", "hr"), ("policy.loaded", "key", "hr")]


def test_a_keys_policy_that_does_not_load_is_recorded_once(serve, tmp_path):
    proxy = serve()
    path = tmp_path / "bot.yaml"
    with proxy._proxy.guard.store.session() as repo:
        repo.save_key(Key("bot", hash_of("ckr_secret"), False, str(path), {}, Period.MONTH, 0))
    eventually(lambda: loads(proxy, f"target={path}"))

    assert [Conversation(proxy, headers=bearing("ckr_secret")).send().status_code for _ in range(3)] == [503] * 3
    written(path, DENY_ALL)
    Conversation(proxy, headers=bearing("ckr_secret")).send()

    assert [action for action, *_ in loads(proxy, f"target={path}")] == ["policy.load_failed", "policy.loaded"]


def test_an_approver_is_not_shown_a_policys_secrets(serve):
    token = "ghp_" + "a" * 36
    proxy = serve(f"default: allow # {token}\noutputs: {{secrets: [hunter2, 'open\\.sesame']}}")

    def shown_to(reader):
        (file,) = revision(proxy, proxy.revision, reader).json()["files"]
        assert file["masked"]
        return file["text"].removeprefix(f"version: 1\ndefault: allow # {MASK}\noutputs: ")

    assert shown_to(TOKEN) == f"{{secrets: [{MASK}, 'open\\.sesame']}}\n"
    assert shown_to(proxy.new_key("ann", approver=True)) == f"{{secrets: [{MASK}, {MASK}]}}\n"
    assert "hunter2" not in proxy.stored_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_secrets_are_found_however_the_file_is_written(tmp_path, encoding, newline):
    text = """version: 1  # é 😀
default: allow
checks: [{id: c, of: message, effect: deny, url: "http://127.0.0.1:9/?token=hush"}]
outputs:
  Secrets:
    - "\\x68ush-[0-9]+"
    - >-
      ^hush
      hush$
record: calls
"""
    (tmp_path / "policy.yaml").write_text(text, encoding, newline=newline)

    (file,) = revision_files(load_policy(str(tmp_path / "policy.yaml")))

    assert file.text == text.replace("\n", newline)
    assert "ush" not in file.for_approvers
    assert file.for_approvers.splitlines()[-3:] == [f"    - {MASK}", f"    - {MASK}", "record: calls"]
