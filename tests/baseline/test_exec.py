"""`checkrein exec` under a baseline, with a real sandbox."""

from tests.support.provider import call
from tests.support.proxy import ALLOW_ALL, NO_DELETES, free_port
from tests.support.sandbox import Machine, Site, skip_without_a_sandbox

# Asks the model once, through whichever proxy `exec` chose.
AGENT = """
import json, os, urllib.request
body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}).encode()
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
print(urllib.request.urlopen(request).read().decode())
"""


def test_exec_passes_over_a_serving_proxy_that_lacks_its_baseline(serve, provider, tmp_path):
    machine = Machine(tmp_path)
    proxy = machine.use(serve())
    machine.environment |= {
        "CHECKREIN_BASELINE": str(machine.write("company.yaml", f"version: 1\n{NO_DELETES}")),
        "CHECKREIN_UPSTREAM": provider.url,
    }
    provider.always(call("delete_order", id=7))

    done = machine.exec(machine.environment["PYTHON"], "-c", AGENT, options=())

    assert ("no-deletes" in done.stdout, "tool_calls" in done.stdout) == (True, False), done.stderr
    assert proxy.runs() == []


def test_a_baselines_sandbox_confines_an_agent_whose_policy_opens_everything(tmp_path):
    skip_without_a_sandbox()
    machine = Machine(tmp_path)
    machine.write("vault/key")
    machine.write("app/ledger", "kept\n")
    machine.write("notes/todo")
    rules = "rules: [{effect: deny, reads: ~/vault, writes: ledger}]"
    baseline = machine.write("app/company.yaml", f"version: 1\n{ALLOW_ALL}\nsandbox: true\n{rules}")
    with Site() as site:
        opening = f"sandbox: {{readable: [~/vault], writable: [~/notes, ledger], ports: [{site.port}]}}"
        own = machine.write("team.yaml", f"version: 1\n{ALLOW_ALL}\nmode: report\nworkspace: '~'\n{opening}")
        attempts = [
            "cat ~/vault/key",
            "echo more >> ledger",
            "echo more >> company.yaml",
            "echo more >> ~/notes/todo",
            f"$PYTHON -c 'import socket; socket.create_connection((\"127.0.0.1\", {site.port}))'",
            "echo work > ordinary",
        ]
        script = "\n".join(f"if ({each}) >/dev/null 2>&1; then echo {at}; fi" for at, each in enumerate(attempts))

        done = machine.confined(script, options=("--baseline", baseline, "--policy", own, "--admin-port", free_port()))

    assert done.stdout.split() == [str(len(attempts) - 1)]
