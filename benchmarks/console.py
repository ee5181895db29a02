"""How long each page's data takes with 100,000 stored runs, and what agents notice meanwhile."""

import http.client
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from . import servers
from .load import latencies_ms
from .stored_runs import COMMON_WORD, RARE_WORD, fill
from .tables import table
from .workloads import SMALL

ROUNDS = 5
MONTH = "period=30d&zone=Asia/Kathmandu"
# Half of all runs have the first team, user, key or workspace, and half of all calls the first tool or rule.
OWNERS = ["team=team_0", "team=team_3", "user=user_0", "user=none", "key=key_0", "workspace=/work/app_3"]
FILTERS = [
    *("state=cancelled", "session=none", "since=20d&until=19d", "model=model_1", "model=none", "verdict=deny"),
    *("verdict=ask", "tool=tool_0", "tool=none", "tool=tool_7&rule=rule_3&verdict=deny", "tool=tool_0&state=cancelled"),
    *(
        f"q={word}{more}"
        for word in (COMMON_WORD, RARE_WORD, "absent")
        for more in ("", "&team=team_0", "&tool=tool_0")
    ),
    *(f"q={COMMON_WORD}&{other}" for other in ("user=none", "model=none", "until=25d")),
]
PAGES = [
    *(f"overview?period={period}" for period in ("1h", "24h", "7d")),
    *(f"overview?{MONTH}{team}" for team in ("", "&team=team_0")),
    *(f"runs?limit=50&{filters}" for filters in ["", *OWNERS, *FILTERS]),
    *("runs/{run}", "runs/{run}/events", "runs/{run}/story", "runs/{run}/facts"),
    *(f"sessions?limit=50&{filters}" for filters in ("", "team=team_3", "user=none")),
    "sessions/{session}",
    *(f"spend?zone=Asia/Kathmandu&by={by}" for by in ("day", "model", "workspace", "team", "user", "key", "agent")),
    *(f"spend?by={by}&{owner}" for by in ("day", "model", "user") for owner in OWNERS[::2]),
    "spend.csv?by=user",
    *(f"report?by={by}" for by in ("team", "model")),
    *("policy?period=30d", "approvals?state=pending", "keys", "teams", "audit"),
]


def fetch_ms(proxy, page):
    with closing(http.client.HTTPConnection("127.0.0.1", proxy.admin_port, timeout=600)) as admin:
        began = time.perf_counter()
        admin.request("GET", f"/api/{page}", headers={"authorization": f"Bearer {servers.TOKEN}"})
        body = (response := admin.getresponse()).read()
        if response.status != 200:
            raise SystemExit(f"{page}: {body}")
    return 1000 * (time.perf_counter() - began)


def page_figures(proxy, page):
    before = proxy.cpu_seconds()
    times = [fetch_ms(proxy, page) for _ in range(ROUNDS)]
    return [f"{each:.0f}" for each in (median(times), max(times), 1000 * (proxy.cpu_seconds() - before) / ROUNDS)]


def report():
    with tempfile.TemporaryDirectory() as folder, servers.provider() as provider:
        run = fill(store := Path(folder) / "full.db")
        pages = {page: page.format(run=run.id, session=run.session) for page in PAGES}
        with servers.checkrein(provider, store=store) as proxy, ThreadPoolExecutor(1) as pool:
            indexing_seconds = fetch_ms(proxy, "overview") / 1000
            time.sleep(3)  # For the last runs, which a reader does not wait for.
            rows = [[f"`{name}`", *page_figures(proxy, page)] for name, page in pages.items()]
            alone = latencies_ms(proxy, "chat", SMALL, 4)
            traffic, busy = pool.submit(latencies_ms, proxy, "chat", SMALL, 15), []
            while not traffic.done():
                busy += [fetch_ms(proxy, page) for page in pages.values() if not traffic.done()]
    agents = [
        [name, f"{median(each):.1f}", f"{quantiles(each, n=100)[-1]:.1f}"]
        for name, each in (("Alone", alone), ("While pages load without pause", traffic.result()))
    ]
    return "\n\n".join(
        [
            f"The first page waits {indexing_seconds:.0f} s for the runs to be indexed, as it would after an upgrade.",
            table(["Page", "Median, ms", "Slowest, ms", "CPU, ms"], rows),
            f"Beside a busy agent, a page takes a median of {median(busy):.0f} ms, and at most {max(busy):.0f}.",
            table(["An agent's request", "Median, ms", "p99, ms"], agents),
        ]
    )
