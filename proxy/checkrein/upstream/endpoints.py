"""Where a reply came from, as far as that changes its price. No reply's body says so."""

import re

import aiohttp

from checkrein.upstream.rates import BEDROCK, LOCAL, regional_endpoint
from checkrein.upstream.targets import RequestHead

_OLLAMA_PORT = 11434
_LOCAL_IN_LITELLM = frozenset({"ollama", "ollama_chat", "lm_studio", "llamafile"})
_BEDROCK_REGION = re.compile(r"bedrock-runtime(?:-fips)?\.([^.]+)\.")


def endpoint_of(head: RequestHead, response: aiohttp.ClientResponse) -> str:
    """The `Usage.endpoint` of a reply. Loopback alone is no sign of a local model, since gateways listen there too."""
    url, model = response.url, head.target.model
    if (
        head.dialect.name == "ollama"
        or url.port == _OLLAMA_PORT
        or response.headers.get("server") == "llama.cpp"
        or (model and model.provider in _LOCAL_IN_LITELLM)
    ):
        return LOCAL
    if region := _BEDROCK_REGION.search(url.host or ""):
        return BEDROCK + region[1]
    base = head.target.base
    return regional_endpoint(base.host or "", base.raw_path + head.raw_path)
