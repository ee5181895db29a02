"""What a released call means for its session's memory: at once, and when its result comes."""

import re
from collections.abc import Sequence

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.conversation import ResultStatus
from checkrein.core.jsontext import Json
from checkrein.core.text_formats import CODE_KINDS
from checkrein.guard.memory.facts import add_to_sums, set_values
from checkrein.guard.memory.texts import keep_call, keep_result, words_of_arguments
from checkrein.guard.transactions import Transaction
from checkrein.policy.memory.facts import FactEntry, arguments_needed, setting_facts, values_of
from checkrein.runs.model import Run
from checkrein.runs.turns import ReleasedCall

# A tool that echoes these makes its success look like a failure.
_READS_AS_FAILURE = re.compile(rb"exit[ _]code|exited with code|<returncode>", re.IGNORECASE)


def on_release(tx: Transaction, run: Run, call: Call, additions: Sequence[FactEntry], identity: Json) -> str:
    """Returns what to keep with the call until its result comes.

    The result of a piece of code says nothing certain of any one call in it, so it sets and takes back nothing.
    """
    if not (tx.settings.facts or tx.policy.grounding):
        return ""
    add_to_sums(tx, run, additions, identity)
    keep_call(tx, run, call)
    if call.kind in CODE_KINDS:
        return ""
    is_a_script = any(shape.javascript for shape in tx.policy.shapes_of(str(call.tool)))
    may_be_taken_back = additions and not (is_a_script or _READS_AS_FAILURE.search(jsontext.dumps(call.args)))
    awaited: Json = {"additions": additions} if may_be_taken_back else {}
    if facts := setting_facts(tx.settings.facts, call.tool):
        awaited["args"] = arguments_needed(facts, call)
    if (echoed := words_of_arguments(tx, call)) is not None:
        awaited["echoed"] = echoed.hex()
    return jsontext.dumps(awaited).decode() if awaited else ""


def on_result(tx: Transaction, run: Run, call: ReleasedCall, texts: Sequence[str]) -> None:
    """A call that timed out may have run, so what it added stays."""
    if not (call.awaited or tx.policy.grounding):
        return
    awaited, has_succeeded = jsontext.loads(call.awaited or "{}"), not (call.status and call.status.failed)
    if call.status is ResultStatus.ERROR:
        add_to_sums(tx, run, map(FactEntry._make, awaited.get("additions", ())), call.identity, take_back=True)
    if has_succeeded and "args" in awaited:
        set_values(tx, run, values_of(tx.settings.facts, call.tool_name, awaited["args"], texts), call.identity)
    echoed = bytes.fromhex(awaited["echoed"]) if has_succeeded and "echoed" in awaited else None
    keep_result(tx, run, call.tool_name, texts, echoed)
    call.awaited = ""
