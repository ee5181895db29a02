"""Which listed model stands in for one that the price table lacks.

A name is read as a brand, a line and a version: `us.anthropic.claude-opus-5-6-v1:0` is Claude, Opus and 5.6.
"""

import re
from collections import defaultdict
from datetime import date
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex

# Each brand, and the providers in litellm's table whose prices are its list prices.
_OPEN_MODEL_HOSTS = ("together_ai", "groq", "bedrock_converse")
_LIST_PRICE_PROVIDERS = {
    "claude": ("anthropic",),
    "gpt-oss": _OPEN_MODEL_HOSTS,
    "gpt": ("openai",),
    "o": ("openai",),
    "gemini": ("gemini", "vertex_ai-language-models"),
    "grok": ("xai",),
    "deepseek": ("deepseek",),
    "kimi": ("moonshot",),
    "glm": ("zai",),
    "minimax": ("minimax",),
    "qwen": ("dashscope",),
    "command": ("cohere_chat",),
    "sonar": ("perplexity",),
    "nova": ("bedrock_converse",),
    "llama": _OPEN_MODEL_HOSTS,
    "gemma": _OPEN_MODEL_HOSTS,
} | dict.fromkeys(("mistral", "ministral", "magistral", "codestral", "devstral"), ("mistral",))
_IMPLIED_BRANDS = {("opus-", "sonnet-", "haiku-"): "claude-", ("codex-", "chatgpt-"): "gpt-"}
# The o of o3 is a brand only before a digit.
_BRAND = lazy_regex(
    r"(?<![a-z0-9])(o(?=\d)|" + "|".join(brand for brand in _LIST_PRICE_PROVIDERS if brand != "o") + r")(?![a-z])"
)
# A routing suffix, Vertex's date, Claude Code's [1m], Bedrock's revision, dates, and sizes such as 70b.
_DECORATION = lazy_regex(r"(-v\d+)?:.*|[@\[].*|\d{4}-\d\d-\d\d|\d\d-\d{4}\b|\d+(\.\d+)?[bkm]\b|\d{3,}|\b0\d+")
_VERSION = lazy_regex(r"(\d+)(?:[._p-](\d+))?")
# These words say nothing about the price.
_FILLER = frozenset({"latest", "preview", "exp", "experimental", "beta", "chat", "instruct", "codex", "maas"})
# These lines cost several times what their brand's flagship does. With other brands, "pro" is the flagship.
_PREMIUM = dict.fromkeys(("gpt", "o"), frozenset({"pro", "cyber", "research"}))
_RECENT_VERSIONS = 3


class ModelName(NamedTuple):
    brand: str
    line: frozenset[str]
    version: tuple[int, int] | None


class ListedModel(NamedTuple):
    listed_as: str
    name: ModelName
    host: str
    price: float
    is_for_chat: bool
    retires_on: str


def parse_name(model: str) -> ModelName | None:
    """None if the model is of no brand that we know."""
    bare = model.lower().rpartition("/")[2]
    bare = next((brand + bare for start, brand in _IMPLIED_BRANDS.items() if bare.startswith(start)), bare)
    if not (brand := _BRAND.search(bare)):
        return None
    rest = _DECORATION.sub("", bare[brand.end() :])
    version = _VERSION.search(rest)
    line = frozenset(re.findall(r"[a-z]{2,}", rest)) - _FILLER - {brand[1]}
    return ModelName(brand[1], line, (int(version[1]), int(version[2] or 0)) if version else None)


def stand_in(name: ModelName, members: list[ListedModel]) -> ListedModel | None:
    """The same model under another spelling, else the dearest recent one of its line, else of its brand."""
    at_list_price = [each for each in members if each.host in _LIST_PRICE_PROVIDERS[name.brand]] or members
    same = [each for each in at_list_price if each.name == name] or [each for each in members if each.name == name]
    recent = _recent(at_list_price)
    premium = _PREMIUM.get(name.brand, frozenset())
    ordinary = [each for each in recent if each.is_for_chat and not each.name.line & premium]
    # A name with no version may be an alias of anything.
    ordinary = [each for each in ordinary if each.name.version] or ordinary
    candidates = (same if name.version else []) or _closest_to_line(name.line, recent) or ordinary
    return max(candidates, key=lambda each: (each.price, each.name.version or (), -len(each.listed_as)), default=None)


def _recent(members: list[ListedModel]) -> list[ListedModel]:
    """The last few versions of each line, from the brand's last two generations, that are still on sale."""
    today = date.today().isoformat()
    newest = max((each.name.version[0] for each in members if each.name.version), default=0)
    current = [each for each in members if not each.name.version or each.name.version[0] >= newest - 1]
    current = [each for each in current if not "" < each.retires_on <= today] or current
    versions: defaultdict[frozenset[str], set[tuple[int, int]]] = defaultdict(set)
    for each in current:
        if each.name.version:
            versions[each.name.line].add(each.name.version)
    return [
        each
        for each in current
        if not each.name.version or each.name.version in sorted(versions[each.name.line])[-_RECENT_VERSIONS:]
    ]


def _closest_to_line(line: frozenset[str], members: list[ListedModel]) -> list[ListedModel]:
    """The members that share most words with `line` and add none: Flash-Lite before Flash, and never Pro unasked."""
    lines = {each.name.line for each in members if each.name.line and each.name.line <= line}
    closest = {one for one in lines if not any(one < other for other in lines)}
    return [each for each in members if each.name.line in closest]
