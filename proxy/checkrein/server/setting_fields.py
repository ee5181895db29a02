"""Every setting of the proxy, declared once. Each is a key of the config file, a flag and a CHECKREIN_ variable.

`settings.py` makes a pydantic model of them, and `cli/options.py` makes click's options. This file imports neither
library, because importing pydantic would double the time that `--help` takes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, get_args


class SettingKind(Enum):
    """How a value is written and checked."""

    TEXT = auto()
    ADDRESS = auto()  # Of a web page, which links are made from.
    BOOLEAN = auto()
    PORT = auto()
    COUNT = auto()
    DURATION = auto()  # Held in seconds.
    LIST = auto()
    NAMED_LIST = auto()  # Of NAME=VALUE entries, which a config file may also write as a mapping.
    ROUTES = auto()  # A mapping, which has no flag.
    TEAMS = auto()  # The same.


@dataclass(frozen=True)
class Setting:
    kind: SettingKind
    metavar: str
    help: str
    default_in_help: str = ""  # For a default that its value would not explain.

    def __get_pydantic_core_schema__(self, annotation: Any, handler: Any) -> Any:
        """pydantic calls this to learn how to validate the field."""
        from checkrein.server.setting_types import CONFIG_TYPES

        config_type = CONFIG_TYPES[self.kind]
        return handler.generate_schema(config_type | None if type(None) in get_args(annotation) else config_type)


class SettingFields:
    """In the order that `--help` lists them."""

    policy: Annotated[str, Setting(SettingKind.TEXT, "FILE", "The policy file, or pack:NAME.")] = "pack:starter"
    baseline: Annotated[
        str, Setting(SettingKind.TEXT, "FILE", "A policy that holds for every key and team, beside their own.")
    ] = ""
    teams: Annotated[Mapping[str, Any], Setting(SettingKind.TEAMS, "", "What the keys of each team share.")] = {}
    upstream: Annotated[
        Sequence[str],
        Setting(
            SettingKind.NAMED_LIST,
            "[NAME=]URL",
            "Where requests go: URL for all of them, or NAME=URL for openai, anthropic, gemini, bedrock, ollama or a "
            "name of your own. NAME=litellm:MODEL translates for any provider.",
            default_in_help="each dialect's maker",
        ),
    ] = ()
    routes: Annotated[Mapping[str, str], Setting(SettingKind.ROUTES, "", "The upstream for each glob of models.")] = {}
    port: Annotated[int, Setting(SettingKind.PORT, "PORT", "The port for agents.")] = 4100
    host: Annotated[str, Setting(SettingKind.TEXT, "HOST", "The proxy's address.")] = "127.0.0.1"
    admin_port: Annotated[int, Setting(SettingKind.PORT, "PORT", "The port of the admin API.")] = 4101
    store: Annotated[
        str,
        Setting(
            SettingKind.TEXT, "PATH|URL", "A SQLite file, or postgresql://...", default_in_help="in your data folder"
        ),
    ] = ""
    retention: Annotated[
        float | None, Setting(SettingKind.DURATION, "TIME", "Remove older runs, as in 30d. Without it, all are kept.")
    ] = None
    sidecar: Annotated[
        str, Setting(SettingKind.TEXT, "URL", "A policy sidecar or OPA, to ask in place of the policy's rules.")
    ] = ""
    webhook: Annotated[str, Setting(SettingKind.TEXT, "URL", "Where to announce approvals, stops and budgets.")] = ""
    webhook_arguments: Annotated[
        bool, Setting(SettingKind.BOOLEAN, "", "Send a waiting call's masked arguments to the webhooks too.")
    ] = False
    console_url: Annotated[
        str,
        Setting(
            SettingKind.ADDRESS,
            "URL",
            "Where people reach the console, for the links that webhooks get.",
            default_in_help="the admin port",
        ),
    ] = ""
    provider_key: Annotated[
        Sequence[str],
        Setting(
            SettingKind.NAMED_LIST,
            "NAME=SOURCE",
            "An upstream's key for the proxy to hold, as NAME=env:VARIABLE or NAME=file:PATH.",
        ),
    ] = ()
    require_key: Annotated[
        bool, Setting(SettingKind.BOOLEAN, "", "Refuse agents with no checkrein key, even before one is made.")
    ] = False
    allow_host: Annotated[
        Sequence[str], Setting(SettingKind.LIST, "NAME", "Accept this name in Host or Origin, besides loopback's.")
    ] = ()
    sso_header: Annotated[
        str, Setting(SettingKind.TEXT, "NAME", "The header in which a single-sign-on proxy names the console's user.")
    ] = ""
    sso_proxy: Annotated[
        Sequence[str], Setting(SettingKind.LIST, "ADDRESS", "Believe that header from this address or network.")
    ] = ()
    relay: Annotated[
        Sequence[str],
        Setting(SettingKind.LIST, "'[METHOD] GLOB'", "Relay this route unread. It must carry no tool calls."),
    ] = ()
    workers: Annotated[int, Setting(SettingKind.COUNT, "N", "How many processes serve agents.")] = 1
    max_requests: Annotated[int, Setting(SettingKind.COUNT, "N", "The most requests that it serves at once.")] = 2000
    body_memory: Annotated[
        int, Setting(SettingKind.COUNT, "MB", "The most memory for all request bodies at once, in each worker.")
    ] = 400
    # A reasoning model can be silent for many minutes, and stream for many more.
    provider_timeout: Annotated[
        float, Setting(SettingKind.DURATION, "TIME", "The longest that a provider may be silent.")
    ] = 10 * 60
    reply_timeout: Annotated[
        float, Setting(SettingKind.DURATION, "TIME", "The longest that a whole reply may take.")
    ] = 2 * 3600


SETTINGS: dict[str, Setting] = {name: get_args(hint)[1] for name, hint in SettingFields.__annotations__.items()}
