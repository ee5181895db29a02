"""What parts of a run cost: a turn, a sub-agent, a model. Added up from events, they equal the run's own figures."""

from collections.abc import Iterable
from dataclasses import dataclass

from checkrein.core.events import SIDE_REQUESTS, EventType
from checkrein.core.figures import tokens_in_words
from checkrein.core.jsontext import Json
from checkrein.core.usage import Priced
from checkrein.runs.costs import cost_in_words, least_known


@dataclass
class Charge:
    input_tokens: int = 0
    cached_tokens: int = 0  # They are part of the input tokens.
    output_tokens: int = 0
    estimated: bool = False  # The counts of tokens are an estimate.
    usd: float = 0
    priced: Priced = Priced.EXACT
    tokens: str = ""  # The figures in words.
    cost: str = ""

    def add(self, event: Json) -> None:
        """For an event that has tokens and cost."""
        self.input_tokens += event["input_tokens"]
        self.cached_tokens += event["cache_read_tokens"]
        self.output_tokens += event["output_tokens"]
        self.estimated |= event["estimated"]
        self.usd = round(self.usd + (event["usd"] or 0), 6)
        if event["input_tokens"] or event["output_tokens"]:  # What used nothing cost nothing, whatever the price.
            priced = event.get("priced", Priced.UNKNOWN if event["usd"] is None else Priced.EXACT)
            self.priced = least_known([self.priced, priced])
        self.tokens = tokens_in_words(self.input_tokens, self.output_tokens, self.estimated)
        self.cost = cost_in_words(self.usd, self.priced)


@dataclass
class ModelCharge:
    model: str  # As it was asked for.
    purpose: str  # "turns", "checks" or "summaries".
    requests: int
    charge: Charge


def charges_by_model(events: Iterable[Json]) -> list[ModelCharge]:
    """The dearest first."""
    found: dict[tuple[str, str], ModelCharge] = {}
    model_of_turn = {}
    for event in events:
        if event["type"] == EventType.TURN_STARTED:
            model_of_turn[event["turn"]] = event["model"]
            continue
        if event["type"] == EventType.TURN_COMPLETED:
            key = model_of_turn.get(event["turn"], ""), "turns"
        elif event["type"] in SIDE_REQUESTS and "model" in event:
            key = event["model"], "checks" if event["type"] == EventType.CHECK_COMPLETED else "summaries"
        else:
            continue
        entry = found.setdefault(key, ModelCharge(*key, 0, Charge()))
        entry.requests += 0 if event.get("late") else event.get("requests", 1)
        entry.charge.add(event)
    return sorted(found.values(), key=lambda each: -each.charge.usd)
