"""Keys in requests: finding the agent's, and putting the provider's in its place."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from checkrein.core.errors import SetupError
from checkrein.core.masking import MASK, SHORTEST_SECRET

Headers = list[tuple[str, str]]

_HEADERS = frozenset(
    ["authorization", "x-api-key", "x-goog-api-key", "api-key", "x-checkrein-key", "x-amz-security-token"]
)
_PARAMETER = "key="
# As in: AWS4-HMAC-SHA256 Credential=KEY_ID/20261229/us-east-1/bedrock/aws4_request, SignedHeaders=..., Signature=...
_AWS_SIGNATURE = re.compile(r"AWS4-(?:\S+ +Credential=(?P<key>[^/]*)(?:/[^/]*/(?P<region>[^/]*)/[^/]*/aws4_request)?)?")
_AWS_SIGNATURE_HEADERS = frozenset(["x-amz-date", "x-amz-security-token", "x-amz-content-sha256", "x-amz-region-set"])


class Signing(NamedTuple):
    """What is known of a request before its keys are removed, for signing it again if it goes to Bedrock."""

    is_allowed: bool = False  # Whether this agent may use the proxy's AWS credentials.
    was_signed: bool = False
    region: str = ""  # As the agent's signature has it, unchecked.

    @classmethod
    def of(cls, authorization: str, is_allowed: bool) -> "Signing":
        signature = _AWS_SIGNATURE.match(authorization)
        return cls(is_allowed, True, signature["region"] or "") if signature else cls(is_allowed)


def presented_keys(headers: Headers, raw_query: str) -> list[str]:
    """The keys that a request carries, in any of the places where an SDK puts one."""
    in_query = [unquote(each[len(_PARAMETER) :]) for each in raw_query.split("&") if each.startswith(_PARAMETER)]
    return [key_in(value) for name, value in headers if name in _HEADERS] + in_query


def key_in(header: str) -> str:
    """An AWS SDK sends no secret, so there the key is the access key id."""
    signature = _AWS_SIGNATURE.match(header)
    return (signature["key"] or "") if signature else header.strip().rpartition(" ")[2]


def without_keys(headers: Headers, raw_query: str, holding: str = "") -> tuple[Headers, str]:
    """The headers and the query without the keys that contain `holding`. By default every key is removed."""
    parameters = (
        each for each in raw_query.split("&") if not (each.startswith(_PARAMETER) and holding in unquote(each))
    )
    kept_headers = [(name, value) for name, value in headers if not (name in _HEADERS and holding in value)]
    return kept_headers, "&".join(parameters)


def without_aws_signature(headers: Headers, raw_query: str) -> tuple[Headers, str]:
    kept_headers = [
        (name, value)
        for name, value in headers
        if name not in _AWS_SIGNATURE_HEADERS and not (name == "authorization" and _AWS_SIGNATURE.match(value))
    ]
    return kept_headers, "&".join(each for each in raw_query.split("&") if not each.lower().startswith("x-amz-"))


def aws_secrets_in(authorization: str, token: str) -> list[str]:
    """What a signed request shows of the credentials behind it."""
    if not _AWS_SIGNATURE.match(authorization):
        return []
    return [token, key_in(authorization), authorization.rpartition("Signature=")[2]]


def header_for(key: str, default_provider: str, host: str) -> tuple[str, str]:
    if host.endswith(".azure.com") and default_provider == "openai":
        return "api-key", key
    name = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(default_provider)
    return (name, key) if name else ("authorization", f"Bearer {key}")


def scrubbed(body: bytes, keys: Iterable[str]) -> bytes:
    """Some providers quote the key that they refuse, and AWS quotes the whole request that it expected."""
    for key in keys:
        if len(key) >= SHORTEST_SECRET:
            body = re.sub("".join(map(_spellings, key)).encode(errors="replace"), MASK.encode(), body)
    return body


def _spellings(character: str) -> str:
    """A pattern for it as it is, or escaped in JSON or a URL, as base64's punctuation may be."""
    if character.isalnum():
        return character
    return rf"(?:\\{{0,3}}{re.escape(character)}|(?i:(?:\\{{1,2}}u00|%){ord(character):02x}))"


class KeySource(NamedTuple):
    name: str
    kind: str  # "env" or "file", if it is valid.
    place: str

    @classmethod
    def parse(cls, spec: str) -> "KeySource":
        name, _, source = spec.partition("=")
        kind, _, place = source.strip().partition(":")
        return cls(name, kind, place)


def key_places(specs: Iterable[str], kind: str) -> list[str]:
    """The variables or the files that hold keys, to keep from agents."""
    return [source.place for source in map(KeySource.parse, specs) if source.kind == kind]


def read_provider_keys(specs: Iterable[str]) -> dict[str, str]:
    """Read `NAME=env:VARIABLE` and `NAME=file:PATH`. No message quotes a spec, in case it is the key itself."""
    keys = {}
    for name, kind, place in map(KeySource.parse, specs):
        if kind not in ("env", "file"):
            raise SetupError("Give a provider's key as NAME=env:VARIABLE or NAME=file:PATH, and not the key itself.")
        try:
            key = os.environ.get(place, "") if kind == "env" else Path(place).expanduser().read_text("utf-8-sig")
        except (OSError, ValueError) as error:
            raise SetupError(
                f"Cannot read the key for {name}: {getattr(error, 'strerror', 'it is not text')}."
            ) from None
        if len(key.split()) != 1 or not key.strip().isascii():
            holder, fault_if_blank = ("variable", "is not set") if kind == "env" else ("file", "is empty")
            fault = "must hold one word" if key.strip() else fault_if_blank
            raise SetupError(f"The {holder} with the key for {name} {fault}.")
        keys[name.strip().lower()] = key.strip()
    return keys
