"""`checkrein exec` with the clients of Bedrock and Ollama."""

import sys

import pytest

from checkrein.cli.exec.aws import BEARER_KEY, for_a_sandbox, with_bearer_key, without_bearer_key
from checkrein.cli.exec.redirection import still_to_follow, users_base_urls
from tests.support.aws import NO_AWS_LOOKUPS
from tests.support.proxy import free_port, run_command

CLIENTS = """
import boto3, ollama
hello = [{"role": "user", "content": [{"text": "Hi"}]}]
print(boto3.client("bedrock-runtime", "us-east-1").converse(modelId="m", messages=hello)["stopReason"])
print(ollama.chat("m", [{"role": "user", "content": "Hi"}]).done_reason)
"""


def test_each_client_comes_through_and_goes_on_to_the_users_own_address(provider, tmp_path):
    environment = NO_AWS_LOOKUPS | {"AWS_ENDPOINT_URL": provider.url, BEARER_KEY: "dummy-bearer-key"}
    environment |= {"OLLAMA_HOST": provider.url.removeprefix("http://"), "CHECKREIN_ADMIN_PORT": str(free_port())}

    result = run_command(tmp_path, "exec", "--", sys.executable, "-c", CLIENTS, **environment)

    assert (result.returncode, result.stdout.split()) == (0, ["end_turn", "stop"]), result.stderr
    assert "turns 2" in result.stderr
    assert [each.headers.get("authorization") for each in provider.requests] == ["Bearer dummy-bearer-key", None]


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("[::]:11434", "http://127.0.0.1:11434"),
        ("::1", "http://[::1]:11434"),
        ("box/ollama", "http://box:11434/ollama"),
        ("https://box", "https://box"),
    ],
)
def test_ollamas_variable_is_read_as_its_clients_read_it(host, url):
    assert users_base_urls({"OLLAMA_HOST": host}, proxy_port=1) == {"ollama": ("OLLAMA_HOST", url)}


@pytest.mark.parametrize(
    ("upstreams", "followed"),
    [
        ([], {"openai", "ollama"}),
        (["anthropic=http://other"], {"ollama"}),
        (["Ollama=http://other"], set()),
        (["http://other?a=b"], set()),
    ],
)
def test_an_upstream_takes_the_place_of_the_users_own(upstreams, followed):
    users_urls = users_base_urls({"OLLAMA_HOST": "box", "OPENAI_BASE_URL": "http://box/v1"}, proxy_port=1)

    assert still_to_follow(users_urls, upstreams).keys() == followed


def test_the_bearer_key_is_left_with_an_agent_that_sends_it_and_no_credentials_are_hidden(tmp_path):
    (credentials := tmp_path / "credentials").write_text("[default]\naws_access_key_id = dummy\n")
    own = NO_AWS_LOOKUPS | {"AWS_SHARED_CREDENTIALS_FILE": str(credentials)}

    assert with_bearer_key([], {BEARER_KEY: "dummy"}, ["claude", "-p"]) == []
    assert without_bearer_key(own | {BEARER_KEY: "dummy"}) == own


KEYS = {"AWS_ACCESS_KEY_ID": "held-by-checkrein", "AWS_SECRET_ACCESS_KEY": "held-by-checkrein"}
IRELAND, OHIO = ({"AWS_REGION": each, "AWS_DEFAULT_REGION": each} for each in ("eu-west-1", "us-east-2"))


@pytest.mark.parametrize(
    ("agent", "is_hidden", "given", "expected"),
    [
        ("python", True, {"AWS_PROFILE": "work"}, KEYS | IRELAND),
        ("python", True, {}, KEYS | OHIO),
        ("claude", True, IRELAND, KEYS | IRELAND),
        ("python", True, {"AWS_ACCESS_KEY_ID": "own"}, {"AWS_ACCESS_KEY_ID": "own"} | OHIO),
        ("python", False, {"AWS_PROFILE": "work"} | OHIO, {"AWS_PROFILE": "work"} | OHIO),
        ("opencode", True, {}, {}),
    ],
)
def test_a_sandbox_has_stand_ins_for_the_aws_settings_that_it_hides(agent, is_hidden, given, expected, tmp_path):
    (config := tmp_path / "config").write_text(
        "[default]\nregion = us-east-2\n[profile work]\nregion = eu-west-1\nsso_session = work\n"
    )
    files = NO_AWS_LOOKUPS | {"AWS_CONFIG_FILE": str(config)}

    assert for_a_sandbox(files | given, agent, lambda path: is_hidden) == files | expected


def test_a_sandbox_gets_placeholder_keys_only_if_something_shows_that_aws_is_used():
    assert for_a_sandbox(NO_AWS_LOOKUPS, "python", lambda path: True) == NO_AWS_LOOKUPS
    assert for_a_sandbox(NO_AWS_LOOKUPS | OHIO, "python", lambda path: True) == NO_AWS_LOOKUPS | OHIO | KEYS
