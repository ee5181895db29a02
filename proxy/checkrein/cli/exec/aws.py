"""What an agent's AWS SDK needs in order to reach Bedrock through the proxy."""

import configparser
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from checkrein.cli.exec.commands import program_name, program_position

BEARER_KEY = "AWS_BEARER_TOKEN_BEDROCK"
_OPENCODE = ("opencode", "opencode-ai")
_SEND_IT_OVER_HTTP = ("claude", "claude-code", *_OPENCODE)
_PLACEHOLDERS = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "held-by-checkrein")
_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_")
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
_PROFILE_VARIABLES = ("AWS_DEFAULT_PROFILE", "AWS_PROFILE")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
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


def for_a_sandbox(environment: Mapping[str, str], agent: str, is_hidden: Callable[[Path], bool]) -> dict[str, str]:
    """An SDK sends nothing without keys and a region, and a sandbox may have no way to either. The proxy signs."""
    files = [path for path in _files(environment) if os.access(path, os.R_OK) and path.is_file()]
    hidden = list(filter(is_hidden, files))
    profile = next(filter(None, map(environment.get, _PROFILE_VARIABLES)), "")
    uses_aws = hidden or any(map(environment.get, (*_REGION_VARIABLES, "CLAUDE_CODE_USE_BEDROCK")))
    if not uses_aws or (agent in _OPENCODE and not profile):  # OpenCode would take keys as a choice of Bedrock.
        return dict(environment)
    kept = {name: value for name, value in environment.items() if not (hidden and name in _PROFILE_VARIABLES)}
    if region := _region_in(hidden, profile or "default"):
        kept = dict.fromkeys(_REGION_VARIABLES, kept.get("AWS_DEFAULT_REGION") or region) | kept
    has_keys = kept.get("AWS_ACCESS_KEY_ID") or kept.get("AWS_WEB_IDENTITY_TOKEN_FILE")
    return kept if has_keys or (not hidden and _hold_credentials(files)) else kept | _PLACEHOLDERS


def aws_warning(environment: Mapping[str, str]) -> str:
    if environment.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() == "true":
        return "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS is set, so an AWS SDK would reach Bedrock unguarded."
    return ""


def _has_credentials(environment: Mapping[str, str]) -> bool:
    has_a_variable = any(name.startswith(_CREDENTIAL_VARIABLES) and value for name, value in environment.items())
    return has_a_variable or _hold_credentials(_files(environment))


def _files(environment: Mapping[str, str]) -> list[Path]:
    return [Path(environment.get(variable) or default).expanduser() for variable, default in _FILES.items()]


def _hold_credentials(files: Iterable[Path]) -> bool:
    for path in files:
        with suppress(OSError):
            if _CREDENTIAL_SETTING.search(path.read_text("utf-8", errors="replace")):
                return True
    return False


def _region_in(files: Iterable[Path], profile: str) -> str:
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, ValueError):
        settings.read(files, "utf-8")
    return settings.get(profile, "region", fallback="") or settings.get(f"profile {profile}", "region", fallback="")
