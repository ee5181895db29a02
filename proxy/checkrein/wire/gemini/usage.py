"""What a generateContent reply used."""

from checkrein.core.jsontext import Json, as_count, as_objects, as_text
from checkrein.core.usage import Usage, tier_named
from checkrein.wire.gemini.fields import get
from checkrein.wire.modalities import with_modalities

# A client may ask for enums as integers.
_MODALITIES = {2: "IMAGE", 3: "VIDEO", 4: "AUDIO"}
_ON_DEMAND = 1


class UsageCounter:
    """The counts and the searches come in different chunks."""

    def __init__(self) -> None:
        self._tokens: Usage | None = None
        self._counts: Json = {}
        self._queries: set[str] = set()
        self._used_maps = False

    def see_counts(self, usage: Json) -> None:
        if usage != self._counts:  # Many chunks repeat those of the one before.
            self._counts, self._tokens = usage, _read_tokens(usage) or self._tokens

    def see_grounding(self, grounding: Json) -> None:
        queries = get(grounding, "webSearchQueries")
        self._queries.update(filter(None, map(as_text, queries)) if isinstance(queries, list) else ())
        self._used_maps |= any("maps" in source for source in as_objects(get(grounding, "groundingChunks")))

    def total(self) -> Usage | None:
        if self._tokens and (self._queries or self._used_maps):
            return self._tokens._replace(web_searches=len(self._queries), other_fees=self._used_maps)
        return self._tokens


def _read_tokens(usage: Json) -> Usage | None:
    thoughts = as_count(get(usage, "thoughtsTokenCount"))
    read = as_count(get(usage, "promptTokenCount")) + as_count(get(usage, "toolUsePromptTokenCount"))
    written = as_count(get(usage, "candidatesTokenCount")) + thoughts
    if not (read or written):
        return None
    prompt, cached, output = (_by_modality(usage, f"{part}TokensDetails") for part in ("prompt", "cache", "candidates"))
    traffic = get(usage, "trafficType")
    totals = Usage(
        input=read,
        output=written,
        cache_read=as_count(get(usage, "cachedContentTokenCount")),
        reasoning=thoughts,
        tier=tier_named(get(usage, "serviceTier"))
        or ("" if traffic in (None, 0, _ON_DEMAND) else tier_named(str(traffic))),
    )
    return with_modalities(totals, prompt, cached, output)


def _by_modality(usage: Json, key: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for each in as_objects(get(usage, key)):
        modality = as_text(each.get("modality")) or _MODALITIES.get(as_count(each.get("modality")), "")
        counts[modality] = as_count(get(each, "tokenCount"))
    return counts
