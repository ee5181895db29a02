import pytest

from checkrein.wire.routes import Purpose, find_route

VERTEX = "/v1/projects/p/locations/us/publishers"


@pytest.mark.parametrize(
    ("path", "dialect"),
    [
        ("/v1/chat/completions/", "chat"),
        ("/v1/agents/completions", "chat"),
        ("/openai/deployments/gpt/chat/completions", "chat"),
        (f"{VERTEX}/mistralai/models/large:rawPredict", "chat"),
        ("/backend-api/codex/responses", "responses"),
        ("/v1/responses/compact", "responses"),
        ("/anthropic/v1/messages", "messages"),
        (f"{VERTEX}/anthropic/models/claude@20250101:streamRawPredict", "messages"),
        ("/v1/models/gemini:generateContent", "gemini"),
        (f"{VERTEX}/google/models/gemini:streamGenerateContent", "gemini"),
        ("/model/anthropic.claude-v2:1/invoke-with-response-stream", "invoke"),
        ("/bedrock/model/arn:aws:bedrock:us-east-1:1:inference-profile/files/converse", "converse"),
        ("/v1beta/interactions", "interactions"),
        ("/api/chat", "ollama"),
    ],
)
def test_a_paths_end_tells_its_dialect(path, dialect):
    route = find_route("POST", path, {})

    assert (route.purpose, route.dialect.name) == (Purpose.TURN, dialect)


@pytest.mark.parametrize(
    ("line", "maker"),
    [
        ("GET /v1/models", "openai"),
        ("POST /v1/completions", "openai"),
        ("POST /v1/embeddings", "openai"),
        ("GET /v1/files/file-1/content", "openai"),
        ("DELETE /v1/responses/resp_1", "openai"),
        ("POST /v1/messages/count_tokens", "anthropic"),
        ("HEAD /api/hello", "anthropic"),
        ("POST /model/claude/count-tokens", "bedrock"),
        ("GET /inference-profiles", "bedrock"),
        ("GET /api/tags", "ollama"),
        ("POST /api/embeddings", "ollama"),
        ("POST /v1/models/gemini:countTokens", "gemini"),
        ("POST /upload/v1beta/files", "gemini"),
    ],
)
def test_routes_that_carry_no_calls_are_relayed(line, maker):
    route = find_route(*line.split(), {})

    assert route.purpose in ([Purpose.COUNT] if "ount" in line else [Purpose.RELAY, Purpose.STORAGE])
    assert route.dialect.default_provider == maker


@pytest.mark.parametrize(
    "line",
    [
        "GET /v1/responses/resp_1",
        "GET /v1/responses/resp_1/input_items",
        "POST /v1/responses/resp_1/cancel",
        "GET /v1/conversations/conv_1/items",
        "GET /v1/chat/completions",
        "GET /v1/chat/completions/chatcmpl-1",
        "GET /v1/messages/batches/b/results",
        "POST /v1beta/models/gemini:batchGenerateContent",
        "GET /v1beta/interactions/v1_a",
        "GET /api/chat",
        "GET /v1/responses/resp_1/api/tags",
        "POST /v2/chat",
        "POST /v1/Chat/completions",
        "POST /v1/assistants/completions",
        "POST /model/claude/invoke-with-bidirectional-stream",
        "POST /model/claude/invoke;/converse",
        "POST /async-invoke",
        f"POST {VERTEX}/meta/models/llama:rawPredict",
        "GET /v1/files/../responses/resp_1",
        "POST /v1/chat/completions;/embeddings",
        "POST /v1/chat/completions?/embeddings",
        "GET /v1/responses/input_tokens",
        "GET /v1/sessions/videos/events",
        "GET /v1/agents/sessions/files/items",
        "POST /v1/projects/p/locations/us/endpoints/7:predict",
        f"POST {VERTEX}/meta/models/llama:predict",
        "GET /v1beta/models/gemini/operations/7",
    ],
)
def test_any_other_route_is_refused(line):
    assert find_route(*line.split(), {}).purpose is Purpose.UNCHECKABLE


@pytest.mark.parametrize(
    ("line", "purpose", "maker"),
    [
        ("POST /v1/alpha/search", Purpose.RELAY, "openai"),
        ("POST /backend-api/codex/alpha/search", Purpose.RELAY, "openai"),
        ("POST /v1/decisions", Purpose.RELAY, "openai"),
        ("POST /v1/models/imagen-4:predict", Purpose.RELAY, "gemini"),
        (f"POST {VERTEX}/google/models/imagen-4:predict", Purpose.RELAY, "gemini"),
        ("POST /openai/deployments/videos/embeddings", Purpose.RELAY, "openai"),
        ("POST /v1beta/tunedModels/mine:countTokens", Purpose.COUNT, "gemini"),
        ("POST /v1/containers", Purpose.STORAGE, "openai"),
        ("GET /v1/skills/s/versions/1/content", Purpose.STORAGE, "openai"),
        ("POST /openai/v1/videos/v/remix", Purpose.STORAGE, "openai"),
        ("POST /v1/audio/voices", Purpose.STORAGE, "openai"),
        ("POST /v1/fine_tuning/jobs", Purpose.STORAGE, "openai"),
        ("POST /v1beta/files:register", Purpose.STORAGE, "gemini"),
        ("POST /upload/v1beta/fileSearchStores/s:uploadToFileSearchStore", Purpose.STORAGE, "gemini"),
        ("GET /v1beta/fileSearchStores/s/upload/operations/7", Purpose.STORAGE, "gemini"),
        ("POST /v1beta/models/veo-3:predictLongRunning", Purpose.STORAGE, "gemini"),
        ("GET /v1beta/models/veo-3/operations/7", Purpose.STORAGE, "gemini"),
        ("DELETE /v1/files/f:countTokens", Purpose.STORAGE, "gemini"),
        ("POST /v1beta/cachedContents/c:countTokens", Purpose.STORAGE, "gemini"),
    ],
)
def test_a_side_route_is_known_by_whether_it_stores_anything(line, purpose, maker):
    route = find_route(*line.split(), {})

    assert (route.purpose, route.dialect.default_provider) == (purpose, maker)
