"""What a person sees on opening the agent port in a browser."""

from html import escape

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse
from starlette.types import Receive, Scope, Send

from checkrein.admin.security_headers import SecurityHeadersMiddleware
from checkrein.core.origins import HostCheck, is_loopback
from checkrein.server.auth import AgentAuth
from checkrein.server.settings import Settings

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>checkrein</title>
<h1>This is checkrein's port for agents</h1>
<p>Give this address to an agent as its base URL, with <code>/v1</code> after it for an OpenAI client.</p>
<p>Runs and approvals are in {console}. For a link that signs you in, run <code>checkrein console</code> where the proxy
runs, or ask whoever runs it.</p>
</html>
"""
_FROM_A_GATEWAY = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class LandingPage:
    """Any agent can pose as a browser, so the page has no token. A sandbox's port does not serve it at all."""

    def __init__(self, settings: Settings, auth: AgentAuth, hosts: HostCheck, console_url: str) -> None:
        self._auth, self._hosts, self._console_url = auth, hosts, console_url
        self._is_local = is_loopback(settings.host) and not settings.allow_host

    def is_asked_for(self, scope: Scope) -> bool:
        """Ollama's clients also ask for /, and must get the upstream's answer."""
        if scope["raw_path"] != b"/" or scope.get("method") != "GET":
            return False
        headers = Headers(scope=scope)
        wants_a_page = headers.get("accept", "").startswith("text/html")
        is_a_browser = headers.get("user-agent", "").startswith("Mozilla/")
        return wants_a_page and is_a_browser and not self._hosts.objection(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        console = "the console, which has an address of its own"
        # On a proxy that others share, its agents need not learn where the admin port is.
        is_forwarded = any(name in Headers(scope=scope) for name in _FROM_A_GATEWAY)
        if self._is_local and not (is_forwarded or self._auth.requires_a_key):
            console = f'<a href="{escape(self._console_url)}/">the console</a>'
        await SecurityHeadersMiddleware(HTMLResponse(_PAGE.format(console=console)))(scope, receive, send)
