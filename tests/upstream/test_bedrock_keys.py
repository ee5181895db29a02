"""Whose key goes to Bedrock, and who may use the proxy's. The provider checks every signature itself."""

import asyncio
import json
import random
import shlex
import sys
import time
from urllib.parse import quote

import botocore.session
import pytest
from botocore.exceptions import ClientError

from checkrein.core.errors import ProxyError
from checkrein.server import process
from checkrein.upstream import aws
from checkrein.upstream.bedrock import Bedrock, is_for_bedrock
from checkrein.upstream.credentials import Signing, scrubbed
from checkrein.upstream.targets import RequestHead, parse_targets
from checkrein.wire.routes import find_route
from tests.support.aws import DUMMY_CREDENTIALS, PROXY_ACCOUNT, Account, signature_fault, signed_region
from tests.support.bodies import opening
from tests.support.provider import Provider, Raw
from tests.support.proxy import eventually

MODEL = "us.amazon.nova-lite-v1:0"
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123"
PATH = f"/model/{quote(MODEL)}/converse"
BODY = {"messages": [{"role": "user", "content": [{"text": "Hello."}]}]}
ANSWER = {
    "output": {"message": {"role": "assistant", "content": [{"text": "Hi."}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12},
}
AGENT = Account("dummy-agent-key-id", "dummy-agent-secret", "dummy-agent-token")
SESSION = botocore.session.Session()


def stale_signature(region="eu-west-1", key_id=AGENT.key_id):
    scope = f"{key_id}/20260101/{region}/bedrock/aws4_request"
    return {
        "authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature={'0' * 64}",
        "x-amz-date": "20260101T000000Z",
        "x-amz-security-token": AGENT.token,
        "x-amz-content-sha256": "UNSIGNED-PAYLOAD",
    }


def boto(url, account=AGENT, region="eu-west-1"):
    keys = dict(zip(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], account, strict=True))
    return SESSION.create_client("bedrock-runtime", region, endpoint_url=url, **keys)


def shows_aws_keys(request):
    return "AWS4" in request.headers.get("authorization", "") or "x-amz-" in f"{request.headers}{request.path}".lower()


@pytest.fixture
def bedrock(provider):
    provider.always(Raw(json.dumps(ANSWER).encode()))
    return provider


@pytest.fixture
def no_credentials(monkeypatch):
    for name in DUMMY_CREDENTIALS:
        monkeypatch.delenv(name)


@pytest.fixture
def profile(no_credentials, monkeypatch, tmp_path):
    """Writes the proxy's AWS config file."""
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    return lambda *lines: (tmp_path / "config").write_text("\n".join(["[default]", *lines]))


def process_running(script):
    return f"credential_process = {shlex.join([sys.executable, '-I', '-S', '-c', script])}"


def printing(account, **more):
    keys = {"Version": 1, "AccessKeyId": account.key_id, "SecretAccessKey": account.secret} | more
    return f"print({json.dumps(keys | {'SessionToken': account.token})!r})"


@pytest.mark.parametrize(("model", "size"), [(MODEL, 10), (ARN, 10), (MODEL, 2**20)])
def test_a_request_is_signed_again_after_its_edits(model, size, bedrock, serve):
    proxy = serve("default: allow\nlimits: {turn: {output_tokens: 50}}")
    request = {"modelId": model, "system": [{"text": "é" * size}], "inferenceConfig": {"maxTokens": 900}}

    reply = boto(proxy.url + "/session/s").converse(**BODY, **request)

    (sent,) = bedrock.requests
    assert reply["output"] == ANSWER["output"]
    assert (sent.json["inferenceConfig"], signed_region(sent)) == ({"maxTokens": 50}, "eu-west-1")
    assert sent.path == f"/model/{quote(model, safe='')}/converse"
    assert "dummy-agent" not in str(sent.headers)


def test_the_providers_check_takes_botos_own_signature_and_no_other(bedrock):
    assert boto(bedrock.url, PROXY_ACCOUNT).converse(modelId=ARN, **BODY)["stopReason"] == "end_turn"
    signed = bedrock.requests[0]
    signed.body += b" "

    assert signature_fault(signed).status == 403
    for account in (AGENT, PROXY_ACCOUNT._replace(secret="other"), PROXY_ACCOUNT._replace(token="other")):
        with pytest.raises(ClientError, match=r"UnrecognizedClient|InvalidSignature"):
            boto(bedrock.url, account).converse(modelId=MODEL, **BODY)


def test_odd_paths_queries_and_headers_and_relayed_routes_are_signed_too(bedrock, serve):
    proxy = serve(upstreams=[f"{bedrock.url}/a%20gateway"])
    headers = [*stale_signature().items(), ("x-amzn-bedrock-trace", "A   b"), ("x-amzn-bedrock-trace", "c")]
    count = {"input": {"converse": BODY | {"system": [{"text": "x" * 200_000}]}}}

    responses = [
        proxy.post(f"/model/{MODEL}/converse?b=2&a=%2F&X-Amz-Signature=old", BODY, headers=headers),
        proxy.post(f"/model/{MODEL}/count-tokens", count, headers=headers),
        proxy.http.get(f"{proxy.url}/inference-profiles?type=SYSTEM_DEFINED", headers=headers),
    ]

    assert [each.status_code for each in responses] == [200] * 3
    assert bedrock.requests[0].path == f"/a%20gateway/model/{MODEL}/converse?b=2&a=%2F"
    assert bedrock.requests[1].json == count


def test_a_bearer_key_goes_as_it_is_and_one_that_we_hold_replaces_any(bedrock, serve, monkeypatch):
    monkeypatch.setenv("HELD", "dummy-held-key")
    plain, holding = serve(), serve(provider_key=["bedrock=env:HELD"])

    plain.post(PATH, BODY, headers={"authorization": "Bearer dummy-own-key"})
    holding.post(PATH, BODY, headers=stale_signature())

    assert [each.headers["authorization"] for each in bedrock.requests] == [
        "Bearer dummy-own-key",
        "Bearer dummy-held-key",
    ]
    assert not any(map(shows_aws_keys, bedrock.requests))


@pytest.fixture
def open_proxy(serve, monkeypatch):
    """Believes that it listens on every interface, though its sockets stay on loopback."""
    listener = process.Listener
    monkeypatch.setattr(process, "Listener", lambda host, *more: listener("127.0.0.1", *more))
    return serve(host="0.0.0.0")


def test_a_proxy_that_is_open_to_others_signs_only_for_a_checkrein_key(bedrock, open_proxy):
    with pytest.raises(ClientError, match="only with a checkrein key") as refused:
        boto(open_proxy.url).converse(modelId=MODEL, **BODY)
    assert (refused.value.response["ResponseMetadata"]["RetryAttempts"], bedrock.requests) == (0, [])

    assert open_proxy.post(PATH, BODY).status_code == 403  # The provider's answer to a request with no key.
    assert not shows_aws_keys(bedrock.requests.pop())

    key = open_proxy.new_key("ci")
    boto(open_proxy.url, Account(key, "anything"), "ap-south-1").converse(modelId=MODEL, **BODY)
    assert open_proxy.post(PATH, BODY, headers={"authorization": f"Bearer {key}"}).status_code == 200
    assert open_proxy.post(PATH, BODY, headers={"x-checkrein-key": key} | stale_signature()).status_code == 200
    assert list(map(signed_region, bedrock.requests)) == ["ap-south-1", "us-east-1", "eu-west-1"]
    assert not any(key in str(each.headers) for each in bedrock.requests)

    for wrong in (key[:-1], open_proxy.new_key("judge", approver=True)):
        with pytest.raises(ClientError, match="valid checkrein key"):
            boto(open_proxy.url, Account(wrong, "anything")).converse(modelId=MODEL, **BODY)
    assert len(bedrock.requests) == 3


def test_no_signature_goes_to_another_upstream_or_route(bedrock, serve):
    with Provider() as other:
        other.always(Raw(b"{}"))
        proxy = serve(upstreams=[bedrock.url, f"other={other.url}"], routes={"routed": "other"})
        for path in (f"/to/other{PATH}?X-Amz-Security-Token=old", "/model/routed/converse"):
            proxy.post(path, BODY, headers=stale_signature())
    path, body = opening("chat")
    proxy.post(f"/to/bedrock{path}", body, headers=stale_signature())
    proxy.http.delete(f"{proxy.url}/to/bedrock/inference-profiles/p", headers=stale_signature())

    assert list(map(shows_aws_keys, other.requests + bedrock.requests)) == [False] * 4


def test_an_error_that_quotes_our_request_shows_no_credentials(bedrock, serve, caplog):
    bedrock.aws_account = PROXY_ACCOUNT._replace(secret="other")
    caplog.set_level("DEBUG")
    proxy = serve()

    responses = [proxy.post(PATH, BODY), proxy.http.get(f"{proxy.url}/inference-profiles")]

    assert [("x-amz-security-token:[checkrein" in each.text, each.status_code) for each in responses] == [
        (True, 403)
    ] * 2
    seen = "".join(each.text for each in responses) + caplog.text + proxy.stored_text()
    assert [part for part in PROXY_ACCOUNT if part in seen] == []


def test_a_key_is_scrubbed_however_its_punctuation_is_escaped():
    spellings = ["{0}", "\\{0}", "\\u00{1:02x}", "\\u00{1:02X}", "%{1:02X}"]
    chance, token = random.Random(1), PROXY_ACCOUNT.token
    for _ in range(50):
        written = "".join(
            each if each.isalnum() else chance.choice(spellings).format(each, ord(each)) for each in token
        )
        assert scrubbed(f"<{written}>".encode(), [token]) == b"<[checkrein: secret masked]>"


def test_with_no_credentials_the_error_says_so_and_is_not_retried(bedrock, no_credentials, serve):
    proxy = serve()

    with pytest.raises(ClientError, match="The proxy has no AWS credentials") as refused:
        boto(proxy.url).converse(modelId=MODEL, **BODY)

    assert (refused.value.response["ResponseMetadata"]["RetryAttempts"], bedrock.requests) == (0, [])


def test_with_no_credentials_an_unsigned_request_still_reaches_a_gateway(bedrock, no_credentials, serve):
    bedrock.aws_account = None

    assert serve().post(PATH, BODY).json() == ANSWER
    assert "authorization" not in bedrock.requests[0].headers


def test_a_failed_lookup_is_not_quoted_and_a_login_needs_no_restart(bedrock, profile, serve, caplog, monkeypatch):
    monkeypatch.setattr(aws, "RETRY_AFTER", 0)
    profile(process_running("import sys; sys.exit('dummy-printed-secret')"))
    proxy = serve()

    failed = proxy.post(PATH, BODY, headers=stale_signature())
    profile(process_running(printing(PROXY_ACCOUNT)))

    assert "could not get its AWS credentials" in failed.text
    assert "dummy-printed-secret" not in failed.text + caplog.text
    assert proxy.post(PATH, BODY, headers=stale_signature()).status_code == 200


def test_a_slow_lookup_is_made_once_and_holds_up_no_other_request(bedrock, profile, serve, meanwhile, tmp_path):
    calls, go = tmp_path / "calls", tmp_path / "go"
    wait = f"[time.sleep(0.02) for _ in range(1000) if not os.path.exists({str(go)!r})]"
    note = f"print(1, file=open({str(calls)!r}, 'a'), flush=True)"
    profile(process_running(f"import os, time; {note}; {wait}; {printing(PROXY_ACCOUNT)}"))
    proxy = serve()

    waiting = [meanwhile(proxy.post, f"/run/{name}{PATH}", BODY) for name in "abc"]
    eventually(lambda: calls.exists() and len(proxy.runs()) == 3)
    assert proxy.post(PATH, BODY, headers=stale_signature() | {"authorization": "Bearer dummy"}).status_code == 200
    assert not any(each.done() for each in waiting)
    go.touch()

    assert ([each.result().status_code for each in waiting], calls.read_text()) == ([200] * 3, "1\n")


def test_credentials_that_are_about_to_expire_are_refreshed(bedrock, profile, serve, tmp_path):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 120))
    script, rotated = tmp_path / "script.py", Account("dummy-new-key-id", "dummy-new-secret", "dummy-new-token")
    profile(f"credential_process = {shlex.join([sys.executable, '-I', '-S', str(script)])}")
    proxy = serve()

    for account in (PROXY_ACCOUNT, rotated):
        script.write_text(printing(account, Expiration=soon))
        bedrock.aws_account = account
        assert proxy.post(PATH, BODY).status_code == 200


def test_keys_that_aws_refuses_are_read_again(bedrock, profile, serve):
    proxy, statuses = serve(), []

    for account in (AGENT, PROXY_ACCOUNT):
        profile("region = sa-east-1", *(f"{name.lower()} = {value}" for name, value in account.variables.items()))
        statuses.append(proxy.post(PATH, BODY).status_code)

    assert (statuses, signed_region(bedrock.requests[-1])) == ([403, 200], "sa-east-1")


def test_botocore_is_not_loaded_for_other_providers(serve):
    proxy = serve(environment={"PYTHONPROFILEIMPORTTIME": "1"})

    assert proxy.post(*opening("chat")).status_code == 200
    assert ("checkrein.upstream.aws" in proxy.log, "botocore" in proxy.log) == (True, False)


def head_for(region, upstreams=(), name="bedrock", method="POST", path=PATH):
    target = parse_targets(upstreams, outbound_proxies=False)[name]
    signing = Signing.of(stale_signature(region)["authorization"] if region else "", is_allowed=True)
    return RequestHead(find_route("POST", "/model/m/converse", {}).dialect, target, method, path, "", [], signing)


def address_of(head):
    """Only worked out: nothing is sent there."""
    return str(asyncio.run(Bedrock().target_for(head)).base)


@pytest.mark.parametrize("region", ["us-east-1", "ap-southeast-4", "us-gov-west-1", "eusc-de-east-1"])
def test_the_default_upstream_is_where_boto_would_go(region):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    expected = [
        SESSION.create_client(name, region, **keys).meta.endpoint_url for name in ("bedrock-runtime", "bedrock")
    ]

    assert [
        address_of(head_for(region)),
        address_of(head_for(region, method="GET", path="/inference-profiles")),
    ] == expected


def test_with_no_signature_the_region_is_the_proxys_and_never_a_guess(monkeypatch):
    with pytest.raises(ProxyError, match="Start it with AWS_REGION"):
        address_of(head_for(""))
    monkeypatch.setenv("AWS_REGION", "eu-north-1")

    assert address_of(head_for("")) == "https://bedrock-runtime.eu-north-1.amazonaws.com"


@pytest.mark.parametrize("region", ["example.test#", "s3-us-west-1", "us-east-1.example.test", "us-east-1@a", "US"])
def test_what_is_no_region_never_goes_into_a_host(region):
    with pytest.raises(ProxyError, match="not an AWS region"):
        address_of(head_for(region))


@pytest.mark.parametrize(
    ("host", "is_signed"),
    [
        ("bedrock-runtime.eu-west-2.amazonaws.com", True),
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", True),
        ("vpce-0a1b-c2d3.bedrock-runtime.us-east-1.vpce.amazonaws.com", True),
        ("bedrock-runtime.s3-us-west-1.amazonaws.com", False),
        ("abc.execute-api.us-east-1.amazonaws.com", False),
        ("bedrock-runtime.us-east-1.amazonaws.com.example.test", False),
    ],
)
def test_an_upstream_of_another_name_is_signed_for_only_at_bedrocks_own_hosts(host, is_signed):
    assert is_for_bedrock(head_for("us-east-1", [f"second=https://{host}"], "second")) == is_signed
