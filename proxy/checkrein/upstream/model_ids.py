"""Model names that say where the model runs: on Bedrock, or on the user's own machine."""

import re
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex

_ARN = lazy_regex(r"arn:aws[\w-]*:\w+:(?P<region>[\w-]*):\d*:(?P<kind>[\w-]+)[/:](?P<name>.*)")
# Any other ARN ends in an id that AWS made up, which may happen to look like a model's name.
_NAMING_ARNS = ("foundation-model", "inference-profile")
# An inference profile puts a geography before the maker, and Claude Code may add [1m].
_GEOGRAPHIES = ("us", "eu", "apac", "jp", "au", "ca", "in", "global")
_BEDROCK_ID = lazy_regex(
    rf"(?P<id>(?:(?:{'|'.join(_GEOGRAPHIES)}|us-gov)\.)?(?P<base>[a-z][a-z0-9]+\.[a-z][\w.:-]+))(?:\[\w+\])?"
)
# A file of weights, or one of Ollama's tags: qwen3:8b, mixtral:8x7b, phi4:latest, hf.co/OWNER/NAME:Q4_K_M.
_LOCAL = lazy_regex(r"[.-]gguf\b|:(latest|[ae]?\d[\d.x]*[bm]|i?q\d|b?fp?16)(?![a-z0-9])", re.IGNORECASE)


class BedrockId(NamedTuple):
    id: str  # Empty if an ARN names no model.
    base: str  # Without its geography.
    region: str  # If it is an ARN.

    def spellings(self, region: str) -> list[str]:
        """Where the price table may have it, the best first."""
        return [f"bedrock/{region or self.region}/{self.id}", self.id]

    def elsewhere(self) -> list[str]:
        return [self.base, *(f"{geography}.{self.base}" for geography in _GEOGRAPHIES)]


def parse_bedrock_id(model: str) -> BedrockId | None:
    region = ""
    if arn := _ARN.fullmatch(model):
        if arn["kind"] not in _NAMING_ARNS:
            return BedrockId("", "", arn["region"])
        model, region = arn["name"], arn["region"]
    parts = _BEDROCK_ID.fullmatch(model)
    return BedrockId(parts["id"], parts["base"], region) if parts else None


def is_local(model: str) -> bool:
    # A fine-tuned model's name has a part that its owner chose.
    return bool(_LOCAL.search(model)) and not model.startswith(("ft:", "arn:"))
