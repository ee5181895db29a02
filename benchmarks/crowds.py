"""Thousands of streams at once: how many finish, and in how much memory."""

import asyncio
import sys
from collections import Counter

import aiohttp
import uvloop

from . import servers
from .load import HEADERS, at_once, fresh
from .tables import table
from .workloads import CROWD, CROWD_IN_STEP, PACED_IN_STEP, SMALL, has_the_call, request_for

STREAMS = 5000
PATIENCE = 900


def report():
    allowed = ["--max-requests", STREAMS]
    cases = {
        "1 KB": (CROWD, allowed),
        "1 KB, in step": (CROWD_IN_STEP, allowed),
        "200 KB": (PACED_IN_STEP, allowed),
    }
    rows = [[name, *crowd(workload, flags)] for name, (workload, flags) in cases.items()]
    return table([f"{STREAMS:,} requests of", "Finished", "Got 503", "Most streaming at once", "Peak, MB"], rows)


def crowd(workload, flags, streams=STREAMS):
    with servers.provider() as provider, servers.checkrein(provider, flags=flags) as proxy:
        at_once(proxy, "chat", SMALL, agents=1)
        counts = uvloop.run(send_all(proxy, workload, streams))
        return counts["finished"], counts["refused"], counts["most"], proxy.peak_mb()


async def send_all(proxy, workload, streams):
    (path, template), counts = request_for("chat", workload), Counter()

    async def stream(session):
        async with session.post(proxy.url + path, data=fresh(template), headers=HEADERS) as response:
            counts["refused"] += response.status == 503
            if response.ok:
                counts["open"] += 1
                counts["most"] = max(counts["most"], counts["open"])
                reply = await response.read()
                counts.update(open=-1, finished=has_the_call(reply))

    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=PATIENCE)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
        for error in filter(None, await asyncio.gather(*map(stream, [session] * streams), return_exceptions=True)):
            print(f"A request failed: {error!r}", file=sys.stderr)
    return counts
