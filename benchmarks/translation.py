"""Messages translated to Chat Completions, by checkrein and by LiteLLM's proxy with no guardrail."""

import json
import sys

from . import measure, servers
from .load import latencies_ms
from .measure import DIRECT
from .processes import fetch
from .tables import machine, table
from .workloads import BURST, SMALL

MODEL = "hosted_vllm/qwen"


def check_that_chat_arrives(provider, name, proxy, workload):
    before = json.loads(fetch(provider.port, "/dialects"))
    latencies_ms(proxy, "messages", workload, 0.1)
    after = json.loads(fetch(provider.port, "/dialects"))
    if (arrived := [dialect for dialect in after if after[dialect] != before.get(dialect)]) != ["chat"]:
        sys.exit(f"From {name} the provider got {arrived}, and not Chat Completions alone.")


def report():
    version, rows = servers.install_litellm(), []
    with (
        servers.provider() as provider,
        servers.checkrein(provider, upstream=f"anthropic=litellm:{MODEL}?api_base={provider.url}/v1") as ours,
        servers.litellm(provider, {"claude-sonnet-4-6": MODEL}, guardrail=False) as theirs,
    ):
        proxies = {"checkrein": ours, "LiteLLM": theirs}
        for workload in (SMALL, BURST):
            for name, proxy in proxies.items():
                check_that_chat_arrives(provider, name, proxy, workload)
            costs = measure.costs({DIRECT: provider} | proxies, "messages", workload)
            for figure in ("CPU, ms", "added median, ms"):
                rows.append([f"{workload.name}: {figure}", *(costs[name][figure] for name in proxies)])
        rows.append(["memory, MB", *(proxy.memory_mb() for proxy in proxies.values())])
    rows = [[*row, row[1] / row[2]] for row in rows]
    return f"{table(['', *proxies, 'Ratio'], rows)}\n\nLiteLLM {version}. {machine()}."
