"""The facts that a policy shows to the model."""

from checkrein.guard.transactions import Transaction
from checkrein.runs.shown_facts import list_facts


def facts_to_show(tx: Transaction, session: str) -> str:
    """Empty if there are none."""
    names = {name for name, fact in tx.settings.facts.items() if fact.show}
    return list_facts([each for each in tx.repo.shown_facts(session) if each["fact"] in names]) if names else ""
