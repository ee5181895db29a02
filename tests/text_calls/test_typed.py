"""Masks and notes in the user's words, for agents whose results are text too."""

import itertools

import openai
import pytest

from checkrein.core.masking import MASK
from checkrein.runs.refused_messages import NOTE
from tests.gateway.test_typed import ALLOW, CARD, OTHER_CARD, REFUSED, REFUSING
from tests.text_calls.agents import ScratchpadAgent
from tests.text_calls.models import MODELS
from tests.text_calls.test_results import LOOK_UP, look_up, sent_text


@pytest.mark.parametrize(("kind", "model"), [*zip(itertools.cycle(LOOK_UP), MODELS.values())])
def test_the_task_is_masked_for_good_beside_a_cut_result(text_agent, provider, kind, model):
    agent, proxy = text_agent(ALLOW + "outputs: {max_chars: 300, redact: [messages, cards]}", kind, model)
    agent.result = lambda: f"{OTHER_CARD}\n" + "line\n" * 500
    look_up(provider, kind, 1, 2)

    agent.begin(f"Pay with {CARD}.").step()
    agent.step()
    proxy.reload(ALLOW)

    assert agent.step() == "Done."
    first, second, third = map(sent_text, provider.requests)
    assert (second.startswith(first), third.startswith(second)) == (True, True)
    assert (f"Pay with {MASK}." in first, OTHER_CARD in second, len(second) - len(first) < 500) == (True, True, True)


def test_a_refused_task_becomes_a_note(text_agent, provider):
    agent, _ = text_agent(REFUSING)
    look_up(provider, type(agent), 1)
    with pytest.raises(openai.APIError, match="no-plans"):
        agent.run(REFUSED)

    assert agent.run("Look at my orders.") == "Done."
    assert [(NOTE in text, "plans" in text) for text in map(sent_text, provider.requests)] == [(True, False)] * 2


def test_masking_messages_leaves_the_results_in_a_scratchpad_alone(text_agent, provider):
    agent, _ = text_agent(ALLOW + "outputs: {redact: [messages, cards]}", ScratchpadAgent)
    agent.result = lambda: OTHER_CARD
    look_up(provider, ScratchpadAgent, 1, 2)

    agent.run(f"Pay with {CARD}.")

    sent = sent_text(provider.requests[-1])
    assert (sent.count(MASK), sent.count(OTHER_CARD)) == (1, 2)
