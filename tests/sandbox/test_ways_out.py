"""The agent port, the listed ports and the forward proxy, from inside a sandbox."""

import json
import sys

from tests.support.aws import PROXY_ACCOUNT, signed_region
from tests.support.proxy import TOKEN
from tests.support.sandbox import Site

TURN = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]})
STATUS = "curl -s -m 20 -o /dev/null -w '%{http_code} '"
PROXIED = f"{STATUS} --noproxy ''"
TUNNELLED = "curl -s -m 20 -o /dev/null -w '%{http_connect} ' --noproxy '' --proxytunnel"
UPGRADE = (
    "-H connection:upgrade -H upgrade:websocket "
    "-H sec-websocket-version:13 -H sec-websocket-key:AAAAAAAAAAAAAAAAAAAAAA=="
)


def statuses(machine, attempts, **more):
    """000 is no connection."""
    done = machine.exec("sh", "-c", "\n".join(attempts.values()), **more)
    return dict(zip(attempts, done.stdout.split(), strict=True)), done.stderr


def test_the_agent_port_serves_only_the_sandboxs_own_session_and_stores_no_files(machine, serve, provider):
    proxy = machine.use(serve())
    anothers = proxy.run(proxy.post("/v1/chat/completions", json.loads(TURN)))["id"]
    post = f"{STATUS} -H content-type:application/json -d '{TURN}'"
    attempts = {
        "its own session": f"{post} $OPENAI_BASE_URL/chat/completions",
        "a named run in it": f"{post} $ANTHROPIC_BASE_URL/run/mine/v1/chat/completions",
        "no session": f"{post} {proxy.url}/v1/chat/completions",
        "another session": f"{post} {proxy.url}/session/other/v1/chat/completions",
        "another's run": f"{post} -H x-checkrein-run:{anothers} $OPENAI_BASE_URL/chat/completions",
        "another session's socket": f"{STATUS} -m 1 {UPGRADE} {proxy.url}/session/other/v1/responses",
        "files": f"{post} $OPENAI_BASE_URL/files",
        "files of an upstream": f"{post} $ANTHROPIC_BASE_URL/to/openai/v1/%66iles",
    }

    confined, _ = statuses(machine, attempts)
    reached = len(provider.requests)
    control, _ = statuses(machine, attempts, options=[])

    assert confined == dict.fromkeys(attempts, "403") | {"its own session": "200", "a named run in it": "200"}
    assert reached == 3
    assert "403" not in control.values()


def test_only_listed_ports_and_allowed_hosts_are_reached(machine, serve, provider, site):
    with Site() as listed, Site() as allowed, Site() as denied:
        proxy = machine.use(
            serve(f"""
default: allow
sandbox: {{ports: [{listed.port}]}}
rules:
  - {{effect: allow, hosts: ["localhost:{allowed.port}", $CHECKREIN_ADMIN, $CHECKREIN_AGENT]}}
  - {{id: not-there, effect: deny, hosts: "localhost:{denied.port}"}}
""")
        )
        expected = {
            f"{STATUS} http://localhost:{listed.port}/": "200",
            f"{PROXIED} http://localhost:{allowed.port}/": "200",
            f"{TUNNELLED} http://localhost:{allowed.port}/": "200",
            f"{STATUS} http://127.0.0.1:{site.port}/": "000",
            f"{PROXIED} http://127.0.0.1:{site.port}/": "403",
            f"{PROXIED} http://localhost:{denied.port}/": "403",
            f"{TUNNELLED} http://localhost:{denied.port}/": "403",
            f"{PROXIED} {provider.url}/v1/models": "403",
            f"{STATUS} -H 'authorization: Bearer {TOKEN}' {proxy.admin_url}/api/runs": "000",
            f"{PROXIED} -H 'authorization: Bearer {TOKEN}' {proxy.admin_url}/api/runs": "403",
            f"{TUNNELLED} {proxy.url}/v1/models": "403",
        }
        attempts = {each: each for each in expected}

        confined, told = statuses(machine, attempts, options=[])  # The policy's key asks for the sandbox.
        assert (confined, site.requests, denied.requests, provider.requests) == (expected, [], [], [])
        control = machine.outside("\n".join(attempts).replace("http_connect", "http_code")).split()

    assert not {"000", "403"} & set(control)
    assert f'add {site.port} to "sandbox.ports"' in told
    assert ["not-there"] in [event["rules"] for event in proxy.events("call.decided")]


def test_a_connection_waits_for_a_person_who_is_told_at_once(machine, serve, site):
    rules = f"[{{effect: allow, hosts: 'localhost:{site.port}'}}, {{effect: ask, hosts: localhost}}]"
    proxy = machine.use(serve(f"default: allow\nrules: {rules}"))

    with machine.started(f"curl -s --noproxy '' http://localhost:{site.port}/") as process:
        assert any("waits for you" in line for line in process.stderr)
        assert site.requests == []
        proxy.decide("approve")

        assert process.communicate(timeout=20)[0] == "hello"


def test_the_agent_carries_on_when_the_proxy_restarts(machine, serve):
    proxy = machine.use(serve(environment={}))
    turn = f"{STATUS} -H content-type:application/json -d '{TURN}' $OPENAI_BASE_URL/chat/completions; echo"

    with machine.started(f"{turn}; read _; {turn}") as process:
        assert process.stdout.readline() == "200 \n"
        proxy.process.terminate()
        proxy.process.wait(20)
        proxy.start()

        assert process.communicate("\n", timeout=30)[0] == "200 \n"
    assert {run["sandboxed"] for run in proxy.runs()} == {True}


def test_a_keys_own_policy_holds_from_the_start_and_after_a_restart(machine, serve, site):
    proxy = machine.use(serve("default: allow", environment={}))
    rules = f"[{{effect: deny, reads: ~/secret}}, {{effect: allow, hosts: 'localhost:{site.port}'}}]"
    policy = machine.write("key.yaml", f"{{version: 1, default: allow, rules: {rules}}}")
    machine.write("secret")
    machine.environment["OPENAI_API_KEY"] = proxy.new_key("bot", policy=str(policy))
    attempt = f"{PROXIED} http://localhost:{site.port}/; cat ~/secret || echo hidden"

    with machine.started(f"{attempt}; read _; {attempt}") as process:
        assert process.stdout.readline() == "200 hidden\n"
        proxy.process.terminate()
        proxy.process.wait(20)
        proxy.start()

        assert process.communicate("\n", timeout=30)[0] == "200 hidden\n"
    assert [run["session"].partition("/")[0] for run in proxy.runs()] == ["bot"]


def test_the_person_is_told_if_the_policy_neither_hides_nor_saves(machine, serve):
    machine.use(serve("default: allow"))

    assert "hides no credentials and takes no snapshots" in machine.confined("true").stderr


def test_an_aws_sdk_reaches_bedrock_although_its_credentials_are_hidden(machine, provider):
    key_id, secret, token = PROXY_ACCOUNT
    keys = f"aws_access_key_id={key_id}\naws_secret_access_key={secret}\naws_session_token={token}\n"
    machine.write(".aws/credentials", f"[work]\n{keys}")
    machine.write(".aws/config", "[profile work]\nregion = eu-west-1\n")
    del machine.environment["AWS_CONFIG_FILE"], machine.environment["AWS_SHARED_CREDENTIALS_FILE"]
    machine.environment["AWS_PROFILE"] = "work"
    provider.replies("Hello.")
    agent = """
import boto3
reply = boto3.client("bedrock-runtime").converse(modelId="m", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
print(reply["output"]["message"]["content"][0]["text"], boto3.Session().get_credentials().secret_key)
"""

    options = ["--sandbox", "--policy", "pack:coding-agent", "--upstream", provider.url]
    done = machine.exec(sys.executable, "-c", agent, options=options)

    assert done.stdout == "Hello. held-by-checkrein\n", done.stderr
    assert (provider.rejections, list(map(signed_region, provider.requests))) == ([], ["eu-west-1"])
