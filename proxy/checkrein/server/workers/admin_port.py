"""Making the admin port speak for the workers too."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from checkrein.admin.api.responses import error_response
from checkrein.server.workers.coordinator import Coordinator


class WorkersMiddleware:
    """Whatever a reply shows or confirms, such as a new revision or a pause, holds in every worker by then."""

    def __init__(self, app: ASGIApp, workers: Coordinator) -> None:
        self._app, self._workers = app, workers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_once_in_step(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400:
                await self._workers.wait_until_configured()
                if scope["method"] not in ("GET", "HEAD"):
                    await self._workers.catch_up()
            await send(message)

        app = self._app
        if scope["path"] == "/metrics":
            await self._workers.collect_metrics()
        elif scope["path"] == "/readyz" and not self._workers.is_serving:
            app = error_response(503, "No worker is serving: each has ended or does not answer. See the log.")
        await app(scope, receive, send_once_in_step)
