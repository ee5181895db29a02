"""What all replies of the admin API share, and those about runs and approvals. docs/reference/api.md explains them."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema

from checkrein.core.events import timestamp
from checkrein.core.jsontext import Json
from checkrein.core.usage import Priced
from checkrein.runs.approvals import ApprovalScope, ApprovalState
from checkrein.runs.states import State, StopReason
from checkrein.runs.tasks import Acceptance
from checkrein.runs.totals import Grouping, Totals

# A model is given seconds since the epoch, and holds the time in ISO 8601.
Timestamp = Annotated[
    float | str, BeforeValidator(timestamp), WithJsonSchema({"type": "string", "format": "date-time"})
]


class ApiModel(BaseModel, defer_build=True, from_attributes=True):
    def as_json(self) -> Json:
        """Use this, and not pydantic's serializer, which refuses arguments with a lone surrogate or deep nesting."""
        return {name: _as_json(value) for name, value in self}


def _as_json(value: Any) -> Any:
    if isinstance(value, ApiModel):
        return value.as_json()
    if isinstance(value, list):
        return [each.as_json() if isinstance(each, ApiModel) else each for each in value]
    return value


ItemT = TypeVar("ItemT", bound=ApiModel)


class Page(ApiModel, Generic[ItemT]):
    items: list[ItemT]
    next: str | None = None  # The cursor of the next page, if there is one.

    @classmethod
    def of(cls, items: list[ItemT], limit: int, cursor_of: Callable[[ItemT], object]) -> Self:
        """Fetch `limit + 1` items: the extra one shows that there is a next page."""
        return cls(items=items[:limit], next=str(cursor_of(items[limit - 1])) if len(items) > limit else None)


class ErrorDetail(ApiModel):
    message: str


class ErrorReply(ApiModel):
    error: ErrorDetail


class HealthReply(ApiModel):
    status: Literal["ok"] = "ok"
    agent_port: int
    temporary: bool  # It was started by `checkrein exec`, and stops with that agent.
    api_version: int = 3  # It goes up when commands come to need something that an older proxy lacks.


class ReadinessReply(ApiModel):
    status: Literal["ok"] = "ok"
    policy_revision: str
    paused: bool


class SignInReply(ApiModel):
    proof: str


class PauseReply(ApiModel):
    paused: bool


class WorkspaceReply(ApiModel):
    workspace: str


class TaskStartReply(ApiModel):
    time_limit: float | None  # The policy's, for one run, in seconds.


class TaskReply(ApiModel):
    accept: str
    acceptance: Acceptance
    system_prompts: list[str]
    tools: dict[str, str]


class RunReply(ApiModel):
    id: str
    session: str
    name: str | None
    state: State
    stop_reason: StopReason | None
    model: str
    turns: int
    tool_calls: int
    denials: int
    steered: int
    unanswered: int
    input_tokens: int
    output_tokens: int
    estimated: bool
    usd: float
    priced: Priced
    seconds: float
    agent: str
    key: str
    team: str
    user: str = Field(validation_alias="end_user")
    workspace: str
    sandboxed: bool
    blocked: int
    files_changed: int | None
    first_snapshot: str
    unguarded: bool
    served_model: str
    drift: list[str]
    open_turns: list[int]
    trace_id: str
    started_at: Timestamp
    ended_at: Timestamp | None
    orphaned: bool = False  # It has not ended, and no proxy is serving its store.


class RunDetailReply(RunReply):
    limits: Json = Field(default_factory=dict)
    sub_threads: list[int]


class EventReply(ApiModel, extra="allow"):
    """Its other fields depend on its type and on the release that stored it, so they pass through unchanged."""

    seq: int
    type: str
    at: str


class FactReply(ApiModel):
    fact: str
    key: str
    is_sum: bool
    value: Any


class TotalsReply(ApiModel):
    name: str
    runs: int
    failed: int
    waiting: int
    orphaned: int
    unguarded: int
    turns: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    estimated: bool
    usd: float
    priced: Priced
    denials: int
    unanswered: int
    blocked: int
    files_changed: int | None
    uncounted: int

    @classmethod
    def of(cls, name: str, totals: Totals) -> Self:
        return cls(name=name, **totals.as_json())

    def as_json(self) -> Json:
        return vars(self).copy()  # Nothing in it is nested, and a report may have tens of thousands.


class ReportReply(ApiModel):
    by: Grouping
    since: Timestamp | None
    until: Timestamp | None
    items: list[TotalsReply]
    total: TotalsReply


class ApprovalReply(ApiModel):
    id: str
    run: str
    session: str
    state: ApprovalState
    tool: str
    namespace: str
    rules: list[str]
    reason: str
    policy: str
    revision: str
    baseline_rules: list[str]
    scope: ApprovalScope
    decided_by: str
    note: str
    requested_at: Timestamp
    expires_at: Timestamp
    decided_at: Timestamp | None
    closed_at: Timestamp | None
    version: str
    args: Any = None
    args_json: str = "null"  # For a client whose JSON parser would round a long number in `args`.


class ApprovalDetailReply(ApprovalReply):
    # Shaped like `ExplainedCall`, but as stored and masked when the approval was requested.
    calls: list[Json] = Field(default_factory=list)
