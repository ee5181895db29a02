"""What one policy file may say. The JSON Schema for editors is made from these models."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from checkrein.core.events import Record
from checkrein.core.policy_keys import Approvals, Context, Limits, Outputs, Price, Repeats, Steering, ToolLists
from checkrein.core.sections import (
    ANY_CASE,
    ONE_OR_MANY,
    Seconds,
    Section,
    ToolPattern,
    listed,
)
from checkrein.core.text_formats import TextCalls, TextCallsKey
from checkrein.policy.answers import Answer
from checkrein.policy.check_schema import Check
from checkrein.policy.memory.schema import Fact, FactName
from checkrein.policy.notice_schema import NoticeWordings
from checkrein.policy.override_schema import Override
from checkrein.policy.patterns.written import CommandList
from checkrein.policy.policy_test_schema import Test
from checkrein.policy.rule_schema import Fallback, Mode, RequestRule, Rule
from checkrein.policy.shapes import ToolShapes


class OnDeny(StrEnum):
    STOP = "stop"
    ERROR = "error"
    STEER = "steer"


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"version {version} is not known to this release, which reads version 1.")
    return version


def _plain_path(written: str) -> str:
    if not written or any(mark in written.removesuffix("/**") for mark in ("*", "\\", "\0", ", ")):
        raise ValueError(
            f'"{written}" is not one path. Name a folder or a file, with / and no *, as in ~/.cache/sccache.'
        )
    return written.removesuffix("/**") or "/"


def _port(written: Any) -> Any:
    if isinstance(written, bool) or not str(written).strip().isdecimal():
        raise ValueError(f'"{written}" is not a port. List numbers, as in [5432, 6379].')
    return written


def _sandbox(written: Any) -> Any:
    """A heading with nothing under it turns the sandbox on, as `true` does."""
    word = "true" if written is None else str(written).strip().lower()
    return {} if word in ("true", "yes", "on") else None if word in ("false", "no", "off") else written


PlainPaths = Annotated[list[Annotated[str, AfterValidator(_plain_path)]], BeforeValidator(listed), ONE_OR_MANY]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_port)]


class FinalTurn(StrEnum):
    NORMAL = "normal"
    ANSWER = "answer"


class RepeatRules(Repeats, title="Repeats"):
    ignore_commands: CommandList = Field(default_factory=list)
    """Commands that may repeat because they poll, such as: gh run view. A call that runs any of them is no loop."""


class Sandbox(Section):
    writable: PlainPaths = Field(default_factory=list)
    """Folders and files that the agent may write, beyond its workspace, temporary folders and caches."""
    readable: PlainPaths = Field(default_factory=list)
    """Folders and files that its programs may read although a deny rule names them."""
    ports: Annotated[list[Port], BeforeValidator(listed)] = Field(default_factory=list)
    """Services on the host's loopback that it may reach."""


class PolicyFile(Section, title="checkrein policy"):
    version: Annotated[int, AfterValidator(_known_version)] | None = None
    """Always 1."""
    include: Annotated[list[str], BeforeValidator(listed), ONE_OR_MANY] = Field(default_factory=list)
    """Packs (pack:NAME) and files, relative to this one. Rules add up, and this file's settings win."""
    default: Fallback | None = None
    """The verdict on a call that no rule covers. Required here or in an include."""
    mode: Annotated[Mode, ANY_CASE] | None = None
    """report records what would have happened and changes nothing."""
    on_deny: Annotated[OnDeny, ANY_CASE] = OnDeny.STOP
    """stop ends the turn with a notice in plain text. error ends it with an error. steer asks the model again."""
    on_doubt: Fallback | None = None
    """The verdict on what cannot be read, where a deny or ask rule might have applied. ask unless set."""
    workspace: Annotated[str, Field(min_length=1)] | None = None
    """Where the agent works. Unless set, where exec was run, or else where serve was."""
    record: Annotated[Record, ANY_CASE] = Record.CALLS
    """calls stores arguments, full also prompts, replies and results, none only names and digests."""
    rules: Annotated[list[Rule], BeforeValidator(listed)] = Field(default_factory=list)
    overrides: Annotated[list[Override], BeforeValidator(listed)] = Field(default_factory=list)
    """Changes to included rules, by id: exceptions to one, or another effect."""
    tools: Annotated[dict[ToolPattern, ToolShapes], BeforeValidator(lambda written: written or {})] = Field(
        default_factory=dict
    )
    """What the arguments of your own tools mean, by tool name or glob."""
    infer_arguments: bool = False
    """Read an undescribed tool's path, url, command and sql arguments by their names, for deny and ask rules."""
    facts: Annotated[dict[FactName, Fact], BeforeValidator(lambda written: written or {})] = Field(default_factory=dict)
    """Values to keep from calls and results, by name. A condition reads one with fact(NAME, KEY)."""
    checks: Annotated[list[Check], BeforeValidator(listed)] = Field(default_factory=list)
    """Questions about a message, a result, a call or an answer, which a model or a classifier answers."""
    tests: Annotated[list[Test], BeforeValidator(listed)] = Field(default_factory=list)
    """Calls with the verdicts that they must get. A policy whose tests fail does not load."""
    limits: Limits = Field(default_factory=Limits)
    repeats: RepeatRules = Field(default_factory=RepeatRules)
    outputs: Outputs = Field(default_factory=Outputs)
    steering: Steering = Field(default_factory=Steering)
    tool_lists: ToolLists = Field(default_factory=ToolLists)
    context: Context = Field(default_factory=Context)
    approvals: Approvals = Field(default_factory=Approvals)
    notices: NoticeWordings = Field(default_factory=NoticeWordings)
    """What the agent's user reads in place of a rule's name. The record keeps the rule."""
    requests: Annotated[list[RequestRule], BeforeValidator(listed)] = Field(default_factory=list)
    """Rules for a request, before the model is called."""
    answer: Answer = Field(default_factory=Answer)
    """Checks on the final answer, whose text is held while any is set."""
    final_turn: Annotated[FinalTurn, ANY_CASE] = FinalTurn.NORMAL
    """answer sends the last permitted turn with tools turned off."""
    tool_timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """A released call with no result after this long is recorded as timed out."""
    prices: dict[ToolPattern, Price] = Field(default_factory=dict)
    """Prices by model name or glob, in place of litellm's."""
    text_calls: TextCallsKey = Field(default_factory=TextCalls)
    """auto reads calls that are written as text or code, and off does not. It may also list formats of your own."""
    sandbox: Annotated[Sandbox | None, BeforeValidator(_sandbox, json_schema_input_type=Sandbox | bool | None)] = None
    """With this key, exec always confines its agent. It lists what is open beyond the defaults."""
    snapshots: bool = False
    """Under exec, save the workspace before calls that may write, for checkrein diff and undo."""


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyFile.model_json_schema()}
