"""The ready patterns for personal data, and the ways to ask for them."""

import hashlib
import json
import random
import string
import uuid
from datetime import UTC, datetime

import pytest
from pydantic import TypeAdapter, ValidationError

from checkrein.core.masking import MASK, Masker
from checkrein.core.personal_data import DataKind
from checkrein.core.redaction import Redact, Redaction

EVERYTHING = Masker(kinds=DataKind)
SETTINGS = [
    "{}",
    "It is {}.",
    "({})",
    '{{"a": "one\\n{}\\ntwo"}}',
    "号码{}谢谢",
    "a={}&b=2",
    "{}, and then",
    "x:\n{}\n12",
]


def digits(rng, count):
    return "".join(rng.choices(string.digits, k=count))


def grouped(text, gap, size=4):
    return gap.join(text[at : at + size] for at in range(0, len(text), size))


def card(rng, off_by=0):
    start, length = rng.choice([("4", 16), ("4", 19), ("51", 16), ("2221", 16), ("37", 15), ("6011", 16), ("36", 14)])
    body = start + digits(rng, length - len(start) - 1)
    total = sum(int("0246813579"[int(each)]) if at % 2 == 0 else int(each) for at, each in enumerate(reversed(body)))
    number, gap = body + str((off_by - total) % 10), rng.choice(["", " ", "-", "\u00a0"])
    return gap.join([number[:4], number[4:10], number[10:]]) if length < 16 else grouped(number, gap)


def iban(rng, off_by=0):
    country, length = rng.choice([("DE", 22), ("NO", 15), ("BE", 16), ("FR", 27), ("ES", 24), ("MT", 31)])
    account = digits(rng, length - 4)
    check = 98 - int(f"{account}{int(country[0], 36)}{int(country[1], 36)}00") % 97
    return rng.choice([str.upper, str.lower])(grouped(f"{country}{check + off_by:02}{account}", rng.choice(["", " "])))


def ssn(rng):
    return f"{rng.randint(1, 665):03}-{rng.randint(1, 99):02}-{rng.randint(1, 9999):04}"


def email(rng):
    name = rng.choice(["ann", "tom.o'neil", "r+shop", "josé", "n_"]) + digits(rng, 3)
    return f"{name}@{rng.choice(['example.com', 'mail.a-b.co.uk'])}"


def phone(rng):
    shape = rng.choice(["+44 20 #### ####", "+1415#######", "(415) 5##-####", "415-5##-####", "+49 (0)30 #######"])
    return "".join(digits(rng, 1) if each == "#" else each for each in shape)


MAKERS = {
    DataKind.CARDS: card,
    DataKind.IBANS: iban,
    DataKind.SSNS: ssn,
    DataKind.EMAILS: email,
    DataKind.PHONES: phone,
}


@pytest.mark.parametrize("kind", DataKind)
def test_a_value_is_masked_whole_and_only_when_its_kind_is_named(kind):
    rng, named, others = random.Random(1), Masker(kinds=[kind]), Masker(kinds=set(DataKind) - {kind})
    for _ in range(500):
        value, setting = MAKERS[kind](rng), rng.choice(SETTINGS)
        text = setting.format(value)

        assert named.mask(text) == setting.format(MASK), text
        assert named.mask(named.mask(text)) == named.mask(text)
        assert Masker().mask(text) == text
        assert kind is DataKind.IBANS or others.mask(text) == text  # Some of an IBAN's groups may pass for a card.


def test_a_wrong_check_digit_is_no_card_and_no_iban():
    rng = random.Random(2)
    for _ in range(500):
        assert (
            Masker(kinds=[DataKind.CARDS]).find(
                text := card(rng, rng.randint(1, 9)).replace(" ", "").replace("\u00a0", "").replace("-", "")
            )
            == []
        ), text
        assert Masker(kinds=[DataKind.IBANS]).find(text := iban(rng, 1)) == [], text


def test_ids_hashes_and_timestamps_are_left_alone():
    rng = random.Random(3)
    for _ in range(1000):
        at = datetime.fromtimestamp(rng.uniform(1e9, 1.9e9), UTC)
        values = [
            str(uuid.UUID(int=rng.getrandbits(128))),
            hashlib.sha256(rng.randbytes(8)).hexdigest()[: rng.choice([7, 32, 40, 64])],
            *(str(int(at.timestamp() * 1000**power)) for power in range(4)),
            at.isoformat(),
            at.strftime("%Y%m%d%H%M%S and +%Y-%m-%d %H:%M:%S"),
            ".".join(str(rng.randrange(256)) for _ in range(4)),
            f"{rng.random()} +{rng.random() * 1000} credit_card_{digits(rng, 16)} pkg@1.{digits(rng, 2)}.0",
        ]
        assert EVERYTHING.mask(values) == values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4111 1111 1111 1111 123", "# 123"),
        ("4111 1111 1111 1111 12/29", "# 12/29"),
        ("in 2024 4111 1111 1111 1111", "in 2024 #"),
        ("4111111111111111 5555555555554444", "# #"),
        ("BE68 5390 0754 7034 from now", "# from now"),
        ("GB82 WEST 1234 5698 7654 32", "#"),
        ("my SSN is 078051120, order 078051120", "my SSN is #, order 078051120"),
        ("000-12-3456 666-12-3456 123-00-4567", None),
        ("phone: 020 7946 0958, order 02079460958", "phone: #, order 02079460958"),
        ("git@github.com:a/b.git logo@2x.png ssh://me@host.example", None),
    ],
)
def test_what_stands_beside_a_value_decides(text, expected):
    assert EVERYTHING.mask(text) == (expected or text).replace("#", MASK)


def test_a_value_is_known_by_its_key_and_as_a_number():
    masked = EVERYTHING.mask(json.loads('{"card": 4111111111111111, "ssn": "078051120", "id": 178051120, "a": true}'))

    assert masked == {"card": MASK, "ssn": MASK, "id": 178051120, "a": True}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (True, Redaction(results=True)),
        ("yes", Redaction(results=True)),
        (False, Redaction()),
        ([], Redaction()),
        ("messages", Redaction(messages=True)),
        (["results", "Messages"], Redaction(True, True)),
        (["credit-cards", "email"], Redaction(True, True, (DataKind.CARDS, DataKind.EMAILS))),
        ("user, card numbers", Redaction(False, True, (DataKind.CARDS,))),
        ({"in": ["messages"], "patterns": ["ssn"]}, Redaction(False, True, (DataKind.SSNS,))),
        ({"results": False, "cards": True}, Redaction(False, True, (DataKind.CARDS,))),
        ({"messages": True, "pii": True, "phones": False}, Redaction(False, True, tuple(DataKind)[:-1])),
        ("all", Redaction(True, True, tuple(DataKind))),
    ],
)
def test_redact_can_be_written_in_the_obvious_ways(written, meant):
    adapter = TypeAdapter(Redact)

    assert adapter.validate_python(written) == meant
    assert adapter.validate_python(adapter.dump_python(meant)) == meant


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ValidationError, match='Did you mean "messages"'):
        TypeAdapter(Redact).validate_python(["mesages"])
