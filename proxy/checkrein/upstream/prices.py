"""What a turn cost, by litellm's price table. Importing litellm takes seconds, so only its file is read."""

from importlib.util import find_spec
from pathlib import Path
from typing import Self

import msgspec

from checkrein.core.conversation import Usage
from checkrein.core.errors import SetupError


class _Price(msgspec.Struct):
    """Dollars for one token."""

    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    cache_read_input_token_cost: float | None = None
    cache_creation_input_token_cost: float | None = None


class Prices:
    def __init__(self, table: dict[str, _Price]) -> None:
        self._table = {model: price for model, price in table.items() if price.input_cost_per_token is not None}
        # Hosts' models are filed under "host/model", and requests do not say the host.
        for model, price in list(self._table.items()):
            self._table.setdefault(model.partition("/")[2] or model, price)

    @classmethod
    def load(cls) -> Self:
        spec = find_spec("litellm")
        try:
            path = Path(spec.origin if spec and spec.origin else "").with_name(
                "model_prices_and_context_window_backup.json"
            )
            return cls(msgspec.json.decode(path.read_bytes(), type=dict[str, _Price]))
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot read litellm's price table: {error}. Reinstall checkrein.") from None

    def micro_usd(self, usage: Usage, *models: str) -> int | None:
        """By the first of `models` that has a price."""
        names = (name for model in models for name in (model, model.rpartition("/")[2]))
        price = next((self._table[name] for name in names if name in self._table), None)
        if price is None:
            return None
        full = price.input_cost_per_token or 0.0
        cached = (
            (usage.cache_read, price.cache_read_input_token_cost),
            (usage.cache_write, price.cache_creation_input_token_cost),
        )
        dollars = max(0, usage.input - usage.cache_read - usage.cache_write) * full
        dollars += sum(tokens * (full if each is None else each) for tokens, each in cached)
        return round((dollars + usage.output * (price.output_cost_per_token or 0.0)) * 1e6)
