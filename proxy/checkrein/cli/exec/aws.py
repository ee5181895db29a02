"""What an agent's AWS SDK needs in order to reach Bedrock through the proxy."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from checkrein.cli.exec.commands import program_name, program_position

BEARER_KEY = "AWS_BEARER_TOKEN_BEDROCK"
_SEND_IT_OVER_HTTP = ("claude", "claude-code", "opencode", "opencode-ai")
_PLACEHOLDERS = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "held-by-checkrein")
_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_")
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
_CREDENTIAL_SETTING = re.compile(r"^\s*(aws_access_key_id|sso_\w+|role_arn|credential_process|login_session)\b", re.M)


def with_bearer_key(provider_keys: Sequence[str], environment: Mapping[str, str], command: Sequence[str]) -> list[str]:
    """The keys for a new proxy to hold. boto3 sends no bearer key to an http:// address, so the proxy has to."""
    has_one = any(spec.partition("=")[0].strip().lower() == "bedrock" for spec in provider_keys)
    sends_it_itself = program_name(command[program_position(command)]) in _SEND_IT_OVER_HTTP
    if has_one or sends_it_itself or not environment.get(BEARER_KEY, "").strip():
        return list(provider_keys)
    return [*provider_keys, f"bedrock=env:{BEARER_KEY}"]


def without_bearer_key(environment: Mapping[str, str]) -> dict[str, str]:
    """The SDK then signs its requests, with placeholders if it has no credentials that they would hide."""
    kept = {name: value for name, value in environment.items() if name != BEARER_KEY}
    return kept if _has_credentials(kept) else kept | _PLACEHOLDERS


def aws_warning(environment: Mapping[str, str]) -> str:
    if environment.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() == "true":
        return "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS is set, so an AWS SDK would reach Bedrock unguarded."
    return ""


def _has_credentials(environment: Mapping[str, str]) -> bool:
    if any(name.startswith(_CREDENTIAL_VARIABLES) and value for name, value in environment.items()):
        return True
    for variable, default in _FILES.items():
        with suppress(OSError):
            text = Path(environment.get(variable) or default).expanduser().read_text("utf-8", errors="replace")
            if _CREDENTIAL_SETTING.search(text):
                return True
    return False
