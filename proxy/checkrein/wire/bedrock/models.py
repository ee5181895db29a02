"""What a Bedrock model's id tells. An ARN or a gateway's alias may tell nothing."""

import re

_MAKER_AND_NAME = re.compile(r"[a-z]\.[a-z]")


def model_in(path: str) -> str:
    return path.partition("/model/")[2].rpartition("/")[0]


def is_claude(model: str) -> bool:
    return "anthropic." in model or "claude" in model.lower()


def is_another_makers(model: str) -> bool:
    return not is_claude(model) and bool(_MAKER_AND_NAME.search(model.rpartition("/")[2]))
