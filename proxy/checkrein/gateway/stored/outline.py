"""What is kept of a background request, so that any process can judge its reply."""

from checkrein.core import jsontext
from checkrein.core.conversation import Caller
from checkrein.core.jsontext import Json
from checkrein.gateway.context import RequestContext
from checkrein.runs.correlation import CorrelationIds
from checkrein.wire.stored import StoredFormat


def outline_of(context: RequestContext, stored: StoredFormat, last_turn_of: str) -> Json:
    """Call it before the request is edited. Tools can hold keys, as for an MCP server, so secrets are masked."""
    return {
        "body": context.guard.policy.masker.mask(stored.outline(context.request.body)),
        "model": context.request.prompt.model,
        "caller": context.caller._asdict(),
        "history": context.correlation.history,
        "text_protocol": context.request.saved_text_protocol,
        "last_turn_of": last_turn_of,
    }


def with_outline(context: RequestContext, outline: Json) -> RequestContext:
    """The context of a fetch, with the request that began the reply in place of its own."""
    request = context.head.dialect.request(jsontext.dumps(outline["body"]), "")
    request.use_text_protocol(outline["text_protocol"])
    caller = Caller(**outline["caller"])
    correlation = CorrelationIds(request.prompt, caller.key, outline["history"])
    return context._replace(request=request, caller=caller, correlation=correlation)
