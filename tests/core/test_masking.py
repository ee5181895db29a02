import json

import pytest

from checkrein.core.masking import MASK, Masker

BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
SECRETS = [
    "AKIA" + "Q7" * 8,
    "sk-ant-api03-" + "a_b-" * 10,
    "sk-" + "aB3" * 16,
    "AIza" + "x" * 35,
    "github_pat_" + "1_a" * 20,
    "xoxb-" + "12345-" * 3 + "abc",
    "sk_live_" + "z9" * 12,
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ." + "s" * 20,
]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
def test_a_secret_is_masked_in_text_and_in_json_text(secret):
    text = f"é \ud800 key:\n{secret}"

    assert Masker().mask(text) == f"é \ud800 key:\n{MASK}"
    assert json.loads(Masker().mask(json.dumps([text[4:]], ensure_ascii=False))) == [f"key:\n{MASK}"]


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        (f"{BEGIN}\n{BODY}\n{BODY}\n{END} {BODY}", f"{BEGIN}\n{MASK}\n{END} {BODY}"),
        (json.dumps(f"{BEGIN}\n{BODY}\n{BODY}"), json.dumps(f"{BEGIN}\n{MASK}")),
        (f"a.pem:1:{BEGIN}\na.pem:2:{BODY}\n-{BODY}; rm a", f"a.pem:1:{BEGIN}\na.pem:2:{MASK}\n-{MASK}; rm a"),
        ([f"\x1b[01;31m\x1b[K{SECRETS[0]}", f"\0{SECRETS[0]}"], [f"\x1b[01;31m\x1b[K{MASK}", f"\0{MASK}"]),
        ("postgres://app:hunter22@db/x", f"postgres://app:{MASK}@db/x"),
        ({"headers": [{"Authorization": "Bearer " + "t" * 20}]}, {"headers": [{"Authorization": f"Bearer {MASK}"}]}),
        ("aws_secret_access_key = " + "a/" * 20, f"aws_secret_access_key = {MASK}"),
    ],
)
def test_a_secret_that_is_known_by_its_place_is_masked_alone(value, masked):
    assert Masker().mask(value) == masked


@pytest.mark.parametrize(
    "text", ["task-" + "a1" * 20, "sk-learn is a library", "http://a.test:80/b@c", f"{BEGIN}; rm -rf x; {END}"]
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().mask(text) == text
