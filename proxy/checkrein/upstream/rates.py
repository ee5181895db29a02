"""One model's rates, as an entry of litellm's table gives them, applied to what a turn used."""

import re
from typing import Self

from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.core.policy_keys import Price
from checkrein.core.usage import Usage

# Values of `Usage.endpoint` that choose a model's entry, and do not just multiply its rates.
LOCAL = "local"
BEDROCK = "bedrock/"  # Followed by a region, as the price table files them.

_INPUT, _OUTPUT = "input_cost_per_token", "output_cost_per_token"
_CACHE_READ, _CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
_REASONING, _IMAGE_INPUT = "output_cost_per_reasoning_token", "input_cost_per_image_token"
_LONG_CONTEXT = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")
# With no rate of their own, these tokens cost what plain ones do. Any other missing rate leaves the cost in doubt.
_USUALLY_PLAIN = (_CACHE_READ, _CACHE_WRITE, _IMAGE_INPUT)
_VERTEX_LOCATION = re.compile(r"/locations/([^/]+)/publishers/")
_OPENAI_REGIONS = {"us.api.openai.com": "us", "eu.api.openai.com": "eu", "gov.api.openai.com": "fedramp"}
_ENDPOINT_MULTIPLIERS = {
    "us": "regional_processing_uplift_multiplier_us",
    "eu": "regional_processing_uplift_multiplier_eu",
    "fedramp": "fedramp_uplift_multiplier",
    "vertex": "regional_endpoint_uplift_multiplier",
}


class Rates:
    """A model's rates, in dollars per token."""

    def __init__(self, entry: Json) -> None:
        plain = _numbers(entry)
        # Some models have a whole set of rates for each range of input sizes.
        ranges = [
            (each["range"][-1], plain | _numbers(each))
            for each in as_objects(entry.get("tiered_pricing"))
            if _INPUT in each and each.get("range")
        ]
        self._ranges = sorted(ranges, key=lambda each: each[0]) or [(0, plain)]
        self._long_contexts = [int(match[1]) for match in map(_LONG_CONTEXT.fullmatch, plain) if match]
        self._multipliers = _numbers(as_object(entry.get("provider_specific_entry")))
        self._search_fees = _numbers(as_object(entry.get("search_context_cost_per_query")))
        # Unless its entry says otherwise, a Gemini model is billed once for a prompt, however often it searches.
        is_gemini = entry.get("litellm_provider") in ("gemini", "vertex_ai-language-models")
        self._search_unit = entry.get("web_search_billing_unit") or ("per_prompt" if is_gemini else "per_query")
        self.input, self.output = (self._ranges[0][1].get(key, 0.0) for key in (_INPUT, _OUTPUT))

    @classmethod
    def of_entry(cls, entry: Json) -> Self | None:
        """None if the model is not priced by the token."""
        rates = cls(entry)
        return rates if _INPUT in rates._ranges[0][1] else None

    @classmethod
    def of_policy(cls, price: Price, listed: "Rates | None") -> Self:
        """A policy prices tokens only, so the fee for a search is still the table's."""
        given = {
            _INPUT: price.input,
            _OUTPUT: price.output,
            _CACHE_READ: price.cache_read,
            _CACHE_WRITE: price.cache_write,
        }
        rates = cls({key: dollars / 1e6 for key, dollars in given.items() if dollars is not None})
        return rates.with_search_fees_from([listed] if listed else [])

    def with_search_fees_from(self, others: "list[Rates]") -> Self:
        """If these rates have no search fees, take them from the first of `others` that has."""
        for other in others:
            if not self._search_fees:
                self._search_fees, self._search_unit = other._search_fees, other._search_unit
        return self

    def apply(self, usage: Usage) -> tuple[int, bool]:
        """The cost in micro-dollars, and whether every rate was known. The nearest stands in for a missing one."""
        rates = next((rates for most, rates in self._ranges if usage.input <= most), self._ranges[-1][1])
        above = max((size for size in self._long_contexts if usage.input > size * 1000), default=0)
        long_context = f"_above_{above}k_tokens" if above else ""
        tier, multiplier, is_exact = self._surcharges(usage, rates)

        dollars = 0.0
        for tokens, keys in _kinds_of_token(usage, rates):
            if tokens <= 0:
                continue
            key = next(filter(rates.__contains__, keys), keys[-1])
            is_exact &= key == keys[0] or keys[0] in _USUALLY_PLAIN
            sized = key + long_context if key + long_context in rates else key
            rate = rates.get(sized + tier)
            if rate is None:
                # The tier is taken to change this rate as it changes that of plain input.
                rate = rates.get(sized, 0) * (rates[_INPUT + tier] / rates[_INPUT] if rates[_INPUT] else 1)
                is_exact &= not tier
            dollars += tokens * rate * multiplier

        search_fees = self._cost_of_searches(usage)
        dollars += (search_fees or 0) + rates.get("input_cost_per_request", 0)
        return round(dollars * 1e6), is_exact and search_fees is not None and not usage.other_fees

    def _surcharges(self, usage: Usage, rates: dict[str, float]) -> tuple[str, float, bool]:
        """The suffix of the tier's rates, what multiplies every rate, and whether both are known."""
        suffix, is_known = "", True
        multiplier = rates.get(_ENDPOINT_MULTIPLIERS.get(usage.endpoint, ""), 1.0)
        if usage.region:
            multiplier *= self._multipliers.get(usage.region, 1)
            is_known = usage.region in self._multipliers
        if usage.tier in self._multipliers:
            multiplier *= self._multipliers[usage.tier]
        elif usage.tier and f"{_INPUT}_{usage.tier}" in rates:
            suffix = f"_{usage.tier}"
        elif usage.tier in ("fast", "ultrafast") and f"{_INPUT}_priority" in rates:
            # "Fast" is OpenAI's newer name for priority, and nothing listed is nearer to ultrafast.
            suffix, is_known = "_priority", is_known and usage.tier == "fast"
        elif usage.tier:
            is_known = False
        return suffix, multiplier, is_known

    def _cost_of_searches(self, usage: Usage) -> float | None:
        if not usage.web_searches:
            return 0
        fee = self._search_fees.get(f"search_context_size_{usage.search_size or 'medium'}")
        return None if fee is None else fee * (1 if self._search_unit == "per_prompt" else usage.web_searches)


def regional_endpoint(host: str, path: str) -> str:
    """The `Usage.endpoint` of a request to this address. No reply says that it came from one."""
    location = _VERTEX_LOCATION.search(path)
    return "vertex" if location and location[1] != "global" else _OPENAI_REGIONS.get(host, "")


def _kinds_of_token(usage: Usage, rates: dict[str, float]) -> list[tuple[int, tuple[str, ...]]]:
    """Each count of tokens, with the keys that may hold its rate, the best first."""
    reasoning = usage.reasoning if rates.get(_REASONING) not in (None, 0, rates.get(_OUTPUT)) else 0
    plain_input = usage.input - usage.cache_read - usage.cache_write - usage.audio_input - usage.image_input
    plain_output = usage.output - reasoning - usage.audio_output - usage.image_output - usage.video_output
    return [
        (plain_input, (_INPUT,)),
        (usage.audio_input, ("input_cost_per_audio_token", _INPUT)),
        (usage.image_input, (_IMAGE_INPUT, _INPUT)),
        (usage.cache_read - usage.cache_read_audio, (_CACHE_READ, _INPUT)),
        (usage.cache_read_audio, ("cache_read_input_audio_token_cost", _CACHE_READ, _INPUT)),
        (usage.cache_write - usage.cache_write_1h - usage.cache_write_12h, (_CACHE_WRITE, _INPUT)),
        (usage.cache_write_1h, (f"{_CACHE_WRITE}_above_1hr", _CACHE_WRITE, _INPUT)),
        (usage.cache_write_12h, (f"{_CACHE_WRITE}_above_12hr", _CACHE_WRITE, _INPUT)),
        (plain_output, (_OUTPUT,)),
        (reasoning, (_REASONING,)),
        (usage.audio_output, ("output_cost_per_audio_token", _OUTPUT)),
        (usage.image_output, ("output_cost_per_image_token", _OUTPUT)),
        (usage.video_output, ("output_cost_per_video_token", _OUTPUT)),
    ]


def _numbers(entry: Json) -> dict[str, float]:
    return {key: value for key, value in entry.items() if isinstance(value, int | float)}
