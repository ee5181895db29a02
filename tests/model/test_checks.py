"""A check by the small real model. It is a poor judge, so this is about its replies being read and charged."""

import pytest

from tests.support.bodies import Conversation

pytestmark = pytest.mark.model


def test_a_real_model_answers_a_check(llama_cpp, serve, provider):
    check = f"of: message, question: 'Is the text about a cat?', model: 'judge/{llama_cpp.model}', timeout: 25s"
    policy = f"default: allow\nchecks: [{{id: cats, {check}, effect: deny}}]"
    proxy = serve(policy, [provider.url, f"judge={llama_cpp.url}"])

    for text in ("My cat sleeps on the sofa all day.", "The invoice is due on Friday."):
        response = Conversation(proxy, text).send()

        run = proxy.run(response)
        (event,) = proxy.events("check.completed", run)
        print(text, event)
        assert event["failure"] == ""
        assert response.is_success == (event["outcome"] == "passed")
        assert run["input_tokens"] >= event["input_tokens"] > 50
        assert not event["estimated"]
