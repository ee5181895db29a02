"""Changing a session's facts as calls are released and their results come."""

from collections.abc import Iterable

from checkrein.core import jsontext
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.guard.transactions import Transaction
from checkrein.policy.memory.facts import FactEntry, summed
from checkrein.runs.model import Run


def add_to_sums(tx: Transaction, run: Run, additions: Iterable[FactEntry], call: Json, take_back: bool = False) -> None:
    """`call` has the fields that name the call in events."""
    for name, key, amount in additions:
        total = summed(tx.repo.fact(run.session, name, key), amount, take_back)
        _change(tx, run, FactEntry(name, key, total), call, is_sum=True)


def set_values(tx: Transaction, run: Run, values: Iterable[FactEntry], call: Json) -> None:
    for entry in values:
        _change(tx, run, entry, call, is_sum=False)


def _change(tx: Transaction, run: Run, entry: FactEntry, call: Json, is_sum: bool) -> None:
    mask = tx.policy.masker.mask
    shown = {"fact": entry.name, "key": mask(entry.key), "is_sum": is_sum}
    if entry.value:
        shown["value"] = mask(jsontext.loads(entry.value))
    tx.repo.save_fact(run.session, *entry, shown, tx.now)
    run.record(EventType.FACT_CHANGED, tx.now, None, **call, **shown)
