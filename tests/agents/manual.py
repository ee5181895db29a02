"""The set-up snippets of docs/clients.md, which are all that tells a client where the proxy is."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/clients.md"
DEFAULT_URL = "http://127.0.0.1:4100"


def snippet(title, url):
    """The first code block under a client's heading, for a proxy at `url`."""
    pattern = rf"^### {re.escape(title)}\n.*?^```\w+\n(.*?)^```"
    return re.search(pattern, PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)[1].replace(DEFAULT_URL, url)


def exports(title, url):
    return dict(re.findall(r"^export (\w+)=(\S+)", snippet(title, url), re.MULTILINE))
