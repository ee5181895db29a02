import msgspec

from checkrein.core.conversation import Usage
from checkrein.upstream.prices import Prices, _Price

TABLE = {"host/m": {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "cache_read_input_token_cost": 2e-7}}


def test_cached_tokens_are_priced_as_such_and_an_unknown_model_has_no_price():
    prices = Prices(msgspec.convert(TABLE, dict[str, _Price]))
    usage = Usage(input=1000, output=10, cache_read=800, cache_write=100)

    assert prices.micro_usd(usage, "unknown", "m") == 100 * 2 + 800 * 0.2 + 100 * 2 + 10 * 10
    assert prices.micro_usd(usage, "unknown") is None
