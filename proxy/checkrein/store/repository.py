"""Everything that can be read or written in one transaction."""

from checkrein.store.approvals import ApprovalQueries
from checkrein.store.audit import AuditQueries
from checkrein.store.background import BackgroundQueries
from checkrein.store.baselines import BaselineQueries
from checkrein.store.check_answers import CheckAnswerQueries
from checkrein.store.correlation import CorrelationQueries
from checkrein.store.deliveries import DeliveryQueries
from checkrein.store.edits import EditQueries
from checkrein.store.keys import KeyQueries
from checkrein.store.memory import MemoryQueries
from checkrein.store.refusals import RefusalQueries
from checkrein.store.replicas import ReplicaQueries
from checkrein.store.replies import ReplyQueries
from checkrein.store.retention import RetentionQueries
from checkrein.store.runs import RunQueries
from checkrein.store.search import SearchQueries
from checkrein.store.session_list import SessionListQueries
from checkrein.store.sessions import SessionQueries
from checkrein.store.sign_ins import SignInQueries
from checkrein.store.spend import SpendQueries
from checkrein.store.switches import SwitchQueries
from checkrein.store.turns import TurnQueries


class Repository(
    RunQueries,
    SessionListQueries,
    SpendQueries,
    SearchQueries,
    TurnQueries,
    CorrelationQueries,
    EditQueries,
    ApprovalQueries,
    ReplyQueries,
    BackgroundQueries,
    SwitchQueries,
    SessionQueries,
    SignInQueries,
    MemoryQueries,
    CheckAnswerQueries,
    BaselineQueries,
    KeyQueries,
    RetentionQueries,
    ReplicaQueries,
    RefusalQueries,
    AuditQueries,
    DeliveryQueries,
):
    pass
