"""Switching off work of litellm's whose result nobody reads. It has no settings for this."""

import sys
from contextvars import ContextVar
from typing import Any

# The proxy prices each turn itself, but some dialects' replies show the agent litellm's own figure too.
SHOWS_COST: ContextVar[bool] = ContextVar("shows_cost", default=True)


def keep_out_litellms_proxy() -> None:
    """On each request litellm tries to import its proxy, which without that extra fails only after milliseconds."""
    sys.modules["litellm.proxy.proxy_server"] = None  # type: ignore[assignment]


def skip_logging_and_pricing() -> None:
    from litellm.litellm_core_utils.litellm_logging import Logging

    async def log_nothing(*arguments: Any, **options: Any) -> None:
        """In place of building a record of the whole exchange for callbacks, of which we have none that reads it."""

    Logging.async_success_handler = log_nothing  # type: ignore[method-assign]
    if (price := getattr(Logging, "response_cost_calculator", None)) is None:
        return

    def price_if_shown(*arguments: Any, **options: Any) -> Any:
        return price(*arguments, **options) if SHOWS_COST.get() else None

    Logging.response_cost_calculator = price_if_shown  # type: ignore[method-assign]
