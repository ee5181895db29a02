"""What a provider's path is for: a turn, something that carries no calls, or something that we cannot check."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from checkrein.wire.bedrock import CONVERSE, INVOKE, INVOKE_FOR_CLAUDE_CODE
from checkrein.wire.chat import CHAT
from checkrein.wire.dialect import Dialect
from checkrein.wire.dialect import Purpose as Purpose
from checkrein.wire.gemini import GEMINI
from checkrein.wire.interactions import INTERACTIONS
from checkrein.wire.messages import MESSAGES
from checkrein.wire.ollama import OLLAMA
from checkrein.wire.responses import RESPONSES
from checkrein.wire.stored import StoredRoute

DIALECTS = (CHAT, RESPONSES, MESSAGES, GEMINI, INVOKE, CONVERSE, INTERACTIONS, OLLAMA)


@dataclass(frozen=True)
class Route:
    purpose: Purpose
    dialect: Dialect  # For a route that is no turn, the likeliest: it picks the upstream and the shape of errors.


_TURNS = [(re.compile(f"({dialect.turns})$"), dialect) for dialect in DIALECTS]
_DECLARED = [
    (re.compile(pattern), Route(purpose, dialect))
    for dialect in DIALECTS
    for pattern, purpose in dialect.other_routes.items()
]
_UNREAD = (Purpose.COUNT, Purpose.RELAY, Purpose.STORAGE)
# Where an API's own resources begin. Elsewhere in a path, the same word may be the name of a deployment.
_ROOT = r"(^|/v\d\w*|/openai|/locations/[^/]+)"
_TOKEN_COUNTS = re.compile(
    r"(/messages/count_tokens|/responses/input_tokens|/count-tokens:rawPredict|:(count|compute)Tokens)$"
)
_TUNED_MODEL = re.compile(r"^(/v\d\w*)?/tunedModels/[^/]+$")
_READ_ONLY = re.compile(r"^/?$|/models(/|$)|/api/hello$|/(key|credits|generation|health|props)$")
_NO_CALLS = re.compile(
    r"/(embeddings|embed|moderations|rerank|tokenize|detokenize|alpha/search|memories/trace_summarize)$"
    rf"|{_ROOT}/(decisions|content_provenance_checks|ocr)$"
    r"|(^|/v\d\w*|/fim|/(deployments|engines)/[^/]+)/completions$"
    r"|/(audio|images)(/|$)|:(embedContent|batchEmbedContents)$"
    # Google's own models answer this with images or embeddings. An endpoint of one's own may answer it with calls.
    r"|(^|/v\d\w*|/publishers/google)/models/[^/]+:predict$"
)
_STORED = re.compile(
    r"/(files|uploads|vector_stores|cachedContents)(/|:|$)"
    rf"|{_ROOT}/(containers|skills|videos|audio/voices|audio/voice_consents|(agents/)?memory_stores|vaults"
    r"|fine_tuning|tuningJobs|tunedModels|fileSearchStores)(/|:|$)"
    r"|(^|/v\d\w*|/publishers/google)/models/[^/]+:(predictLongRunning|fetchPredictOperation)$"
)
# Other operations may end in a model's reply.
_CALL_FREE_OPERATIONS = re.compile(r"/(models/veo[^/]*|fileSearchStores/[^/]+(/upload)?)/operations/[^/]+$")
# Stored replies, batch results and hosted sessions carry calls, whatever else their path may look like.
_MAY_CARRY_CALLS = re.compile(
    r"/(chat|responses|messages|conversations|threads|batches|interactions|operations)(/|$)"
    rf"|{_ROOT}/((agents/|chatkit/)?sessions|realtime|live|environments/[^/]+/work|evals|auth_tokens)(/|$)"
    r"|/(agents|assistants)/completions$|^(?>.*?/model/).+/(converse|invoke)[\w-]*$|/invocations$"
    r"|(generateContent|rawPredict)$|/endpoints/[^/]+:\w*predict$",
    re.IGNORECASE,
)
# A server may resolve these to another route than the one that we see.
_AMBIGUOUS = re.compile(r"/\.\.?(/|$)|[?#;%\\\x00-\x20]")


def find_route(method: str, path: str, headers: Mapping[str, str]) -> Route:
    """`path` is percent-decoded and has no query."""
    path = path.rstrip("/")
    if _AMBIGUOUS.search(path):
        return _other_route(Purpose.UNCHECKABLE, path, headers)
    if _TOKEN_COUNTS.search(path):
        is_a_count = method == "POST" and (not _STORED.search(path) or _TUNED_MODEL.search(path))
        return _other_route(Purpose.COUNT if is_a_count else _purpose_of_other_route(method, path), path, headers)
    for ending, dialect in _TURNS:
        if ending.search(path):
            if dialect is INVOKE and headers.get("user-agent", "").startswith("claude-cli"):
                dialect = INVOKE_FOR_CLAUDE_CODE
            return Route(Purpose.TURN if method == "POST" else Purpose.UNCHECKABLE, dialect)
    for pattern, route in _DECLARED:
        if pattern.search(f"{method} {path}") and not (route.purpose in _UNREAD and may_carry_calls(path)):
            return route
    return _other_route(_purpose_of_other_route(method, path), path, headers)


def find_stored_route(method: str, path: str) -> tuple[Dialect, StoredRoute] | None:
    """A route to a reply or a conversation that the provider keeps."""
    path = path.rstrip("/")
    if _AMBIGUOUS.search(path):
        return None
    for dialect in DIALECTS:
        if dialect.stored and (route := dialect.stored.route(method, path)):
            return dialect, route
    return None


def may_carry_calls(path: str) -> bool:
    """Whether a route is refused for what we know of it, and not only for being unknown."""
    path = re.sub("/+", "/", path).rstrip("/")
    return bool(_AMBIGUOUS.search(path) or _MAY_CARRY_CALLS.search(path))


def _purpose_of_other_route(method: str, path: str) -> Purpose:
    if method == "DELETE" or (method == "GET" and _CALL_FREE_OPERATIONS.search(path)):
        return Purpose.STORAGE
    if may_carry_calls(path):
        return Purpose.UNCHECKABLE
    if _STORED.search(path):
        return Purpose.STORAGE
    is_harmless = _NO_CALLS.search(path) or (method in ("GET", "HEAD") and _READ_ONLY.search(path))
    return Purpose.RELAY if is_harmless else Purpose.UNCHECKABLE


def without_turn_ending(path: str) -> str:
    """The base of an address that was pasted with its endpoint."""
    return re.sub(r"/(chat/completions|responses|messages)$", "", path)


def _other_route(purpose: Purpose, path: str, headers: Mapping[str, str]) -> Route:
    # An AWS SDK shows no message for a refusal in another provider's shape.
    is_refused_to_aws = purpose is Purpose.UNCHECKABLE and headers.get("authorization", "").startswith("AWS4-")
    return Route(purpose, INVOKE if is_refused_to_aws else _likeliest_dialect(path, headers))


def _likeliest_dialect(path: str, headers: Mapping[str, str]) -> Dialect:
    if not path and headers.get("user-agent", "").startswith("ollama"):  # Its command asks whether the server is up.
        return OLLAMA
    if path.endswith("/api/embeddings") and "x-stainless-lang" not in headers:  # Some OpenAI hosts' base is /api.
        return OLLAMA
    if "anthropic-version" in headers or re.search("/messages|/anthropic/|/api/hello", path):
        return MESSAGES
    if (
        "x-goog-api-key" in headers
        or "x-goog-api-client" in headers
        or re.search(r"/v1(beta|alpha)|:[a-z]+[A-Z]|:predict$|/fileSearchStores", path)
    ):
        return GEMINI
    return RESPONSES if path.endswith("/responses/input_tokens") else CHAT
