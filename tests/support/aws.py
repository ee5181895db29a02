"""Dummy AWS credentials, and a check of SigV4 signatures that shares no code with any signer."""

import hashlib
import hmac
import json
import os
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote, unquote

# Without these, botocore reads the developer's own files and then asks the instance metadata service.
NO_AWS_LOOKUPS = {"AWS_EC2_METADATA_DISABLED": "true"} | dict.fromkeys(
    ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], os.devnull
)


class Account(NamedTuple):
    key_id: str
    secret: str
    token: str = ""

    @property
    def variables(self):
        return {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret, "AWS_SESSION_TOKEN": self.token}


PROXY_ACCOUNT = Account("dummy-proxy-key-id", "dummy-proxy-secret", "dummy/proxy+session/token==")
DUMMY_CREDENTIALS = PROXY_ACCOUNT.variables

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key_id>[^/]+)/(?P<scope>(?P<day>\d{8})/(?P<region>[a-z0-9-]+)/(?P<service>[\w-]+)"
    r"/aws4_request), ?SignedHeaders=(?P<names>[a-z0-9;-]+), ?Signature=(?P<signature>[0-9a-f]{64})"
)


def signature_fault(request, account=PROXY_ACCOUNT):
    """The 403 that AWS would answer with, or None if `account` signed the request or it has a bearer key."""
    from tests.support.provider.script import Raw  # The provider imports this module.

    if not (fault := find_fault(request, account)):
        return None
    name, message = fault
    return Raw(json.dumps({"message": message}).encode(), status=403, headers={"x-amzn-errortype": name})


def signed_region(request):
    return AUTHORIZATION.fullmatch(request.headers["authorization"])["region"]


def find_fault(request, account):
    headers = request.headers
    given = headers.getall("authorization", [])
    if len(given) != 1:
        return "MissingAuthenticationTokenException", "Give one Authorization header."
    if given[0].startswith("Bearer "):
        return None
    if not (parts := AUTHORIZATION.fullmatch(given[0])):
        return "IncompleteSignatureException", f"Cannot read the Authorization header: {given[0]}"
    if (parts["key_id"], ",".join(headers.getall("x-amz-security-token", []))) != (account.key_id, account.token):
        return "UnrecognizedClientException", "The security token included in the request is invalid."

    names, stamp = parts["names"].split(";"), ",".join(headers.getall("x-amz-date", []))
    needed = {"host", "x-amz-date"} | {name.lower() for name in headers if name.lower().startswith("x-amz-")}
    if not needed <= set(names) or names != sorted(names) or not all(name in headers for name in names):
        return "InvalidSignatureException", f"The signed headers must be present and sorted, and include {needed}."
    age = datetime.now(UTC) - datetime.strptime(stamp, "%Y%m%dT%H%M%S%z")
    if abs(age) > timedelta(minutes=5) or parts["day"] != stamp[:8] or parts["service"] != "bedrock":
        return "InvalidSignatureException", "The signature has expired, or is scoped to another day or service."

    canonical = canonical_request(request, names)
    to_sign = "\n".join(["AWS4-HMAC-SHA256", stamp, parts["scope"], hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{account.secret}".encode()
    for step in [*parts["scope"].split("/"), to_sign]:
        key = hmac.digest(key, step.encode(), "sha256")
    if key.hex() != parts["signature"]:
        return "InvalidSignatureException", f"The signatures differ. Expected\n'{canonical}'\n\nand\n'{to_sign}'\n"
    return None


def canonical_request(request, names):
    path, _, query = request.path.partition("?")
    pairs = [each.partition("=")[::2] for each in query.split("&") if each]
    parameters = sorted([quote(unquote(part), safe="") for part in pair] for pair in pairs)
    values = {name: ",".join(" ".join(each.split()) for each in request.headers.getall(name)) for name in names}
    return "\n".join(
        [
            request.method,
            quote(path),  # As it was sent, so what was encoded is encoded again.
            "&".join(map("=".join, parameters)),
            "".join(f"{name}:{value}\n" for name, value in values.items()),
            ";".join(names),
            hashlib.sha256(request.body).hexdigest(),
        ]
    )
