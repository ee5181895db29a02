"""Everything that can be read or written in one transaction."""

from checkrein.store.approvals import ApprovalQueries
from checkrein.store.baselines import BaselineQueries
from checkrein.store.edits import EditQueries
from checkrein.store.keys import KeyQueries
from checkrein.store.marks import MarkQueries
from checkrein.store.replicas import ReplicaQueries
from checkrein.store.replies import ReplyQueries
from checkrein.store.retention import RetentionQueries
from checkrein.store.runs import RunQueries
from checkrein.store.sessions import SessionQueries
from checkrein.store.switches import SwitchQueries
from checkrein.store.tallies import TallyQueries
from checkrein.store.turns import TurnQueries


class Ledger(
    RunQueries,
    TurnQueries,
    MarkQueries,
    EditQueries,
    ApprovalQueries,
    ReplyQueries,
    SwitchQueries,
    SessionQueries,
    TallyQueries,
    BaselineQueries,
    KeyQueries,
    ReplicaQueries,
    RetentionQueries,
):
    pass
