"""Gemini Interactions."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import WholeBody
from checkrein.wire.interactions.events import InteractionEvents
from checkrein.wire.interactions.reply import interactions_error
from checkrein.wire.interactions.request import InteractionsRequest
from checkrein.wire.interactions.steering import InteractionsSteering
from checkrein.wire.interactions.stored import StoredInteractions

INTERACTIONS = Dialect(
    "interactions",
    default_provider="gemini",
    turns=r"/interactions",
    request=InteractionsRequest,
    framings=(WholeBody, InteractionEvents),
    error=interactions_error,
    steering=InteractionsSteering(),
    stored=StoredInteractions(),
)
