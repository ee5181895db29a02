"""What a turn cost, by litellm's price table. Importing litellm takes seconds, so only its file is read."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import msgspec

from checkrein.core.errors import SetupError
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.core.policy_keys import Price
from checkrein.core.usage import Cost, Priced, Usage
from checkrein.upstream.families import ListedModel, parse_name, stand_in
from checkrein.upstream.model_ids import BedrockId, is_local, parse_bedrock_id
from checkrein.upstream.rates import BEDROCK, LOCAL, Rates

_FILE = "model_prices_and_context_window_backup.json"
_DATE = re.compile(r"\b(20\d\d)-?(\d\d)-?(\d\d)\b")
_LONGEST_NAME = 300  # Names come from requests, and are kept as the keys of a cache.


class Prices:
    def __init__(self, table: bytes) -> None:
        self._entries = msgspec.json.decode(table, type=dict[str, msgspec.Raw])
        self._rates = lru_cache(maxsize=256)(self._find_rates)
        self._members = cache(self._find_members)

    @classmethod
    def load(cls) -> Self:
        spec = find_spec("litellm")
        try:
            return cls(Path(spec.origin if spec and spec.origin else "").with_name(_FILE).read_bytes())
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot read litellm's price table: {error}. Reinstall checkrein.") from None

    def cost(self, usage: Usage, overrides: Mapping[str, Price], asked: str, served: str = "") -> Cost:
        """`asked` is the model's name in the request, and `served` its name in the reply, which may be more exact."""
        rates, like = self._rates(asked[-_LONGEST_NAME:], served[-_LONGEST_NAME:], usage.endpoint)
        if overrides and (price := _override(overrides, asked) or _override(overrides, served)):
            rates, like = Rates.of_policy(price, listed=rates), ""
        if rates is None:
            return Cost(0, Priced.UNKNOWN)
        micro_usd, is_exact = rates.apply(usage)
        for model, used in usage.side_work:
            side = self.cost(used, overrides, model) if model else self.cost(used, overrides, asked, served)
            micro_usd += side.micro_usd
            is_exact &= side.priced is Priced.EXACT
        return Cost(micro_usd, Priced.EXACT if is_exact and not like else Priced.ESTIMATED, like)

    def newest_model_date(self, today: date) -> date | None:
        """The table has no date of its own, but is no older than the newest date in a model's name."""
        dates = []
        for written in _DATE.findall(" ".join(self._entries)):
            with suppress(ValueError):
                dates.append(date(*map(int, written)))
        return max((each for each in dates if each <= today), default=None)

    def _find_rates(self, asked: str, served: str, endpoint: str) -> tuple[Rates | None, str]:
        """The rates, and the model that they belong to if it is a stand-in."""
        if endpoint == LOCAL or is_local(served or asked):
            # What a host charges for the same weights says nothing. The table has a few local models, as free.
            return self._exactly(f"ollama/{served or asked}") or self._exactly(f"lemonade/{served or asked}"), ""
        # Other hosts write MAKER.MODEL too, and so may a gateway's alias.
        if (bedrock := parse_bedrock_id(asked)) and (asked != bedrock.base or asked in self._entries):
            region = endpoint.removeprefix(BEDROCK) if endpoint.startswith(BEDROCK) else ""
            return self._on_bedrock(bedrock, served, region)
        return self._by_name(asked, served, endpoint == "vertex")

    def _on_bedrock(self, model: BedrockId, served: str, region: str) -> tuple[Rates | None, str]:
        """Bedrock's id sets the price. A reply has the maker's name for the model, whose price is often lower."""
        if not model.id and (chosen := parse_bedrock_id(served)):  # By a prompt router.
            model, served = chosen, ""
        if not model.id:
            rates, like = self._by_name("", served, on_vertex=False)
            return rates, like or served
        if rates := next(filter(None, map(self._exactly, model.spellings(region))), None):
            return rates, ""
        if others := [(rates, name) for name in model.elsewhere() if (rates := self._exactly(name))]:
            return max(others, key=lambda each: each[0].input)
        return self._by_name(model.id, "", on_vertex=False)

    def _by_name(self, asked: str, served: str, on_vertex: bool) -> tuple[Rates | None, str]:
        if rates := self._listed(served, on_vertex):
            return rates, ""
        served_name, asked_name = parse_name(served), parse_name(asked)
        # A fallback or a deployment can answer with quite another model than the one that was named.
        if served_name in (None, asked_name) and (rates := self._listed(asked, on_vertex)):
            return rates, ""
        for name in filter(None, (served_name, asked_name)):
            if member := stand_in(name, self._members(name.brand)):
                return self._listed(member.listed_as, on_vertex), member.listed_as
        return self._listed(asked, on_vertex), ""

    def _listed(self, model: str, on_vertex: bool) -> Rates | None:
        """The table's rates for a model. If several hosts list it, the dearest are taken."""
        bare = model.rpartition("/")[2]
        spellings = [f"vertex_ai/{bare}", model, bare] if on_vertex else [model, bare]
        if bare.startswith("ft:"):  # A fine-tuned model is named ft:BASE:OWNER:SUFFIX:ID.
            spellings.append("ft:" + bare.split(":")[1])
        for spelling in filter(None, spellings):
            names = [spelling] if spelling in self._entries else self._hosted.get(spelling, [])
            if by_host := [rates for name in names if (rates := Rates.of_entry(self._entry(name)))]:
                return max(by_host, key=lambda rates: rates.input).with_search_fees_from(by_host)
        return None

    @cached_property
    def _hosted(self) -> dict[str, list[str]]:
        """Hosts' models are filed under "host/model", and requests do not say the host."""
        hosted = defaultdict(list)
        for name in self._entries:
            hosted[name.partition("/")[2]].append(name)
        return hosted

    def _exactly(self, name: str) -> Rates | None:
        return Rates.of_entry(self._entry(name)) if name in self._entries else None

    def _find_members(self, brand: str) -> list[ListedModel]:
        members = []
        for listed_as in self._entries:
            if brand in listed_as.lower() and (name := parse_name(listed_as)) and name.brand == brand:
                entry = self._entry(listed_as)
                if (rates := Rates.of_entry(entry)) and rates.input and rates.output and "ft:" not in listed_as:
                    members.append(
                        ListedModel(
                            listed_as,
                            name,
                            host=as_text(entry.get("litellm_provider")),
                            price=rates.input + rates.output,
                            is_for_chat=entry.get("mode", "chat") in ("chat", "responses"),
                            retires_on=as_text(entry.get("deprecation_date")),
                        )
                    )
        return members

    def _entry(self, name: str) -> Json:
        return as_object(msgspec.json.decode(self._entries[name]))


def _override(overrides: Mapping[str, Price], model: str) -> Price | None:
    if not model:
        return None
    matching = (price for glob, price in overrides.items() if fnmatchcase(model, glob))
    return overrides.get(model) or next(matching, None)
