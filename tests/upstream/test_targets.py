import pytest

from checkrein.core.errors import SetupError
from checkrein.upstream.targets import parse_targets

CHAT = "/v1/chat/completions"
GEMINI = "/v1beta/models/m:generateContent"


@pytest.mark.parametrize(
    ("base", "path", "expected"),
    [
        ("", CHAT, CHAT),
        ("/", "/openai/deployments/d/chat/completions", "/openai/deployments/d/chat/completions"),
        ("/v1", CHAT, CHAT),
        ("/v1/", "/chat/completions", CHAT),
        ("/v1", GEMINI, GEMINI),
        ("/v1beta", "/v1/models/m:generateContent", GEMINI),
        ("/api", CHAT, "/api" + CHAT),
        ("/api/v1", CHAT, "/api" + CHAT),
        ("/openai/v1", "/openai" + CHAT, "/openai" + CHAT),
        ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("/api/paas/v4", CHAT, "/api/paas/v4/chat/completions"),
        ("/v1beta/openai/", CHAT, "/v1beta/openai/chat/completions"),
        ("/openai/deployments/d?api-version=1", CHAT, "/openai/deployments/d/chat/completions?api-version=1"),
        (CHAT, CHAT, CHAT),
        ("/v1/acc/gw/anthropic", "/v1/messages", "/v1/acc/gw/anthropic/v1/messages"),
        ("/v1/acc/gw/anthropic/v1", "/v1/messages", "/v1/acc/gw/anthropic/v1/messages"),
        ("/v1/acc/gw/google-ai-studio", GEMINI, "/v1/acc/gw/google-ai-studio" + GEMINI),
        ("/v1/acc/gw/openai", CHAT, "/v1/acc/gw/openai/chat/completions"),
        ("/v1/publishers/google", GEMINI, "/v1/publishers/google/models/m:generateContent"),
        ("/v2/claude/messages", "/v1/messages", "/v2/claude/messages"),
        ("/serving-endpoints", CHAT, "/serving-endpoints/chat/completions"),
        ("/serving-endpoints/anthropic", "/v1/messages", "/serving-endpoints/anthropic/v1/messages"),
        ("", "/v1/models/a%2Fb", "/v1/models/a%2Fb"),
    ],
)
def test_a_url_works_as_it_is_pasted(base, path, expected):
    target = parse_targets([f"https://host.example{base}"])["openai"]

    assert str(target.url_for(path, "")) == f"https://host.example{expected}"


def test_a_named_upstream_wins_over_one_for_all_in_any_order():
    targets = parse_targets(["anthropic=http://b.example", "http://a.example", "Groq=http://c.example"])

    hosts = {name: target.base.host[0] for name, target in targets.items()}
    assert hosts == {"openai": "a", "anthropic": "b", "gemini": "a", "bedrock": "a", "ollama": "a", "groq": "c"}


@pytest.mark.parametrize(
    "spec", ["localhost:11434", "openai=", "ftp://host.example", "http://[", "http://me:secret@host.example"]
)
def test_anything_else_is_a_clear_error(spec):
    with pytest.raises(SetupError, match="URL") as raised:
        parse_targets([spec])

    assert "secret" not in str(raised.value)
