import json

import pytest

from checkrein.core.policy_keys import Price
from checkrein.core.usage import Usage
from checkrein.upstream import rates
from checkrein.upstream.prices import Prices

RATES = {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "cache_read_input_token_cost": 2e-7}
TABLE = {
    "free/m": {"input_cost_per_token": 0},
    "host/m": RATES | {"input_cost_per_token_above_200k_tokens": 4e-6},
    "image": {},
}
PRICES = Prices(json.dumps(TABLE).encode())
USAGE = Usage(input=1000, output=10, cache_read=800, cache_write=100)


def test_cached_tokens_are_priced_as_such_and_by_the_dearest_host():
    assert PRICES.cost(USAGE, {}, "alias", served="m").micro_usd == 100 * 2 + 800 * 0.2 + 100 * 2 + 10 * 10


def test_a_long_context_has_its_own_rate():
    assert [PRICES.cost(Usage(tokens), {}, "m").micro_usd for tokens in (200_000, 200_001)] == [400_000, 800_004]


def test_an_override_wins_and_an_unknown_model_has_no_price():
    assert PRICES.cost(USAGE, {"m*": Price(input=1, output=3)}, "m").micro_usd == 1030
    assert [PRICES.cost(USAGE, {}, model).priced for model in ("unknown", "image", "", "x/")] == ["unknown"] * 4


def listed(dollars, provider, **more):
    return {
        "input_cost_per_token": dollars / 1e6,
        "output_cost_per_token": dollars / 2e5,
        "litellm_provider": provider,
    } | more


FAMILIES = Prices(
    json.dumps(
        {
            "claude-3-opus-20240229": listed(15, "anthropic"),
            "claude-opus-4-1": listed(15, "anthropic", deprecation_date="2020-01-01"),
            "claude-opus-5": listed(5, "anthropic"),
            "claude-opus-5-5": listed(4, "anthropic"),
            "reseller/claude-opus-5-5": listed(9, "reseller"),
            "claude-haiku-4-5": listed(1, "anthropic"),
            "claude-fable-5": listed(10, "anthropic"),
            "gpt-4-32k": listed(60, "openai"),
            "gpt-5.5": listed(5, "openai"),
            "gpt-5.5-pro": listed(30, "openai"),
            "gpt-5.4-mini": listed(0.75, "openai"),
            "gpt-6-astra": listed(10, "openai"),
            "gpt-6.2-astra": listed(8, "openai"),
            "gpt-6-cyber": listed(20, "openai"),
            "o3": listed(2, "openai", deprecation_date="2020-01-01"),
            "gemini-3-pro-preview": listed(2, "gemini"),
            "gemini-3-flash": listed(0.5, "gemini"),
            "gemini-3-flash-lite": listed(0.25, "gemini"),
            "gemini-3-flash-image": listed(3, "gemini", mode="image_generation"),
        }
    ).encode()
)


@pytest.mark.parametrize(
    ("model", "like"),
    [
        ("claude-opus-5-6", "claude-opus-5"),
        ("claude-opus-5-6[1m]", "claude-opus-5"),
        ("claude-opus-5-6@20270101", "claude-opus-5"),
        ("us.anthropic.claude-opus-5-6-20270101-v1:0", "claude-opus-5"),
        ("openrouter/anthropic/Claude-5.6-Opus:nitro", "claude-opus-5"),
        ("claude-opus-5-5-20270101", "claude-opus-5-5"),
        ("claude-3-opus-latest", "claude-3-opus-20240229"),
        ("claude-haiku-6", "claude-haiku-4-5"),
        ("claude-ballad-6", "claude-fable-5"),
        ("gpt-6.3-astra", "gpt-6-astra"),
        ("gpt-7", "gpt-6-astra"),
        ("codex-next", "gpt-6-astra"),
        ("gpt-7-codex-mini-2027-03-01", "gpt-5.4-mini"),
        ("gpt-7-pro", "gpt-5.5-pro"),
        ("gpt-7-astra-pro", "gpt-5.5-pro"),
        ("o5", "o3"),
        ("models/gemini-4-flash-preview-09-2027", "gemini-3-flash"),
        ("gemini-4-flash-lite", "gemini-3-flash-lite"),
        ("gemini-4", "gemini-3-pro-preview"),
    ],
)
def test_a_new_model_is_priced_like_the_dearest_recent_one_of_its_family(model, like):
    assert FAMILIES.cost(USAGE, {}, model) == (FAMILIES.cost(USAGE, {}, like).micro_usd, "estimated", like)


@pytest.mark.parametrize("model", ["home-brew", "my-chat-pro", "gptq-7", "foo3", "grok-9"])
def test_a_model_with_no_family_in_the_table_has_no_price(model):
    assert FAMILIES.cost(USAGE, {}, model) == (0, "unknown", "")


def test_the_model_that_answered_sets_the_price_even_if_it_is_new():
    assert FAMILIES.cost(USAGE, {}, "claude-haiku-4-5", "claude-opus-6").like == "claude-opus-5"
    assert FAMILIES.cost(USAGE, {}, "claude-haiku-4-5", "claude-haiku-4-5-20270101").priced == "exact"


@pytest.mark.parametrize(
    "extra",
    [
        {"tier": "priority"},
        {"region": "eu"},
        {"audio_input": 5},
        {"image_output": 5},
        {"cache_write_1h": 5},
        {"web_searches": 1},
        {"other_fees": True},
        {"side_work": (("home-brew", Usage(5)),)},
    ],
)
def test_a_cost_is_not_exact_if_something_in_it_has_no_rate(extra):
    for overrides in ({}, {"m": Price(input=1, output=3)}):
        plain = PRICES.cost(USAGE, overrides, "m")

        assert PRICES.cost(USAGE._replace(**extra), overrides, "m") == (plain.micro_usd, "estimated", "")
        assert plain.priced == "exact"


def test_a_search_is_charged_beside_a_policys_own_price():
    prices = Prices(
        json.dumps({"m": RATES | {"search_context_cost_per_query": {"search_context_size_medium": 0.01}}}).encode()
    )

    assert prices.cost(Usage(10, web_searches=2), {"m": Price(input=1, output=3)}, "m") == (20_010, "exact", "")


def test_openais_regional_hosts_cost_more():
    prices = Prices(json.dumps({"m": RATES | {"regional_processing_uplift_multiplier_eu": 1.1}}).encode())
    endpoints = [rates.regional_endpoint(host, "/v1/responses") for host in ("eu.api.openai.com", "api.openai.com")]

    assert [prices.cost(Usage(100, endpoint=each), {}, "m").micro_usd for each in endpoints] == [220, 200]


def test_the_dearest_host_borrows_a_search_fee_that_it_does_not_list():
    maker = listed(1, "maker", search_context_cost_per_query={"search_context_size_medium": 0.01})
    prices = Prices(json.dumps({"maker/m": maker, "gateway/m": listed(2, "gateway")}).encode())

    assert prices.cost(Usage(10, web_searches=1), {}, "m").micro_usd == 10_020


HOSTED = Prices(
    json.dumps(
        {
            "claude-sonnet-5": listed(3, "anthropic"),
            "claude-haiku-5": listed(1, "anthropic"),
            "o3": listed(2, "openai"),
            "anthropic.claude-sonnet-5-v1:0": listed(3, "bedrock_converse"),
            "us.anthropic.claude-sonnet-5-v1:0": listed(3.3, "bedrock_converse"),
            "bedrock/us-gov-west-1/anthropic.claude-sonnet-5-v1:0": listed(3.6, "bedrock"),
            "writer.palmyra-x5-v1:0": listed(0.6, "bedrock_converse"),
            "groq/llama-3.2-3b": listed(0.1, "groq"),
            "groq/gpt-oss-20b": listed(0.2, "groq"),
            "ollama/llama2": listed(0, "ollama"),
        }
    ).encode()
)
SONNET, ARN = "anthropic.claude-sonnet-5-v1:0", "arn:aws:bedrock:us-east-1:123456789012:"


@pytest.mark.parametrize(
    ("asked", "served", "endpoint", "dollars", "priced"),
    [
        (SONNET, "", "", 3, "exact"),
        (f"us.{SONNET}", "claude-sonnet-5", "bedrock/us-east-1", 3.3, "exact"),
        (f"us.{SONNET}[1m]", "", "", 3.3, "exact"),
        (SONNET, "claude-sonnet-5", "bedrock/us-gov-west-1", 3.6, "exact"),
        (f"eu.{SONNET}", "claude-sonnet-5", "", 3.3, "estimated"),
        ("us.anthropic.claude-sonnet-6-v1:0", "", "", 3, "estimated"),
        (f"us.{SONNET}", "claude-haiku-5", "", 3.3, "exact"),
        ("us.writer.palmyra-x5-v1:0", "", "", 0.6, "estimated"),
        (f"{ARN}inference-profile/us.{SONNET}", "claude-sonnet-5", "", 3.3, "exact"),
        (f"arn:aws-us-gov:bedrock:us-gov-west-1::foundation-model/{SONNET}", "", "", 3.6, "exact"),
        (f"{ARN}application-inference-profile/o3abc", "", "", 0, "unknown"),
        (f"{ARN}application-inference-profile/o3abc", "claude-sonnet-5", "", 3, "estimated"),
        (f"{ARN}custom-model/{SONNET}/abc", "", "", 0, "unknown"),
        (f"{ARN}default-prompt-router/anthropic.claude:1", "", "", 0, "unknown"),
        (f"{ARN}default-prompt-router/anthropic.claude:1", f"{ARN}inference-profile/us.{SONNET}", "", 3.3, "exact"),
        ("us.acme.widget-v1:0", "", "", 0, "unknown"),
        ("team.default", "claude-sonnet-5", "", 3, "exact"),
        ("llama3.2:3b", "", "", 0, "unknown"),
        ("llama3.2:latest", "llama3.2:latest", "", 0, "unknown"),
        ("hf.co/owner/gpt-oss-20b:Q4_K_M", "", "", 0, "unknown"),
        ("claude-sonnet-5", "/models/gpt-oss-20b.gguf", "", 0, "unknown"),
        ("claude-sonnet-5", "claude-sonnet-5", "local", 0, "unknown"),
        ("llama2", "llama2", "local", 0, "exact"),
        ("openai/gpt-oss-20b:nitro", "", "", 0.2, "estimated"),
    ],
)
def test_a_model_on_bedrock_or_on_this_machine_is_priced_by_where_it_runs(asked, served, endpoint, dollars, priced):
    cost = HOSTED.cost(Usage(10**6, endpoint=endpoint), {}, asked, served)

    assert (cost.micro_usd / 1e6, cost.priced) == (dollars, priced)


def test_a_policy_can_price_a_local_model_or_an_arn():
    prices = {"llama*": Price(input=0, output=0), "arn:*/o3abc": Price(input=2, output=2)}
    models = ["llama3.2:3b", f"{ARN}application-inference-profile/o3abc"]

    assert [HOSTED.cost(Usage(100), prices, model)[:2] for model in models] == [(0, "exact"), (200, "exact")]
